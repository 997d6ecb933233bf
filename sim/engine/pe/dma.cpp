#include "sim/engine/pe/dma.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "sim/engine/pe/pe.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kFirstRingSize = 16;
constexpr Count kLineBytes = 128;

bool is_threads_atomic(const Transfer& transfer) {
  return transfer.issuer != nullptr && transfer.cost->spec->kind == CopyKind::Atomic;
}

// Names the sectors of a box, wherever in them it starts and ends.
std::uint64_t sectors_of(const Transfer& transfer, Offset start, Extent extent) {
  const CopyCost& cost = *transfer.cost;
  const Offset at = transfer.copy.in_tensor;
  const Count column = at.column + start.column;
  std::uint64_t name = cost.spec->tensor.index;
  for (const Count part :
       {transfer.copy.matrix, at.row + start.row, extent.rows,
        cost.bytes_of(column).count() / kSectorBytes,
        ceil_div(cost.bytes_of(column + extent.columns).count(), kSectorBytes)}) {
    name = hashed(std::rotl(name, 29) + static_cast<std::uint64_t>(part), 64);
  }
  return name;
}

// A load of rows that are narrower than a sector brings in their whole sectors.
ByteBox cached_part(const Piece& piece, const CopyCost& cost) {
  Count begin = cost.bytes_of(piece.in_granule.column).count();
  Count end = begin + cost.bytes_of(piece.extent.columns).count();
  if (cost.spec->by_sector && cost.spec->kind == CopyKind::Load &&
      cost.bytes_of(cost.spec->box.columns).count() < kSectorBytes) [[unlikely]] {
    const Count granule = cost.bytes_of(cost.tensor->granule.columns).count();
    begin -= begin % kSectorBytes;
    end = std::max(end, std::min(round_up(end, kSectorBytes), granule));
  }
  return {piece.in_granule.row, begin, piece.extent.rows, end - begin};
}

}  // namespace

DmaChannel::DmaChannel(RunContext& context, int member, Bandwidth port, Resource& scratchpad)
    : context_(context),
      member_(member),
      own_scratchpad_(context.memory.scratchpad_of(member)),
      chunk_(context.machine.pe.dma.chunk.real() / port.per_cycle(context.machine.pe.clock)),
      transfer_limit_(context.machine.pe.dma.transfers.value_or(kNoLimit)),
      scratchpad_(scratchpad),
      in_flight_(kFirstRingSize) {}

bool DmaChannel::submit(Transfer& transfer, Time now) {
  ++transfer.block->cluster->unfinished;
  transfer.block->queued_writes += transfer.cost->spec->kind == CopyKind::Load ? 0 : 1;
  if (next_attempt_.time == kNever && send(transfer, now)) {
    complete(transfer);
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
    complete(transfer);
    queue_.pop_front();
  }
  if (queue_.size() > 1 && is_threads_atomic(queue_.front())) {
    const double roles = static_cast<double>(context_.machine.atomics.issuing_warps) *
                         queue_.front().issuer->per_warp;
    const auto turns = std::clamp<Count>(std::llround(roles), 1, std::ssize(queue_));
    std::rotate(queue_.begin(), queue_.begin() + 1, queue_.begin() + turns);
  }
}

Moment DmaChannel::admission(const Transfer& transfer, Bytes bytes, Time now) {
  const CopyCost& cost = *transfer.cost;
  const bool starts_transfer = transfer.is_at_start();
  Moment start{std::max(now, port_.free_at() - context_.clock.time(chunk_)), backlog_};
  while (!in_flight_.empty()) {
    const InFlight& oldest = in_flight_.front();
    const bool too_many = starts_transfer && transfers_in_flight_ >= transfer_limit_;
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
    bytes_in_flight_ -= oldest.bytes;
    transfers_in_flight_ -= oldest.ends_transfer ? 1 : 0;
    in_flight_.pop_front();
  }
  return start;
}

[[gnu::noinline]] void DmaChannel::send_padding(Transfer& transfer, Time now) {
  const CopyCost& cost = *transfer.cost;
  const Extent box = cost.spec->box;
  const double rows = cost.requests_padding ? static_cast<double>(box.rows) : 0;
  const double bytes = rows * cost.bytes_of(box.columns).real();
  leave_ports(transfer,
              pass_ports(transfer, cost.full_row * rows, cost.padding_scratchpad * bytes, now),
              true);
  transfer.done = transfer.port_done;
  if (cost.fetches_padding && context_.machine.has_cache()) {
    const Time done = context_.memory.read_padding({.member = member_,
                                                    .bytes = {},
                                                    .now = now,
                                                    .port_done = transfer.port_done.time,
                                                    .rows = cost.rows},
                                                   cost.padding * cost.requests(box));
    transfer.done = {done, context_.memory.explain(context_.path, transfer.trail,
                                                   transfer.port_done, done, cost.tag)};
  }
}

