#include "sim/engine/pe/dma.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/engine/pe/pe.hpp"

namespace tilesim {
namespace {

bool is_threads_atomic(const Transfer& transfer) {
  return transfer.issuer != nullptr && transfer.cost->spec->kind == CopyKind::Atomic;
}

}  // namespace

DmaChannel::DmaChannel(RunContext& context, int member, Bandwidth port, Resource& scratchpad)
    : context_(context),
      member_(member),
      own_scratchpad_(context.memory.scratchpad_of(member)),
      chunk_(context.machine.pe.dma.chunk.real() / port.per_cycle(context.machine.pe.clock)),
      transfer_limit_(context.machine.pe.dma.transfers.value_or(kNoLimit)),
      scratchpad_(scratchpad) {}

void DmaChannel::count_in(const Transfer& transfer) {
  ++transfer.block->cluster->unfinished;
  transfer.block->queued_writes += transfer.cost->spec->kind == CopyKind::Load ? 0 : 1;
}

bool DmaChannel::send_at_once(Transfer transfer, Time now) {
  const Copy& copy = transfer.copy;
  const CopyCost& cost = *transfer.cost;
  if (next_attempt_.time != kNever || copy.runs != nullptr || transfer.extent.rows == 0 ||
      context_.multicaster != nullptr || context_.observer != nullptr) [[unlikely]] {
    return false;
  }
  const Piece piece = context_.addresses.piece(cost.spec->tensor, copy.matrix, copy.in_tensor,
                                               transfer.extent, member_);
  if (piece.extent != transfer.extent) [[unlikely]] {
    return false;
  }
  const PieceCost& price = cost.of_piece(piece.extent);
  if (!admit(transfer, price.in_flight, now)) [[unlikely]] {
    return false;
  }
  count_in(transfer);
  transfer.left = now;
  send_piece(transfer, {piece, price, copy.matrix, copy.in_tensor, true}, now);
  complete(transfer);
  return true;
}

bool DmaChannel::submit(Transfer& transfer, Time now) {
  count_in(transfer);
  if (next_attempt_.time == kNever && send(transfer, now)) {
    complete_and_tell(transfer);
    return true;
  }
  enqueue(transfer);
  return false;
}

[[gnu::noinline]] void DmaChannel::enqueue(const Transfer& transfer) {
  // Of the warps that wait to issue an atomic, the oldest go first.
  auto place = queue_.end();
  while (is_threads_atomic(transfer) && place != queue_.begin() && is_threads_atomic(place[-1]) &&
         place[-1].block->index.cluster > transfer.block->index.cluster) {
    --place;
  }
  queue_.insert(place, transfer);
}

[[gnu::noinline, gnu::flatten]] void DmaChannel::resume(Time now) {
  const Trail waited = std::exchange(next_attempt_, {kNever}).trail;
  while (!queue_.empty()) {
    Transfer& transfer = queue_.front();
    transfer.trail = waited;
    if (!send(transfer, now)) {
      break;
    }
    if (transfer.issuer != nullptr) {
      transfer.issuer->trail = waited;
      transfer.block->pe->release(*transfer.issuer, now);
    }
    complete_and_tell(transfer);
    queue_.pop_front();
  }
  if (queue_.size() > 1 && is_threads_atomic(queue_.front())) {
    const double roles = static_cast<double>(context_.machine.atomics.issuing_warps) *
                         queue_.front().issuer->per_warp;
    const auto turns = std::clamp<Count>(std::llround(roles), 1, std::ssize(queue_));
    std::rotate(queue_.begin(), queue_.begin() + 1, queue_.begin() + turns);
  }
}

void DmaChannel::retire_oldest() {
  bytes_in_flight_ -= in_flight_.front().bytes;
  transfers_in_flight_ -= in_flight_.front().ends_transfer ? 1 : 0;
  in_flight_.pop_front();
}

bool DmaChannel::admit(const Transfer& transfer, Bytes bytes, Time now) {
  while (!in_flight_.empty() && in_flight_.front().done.time <= now) {
    retire_oldest();
  }
  const bool is_full = !in_flight_.empty() && (has_too_many(transfer) ||
                                               bytes_in_flight_ + bytes > transfer.cost->in_flight);
  return !is_full && port_.free_at() - context_.clock.time(chunk_) <= now;
}

[[gnu::noinline]] void DmaChannel::wait_for_room(const Transfer& transfer, Bytes bytes, Time now) {
  const CopyCost& cost = *transfer.cost;
  Moment start{std::max(now, port_.free_at() - context_.clock.time(chunk_)), backlog_};
  while (!in_flight_.empty()) {
    const InFlight& oldest = in_flight_.front();
    const bool too_many = has_too_many(transfer);
    if (oldest.done.time > now && !too_many && bytes_in_flight_ + bytes <= cost.in_flight) {
      break;
    }
    // A piece that must wait is the next to leave, so what it waits for can be retired already.
    if (oldest.done.time > start.time) {
      const Cause limit = too_many                              ? Cause::Transfers
                          : cost.spec->kind == CopyKind::Atomic ? Cause::UpdatesInFlight
                                                                : Cause::BytesInFlight;
      start = {oldest.done.time,
               context_.path.add(oldest.done.trail, limit, std::min(transfer.issued.time, now))};
    }
    retire_oldest();
  }
  next_attempt_ = start;
}

[[gnu::noinline, gnu::flatten]] bool DmaChannel::send(Transfer& transfer, Time now) {
  if (transfer.gathered ? transfer.gathered->elements() == 0 : transfer.extent.rows == 0)
      [[unlikely]] {
    send_padding(transfer, now);
    return true;
  }
  if (transfer.gathered) [[unlikely]] {
    return send_gathered(transfer, now);
  }
  const CopyCost& cost = *transfer.cost;
  for (bool has_more = true; has_more;) {
    const Count matrix = transfer.copy.matrix;
    const Offset sent = transfer.sent;
    const Offset at{transfer.copy.in_tensor.row + sent.row,
                    transfer.copy.in_tensor.column + sent.column};
    const Piece piece = context_.addresses.piece(
        cost.spec->tensor, matrix, at,
        {transfer.extent.rows - sent.row, transfer.extent.columns - sent.column}, member_);
    const PieceCost& price = cost.of_piece(piece.extent);
    if (!admit(transfer, price.in_flight, now)) [[unlikely]] {
      wait_for_room(transfer, price.in_flight, now);
      return false;
    }
    transfer.left = std::min(transfer.left, now);
    transfer.sent = piece.passed(sent, transfer.extent);
    has_more = transfer.sent.row < transfer.extent.rows;
    send_piece(transfer, {piece, price, matrix, at, !has_more}, now);
  }
  return true;
}

// Rows that a cache serves pass the ports and the queues together, as those of a box do.
[[gnu::noinline, gnu::flatten]] bool DmaChannel::send_gathered(Transfer& transfer, Time now) {
  const CopyCost& cost = *transfer.cost;
  GatheredPieces& gathered = *transfer.gathered;
  const bool travel_together = cost.spec->kind == CopyKind::Load && context_.machine.has_cache() &&
                               cost.tensor->home == Home::Memory &&
                               !(cost.spec->cached && l1_.exists());
  const Count most =
      travel_together ? context_.machine.pe.dma.chunk.count() * kBitsPerByte / cost.element.count()
                      : 0;
  while (!gathered.is_sent()) {
    const std::span<const GatheredPieces::Part> parts = gathered.next(most);
    Extent extent{0, parts.front().piece.extent.columns};
    for (const GatheredPieces::Part& part : parts) {
      extent.rows += part.piece.extent.rows;
    }
    const PieceCost& price = cost.of_piece(extent);
    if (!admit(transfer, price.in_flight, now)) {
      wait_for_room(transfer, price.in_flight, now);
      return false;
    }
    transfer.left = std::min(transfer.left, now);
    gathered.pass(parts);
    send_parts(transfer, parts, price, now);
  }
  return true;
}

Time DmaChannel::complete(const Transfer& transfer) {
  const CopyCost& cost = *transfer.cost;
  const CopySpec& spec = *cost.spec;
  Block& block = *transfer.block;
  const Time latency = context_.clock.time(cost.latency);
  const auto after_latency = [&](Moment moment) {
    return latency == Time::zero()
               ? moment
               : Moment{moment.time + latency, context_.path.add(moment.trail, Cause::CopyLatency,
                                                                 moment.time, transfer.cost->tag)};
  };
  const Moment done = after_latency(transfer.done);
  context_.quiet_at = std::max(context_.quiet_at, done.time);
  if (transfer.issuer != nullptr) {
    transfer.issuer->issuing_until.keep_later(
        {transfer.port_done.time - context_.clock.time(cost.queued), transfer.port_done.trail});
  }
  // A role needs a load's data and an atomic's answer, but of a store only its buffer back.
  const bool answered = spec.kind == CopyKind::Load || spec.acquires || spec.previous;
  const Moment released = answered ? done : after_latency(transfer.port_done);
  block.pe->note_end(released, done);
  if (transfer.copy.barrier) {
    Pe::arrive(block, transfer.copy.barrier, transfer.copy.ranks, released, Time::zero());
  }
  if (spec.kind != CopyKind::Load) {
    block.writes_landed.keep_later(done);
    if (--block.queued_writes == 0) {
      Pe::release_fences(block);
    }
  }
  if (transfer.multicast) [[unlikely]] {
    complete_others(*transfer.multicast, transfer.done);
  }
  context_.finish(*block.cluster, released.time);
  return done.time;
}

void DmaChannel::complete_and_tell(const Transfer& transfer) {
  const Time done = complete(transfer);
  if (context_.observer != nullptr) [[unlikely]] {
    context_.observer->copy_flies(member_, transfer.copy, transfer.issued.time, done);
  }
}

[[gnu::noinline]] void DmaChannel::complete_others(Multicast& multicast, Moment done) {
  for (Transfer& other : multicast.others) {
    other.done = done;
    other.block->pe->loads().complete_and_tell(other);
  }
}

}  // namespace tilesim