Time DmaChannel::mixed_in(const Transfer& transfer, Time now) const {
  const Block& block = *transfer.block;
  const std::size_t all = block.pe->running_roles();
  if (all <= block.roles.size()) {
    return {};
  }
  const double others = 1 - static_cast<double>(block.roles.size()) / static_cast<double>(all);
  return scaled(transfer.port_done.time - now, others * context_.machine.pe.dma.interleaving);
}

[[gnu::noinline, gnu::flatten]] bool DmaChannel::send(Transfer& transfer, Time now) {
  const Copy& copy = transfer.copy;
  const CopyCost& cost = *transfer.cost;
  const Extent& extent = transfer.extent;
  const Offset& sent = transfer.sent;
  if (extent.rows == 0) {
    send_padding(transfer, now);
  }
  while (sent.row < extent.rows || transfer.take_next_box()) {
    const Piece piece = context_.addresses.piece(
        cost.spec->tensor, copy.matrix,
        {copy.in_tensor.row + sent.row, copy.in_tensor.column + sent.column},
        {extent.rows - sent.row, extent.columns - sent.column}, member_);
    const Moment start = admission(transfer, cost.in_flight_for(piece.extent), now);
    if (start.time > now) {
      next_attempt_ = start;
      return false;
    }
    send_piece(transfer, piece, now);
  }
  return true;
}

Holdup DmaChannel::pass_ports(const Transfer& transfer, Cycles port, Cycles filling, Time now) {
  const Time port_time = context_.clock.time(port);
  const Time scratchpad_time = context_.clock.time(filling);
  const bool loads = transfer.cost->spec->kind == CopyKind::Load;
  Holdup last;
  const auto pass = [&](DmaChannel& channel) {
    if (scratchpad_time > Time::zero() && transfer.cost->uses_fill_port) {
      const Time filled = channel.fill_port_.reserve(now, scratchpad_time);
      last.meet(Cause::FillPort, channel.fill_port_.busy_since(), filled);
    } else if (scratchpad_time > Time::zero()) {
      const Time filled = context_.reserve(channel.scratchpad_, ResourceKind::Scratchpad,
                                           channel.member_, now, scratchpad_time);
      last.meet(Cause::Scratchpad, channel.scratchpad_.busy_since(), filled);
    }
    (transfer.cost->uses_fill_port ? context_.fill_work : context_.scratchpad_work) += filling;
    const Time passed =
        context_.reserve(channel.port_, loads ? ResourceKind::LoadPort : ResourceKind::StorePort,
                         channel.member_, now, port_time);
    last.meet(loads ? Cause::LoadPort : Cause::StorePort, channel.port_.busy_since(), passed);
  };
  if (transfer.copy.ranks == 0) {
    pass(*this);
  }
  for (Ranks ranks = transfer.copy.ranks; ranks != 0; ranks &= ranks - 1) {
    const auto rank = static_cast<std::size_t>(std::countr_zero(ranks));
    pass(transfer.block->cluster->blocks[rank].pe->loads());
  }
  if (transfer.multicast) [[unlikely]] {
    for (const Transfer& other : transfer.multicast->others) {
      pass(other.block->pe->loads());
    }
  }
  return last;
}

void DmaChannel::leave_ports(Transfer& transfer, const Holdup& ports, bool last) {
  backlog_ = context_.path.add(transfer.trail, ports, transfer.cost->tag);
  transfer.port_done = {ports.until, backlog_};
  if (last && transfer.issued.time > ports.until) {
    transfer.port_done = transfer.issued;
  }
}

void DmaChannel::send_piece(Transfer& transfer, const Piece& piece, Time now) {
  const CopyCost& cost = *transfer.cost;
  const CopySpec& spec = *cost.spec;
  Offset& sent = transfer.sent;
  const Offset start = sent;
  transfer.left = transfer.is_at_start() ? now : transfer.left;
  sent.column += piece.extent.columns;
  if (sent.column == transfer.extent.columns) {
    sent = {sent.row + piece.extent.rows, 0};
  }
  const GatheredBoxes* gathered = transfer.gathered.get();
  const bool last = sent.row == transfer.extent.rows &&
                    (gathered == nullptr || gathered->next == gathered->boxes.size());
  const Bytes bytes = cost.bytes_of(piece.extent.area());
  Cycles port = cost.row_time(piece.extent.columns) * static_cast<double>(piece.extent.rows);
  Cycles filling = cost.scratchpad * bytes.real();
  Bytes padding;
  if (const Count outside =
          spec.box.area() - (gathered == nullptr ? transfer.extent.area() : gathered->elements);
      outside > 0 && last && cost.requests_padding) {
    const Count requests = std::max<Count>(
        cost.requests(spec.box) -
            (gathered == nullptr ? cost.requests(transfer.extent) : gathered->requests),
        0);
    port += cost.request * static_cast<double>(requests);
    filling += cost.padding_scratchpad * cost.bytes_of(outside).real();
    padding = cost.padding * requests;
  }
  if (piece.memory == own_scratchpad_ && !transfer.multicast) [[unlikely]] {
    // It never leaves the PE.
    port = Cycles(0);
  }
  const bool cached = spec.cached && l1_.exists();
  const std::uint64_t sectors = cached ? sectors_of(transfer, start, piece.extent) : 0;
  const std::optional<Time> in_l1 = cached ? l1_.find(sectors) : std::nullopt;
  if (in_l1) {
    port = Cycles(0);
    filling += context_.costs->l1_byte * bytes.real();
  }
  leave_ports(transfer, pass_ports(transfer, port, filling, now), last);

  const ByteBox box = cached_part(piece, cost);
  const Path* tree =
      transfer.multicast ? &transfer.multicast->group->tree_from(piece.memory) : nullptr;
  const Access access{member_,
                      piece.memory,
                      piece.key,
                      bytes,
                      now,
                      transfer.port_done.time,
                      cost.rows,
                      box,
                      tree,
                      mixed_in(transfer, now),
                      context_.path.is_recording()};
  Time done{};
  Time retired{};
  if (in_l1) {
    retired = transfer.port_done.time;
    done = std::max(*in_l1, retired + context_.clock.time(context_.costs->l1_latency));
  } else if (spec.kind == CopyKind::Load) {
    retired = done = context_.memory.read(access, cost.fetches_padding ? padding : Bytes(0));
    if (cached) {
      l1_.add(sectors, Bytes(box.rows * round_up(box.width, kLineBytes)), done);
    }
  } else if (spec.kind == CopyKind::Store) {
    retired = done = context_.memory.write(access, cost.write_cost);
  } else {
    const Offset origin = transfer.copy.in_tensor;
    const Bytes pitch = cost.tensor->row_pitch();
    const Bytes first =
        pitch * (transfer.copy.matrix * cost.tensor->extent.rows + origin.row + start.row) +
        cost.bytes_of(origin.column + start.column);
    const Updated updated =
        context_.memory.update(access, cost.updates, {first, pitch, piece.extent.rows});
    retired = updated.accepted;
    done = updated.done;
  }
  const Trail trail = in_l1 ? context_.path.add(transfer.port_done.trail, Cause::Stall, retired)
                            : context_.memory.explain(context_.path, transfer.trail,
                                                      transfer.port_done, done, transfer.cost->tag);
  transfer.done.keep_later({done, trail});
  if (context_.memory.fabric().pushes_back()) [[unlikely]] {
    const Time held_until = context_.memory.pushed_back_until(access, retired);
    backlog_ = held_until > port_.free_at() ? trail : backlog_;
    port_.reserve(held_until, Time::zero());
  }
  if (in_flight_.full()) {
    in_flight_.set_capacity(in_flight_.capacity() * 2);
  }
  in_flight_.push_back({{retired, trail}, cost.in_flight_for(piece.extent), last});
  bytes_in_flight_ += in_flight_.back().bytes;
  if (last) {
    ++transfers_in_flight_;
    transfers_flew_ += retired - transfer.left;
  }
  bytes_flew_ += real((retired - now).count()) * in_flight_.back().bytes.real() /
                 std::max(cost.in_flight, in_flight_.back().bytes).real();
}

void DmaChannel::complete(const Transfer& transfer) {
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
  if (context_.observer != nullptr) [[unlikely]] {
    context_.observer->copy_flies(member_, transfer.copy, transfer.issued.time, done.time);
  }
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
    for (Transfer& other : transfer.multicast->others) {
      other.done = transfer.done;
      other.block->pe->loads().complete(other);
    }
  }
  context_.finish(*block.cluster, released.time);
}

}  // namespace tilesim
