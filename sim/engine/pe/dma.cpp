#include "sim/engine/pe/dma.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "sim/engine/pe/pe.hpp"

namespace tilesim {
namespace {

constexpr Count kLineBytes = 128;

bool is_threads_atomic(const Transfer& transfer) {
  return transfer.issuer != nullptr && transfer.cost->spec->kind == CopyKind::Atomic;
}

// Names the sectors of a box, wherever in them it starts and ends.
std::uint64_t sectors_of(const CopyCost& cost, Count matrix, Offset at, Extent extent) {
  std::uint64_t name = cost.spec->tensor.index;
  for (const Count part :
       {matrix, at.row, extent.rows, cost.bytes_of(at.column).count() / kSectorBytes,
        ceil_div(cost.bytes_of(at.column + extent.columns).count(), kSectorBytes)}) {
    name = hashed(std::rotl(name, 29) + static_cast<std::uint64_t>(part), 64);
  }
  return name;
}

ByteBox cached_part(const Piece& piece, Bytes row, const CopyCost& cost) {
  Count begin = cost.bytes_of(piece.in_granule.column).count();
  Count end = begin + row.count();
  if (cost.loads_whole_sectors) [[unlikely]] {
    const Count granule = cost.bytes_of(cost.tensor->granule.columns).count();
    begin -= begin % kSectorBytes;
    end = std::max(end, std::min(round_up(end, kSectorBytes), granule));
  }
  return {piece.in_granule.row, begin, piece.extent.rows, end - begin};
}

}  // namespace

[[gnu::noinline]] void Transfer::gather() {
  gathered = std::make_shared<GatheredBoxes>(**std::exchange(copy.runs, nullptr), *cost);
  extent = {};
  take_next_box();
}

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
                                                    .rows = cost.rows,
                                                    .padding = cost.padding * cost.requests(box)});
    transfer.done = {done, context_.memory.explain(context_.path, transfer.trail,
                                                   transfer.port_done, done, cost.tag)};
  }
}

Time DmaChannel::mixed_in(const Transfer& transfer, Time now) const {
  const std::size_t own = context_.costs->roles;
  const std::size_t all = transfer.block->pe->running_roles();
  if (all <= own) {
    return {};
  }
  const double others = 1 - real(static_cast<Count>(own)) / real(static_cast<Count>(all));
  return scaled(transfer.port_done.time - now, others * context_.machine.pe.dma.interleaving);
}

[[gnu::noinline, gnu::flatten]] bool DmaChannel::send(Transfer& transfer, Time now) {
  if (transfer.extent.rows == 0) [[unlikely]] {
    send_padding(transfer, now);
    return true;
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
    has_more = transfer.pass(piece.extent);
    send_piece(transfer, {piece, price, matrix, at, !has_more}, now);
  }
  return true;
}

void DmaChannel::pass_own_ports(const CopyCost& cost, Cycles port, Cycles filling, Time now,
                                Holdup& last) {
  const Time filling_time = context_.clock.time(filling);
  if (cost.uses_fill_port) {
    context_.fill_work += filling;
    if (filling_time > Time::zero()) {
      const Time filled = fill_port_.reserve(now, filling_time);
      last.meet(Cause::FillPort, fill_port_.busy_since(), filled);
    }
  } else {
    context_.scratchpad_work += filling;
    if (filling_time > Time::zero()) {
      const Time filled =
          context_.reserve(scratchpad_, ResourceKind::Scratchpad, member_, now, filling_time);
      last.meet(Cause::Scratchpad, scratchpad_.busy_since(), filled);
    }
  }
  const bool loads = cost.spec->kind == CopyKind::Load;
  const Time passed =
      context_.reserve(port_, loads ? ResourceKind::LoadPort : ResourceKind::StorePort, member_,
                       now, context_.clock.time(port));
  last.meet(loads ? Cause::LoadPort : Cause::StorePort, port_.busy_since(), passed);
}

Holdup DmaChannel::pass_ports(const Transfer& transfer, Cycles port, Cycles filling, Time now) {
  const CopyCost& cost = *transfer.cost;
  if (transfer.copy.ranks != 0) [[unlikely]] {
    return pass_ports_of(*transfer.block->cluster, transfer.copy.ranks, cost, port, filling, now);
  }
  Holdup last;
  pass_own_ports(cost, port, filling, now, last);
  if (transfer.multicast) [[unlikely]] {
    for (const Transfer& other : transfer.multicast->others) {
      other.block->pe->loads().pass_own_ports(cost, port, filling, now, last);
    }
  }
  return last;
}

[[gnu::noinline, gnu::flatten]] Holdup DmaChannel::pass_ports_of(const Cluster& cluster,
                                                                 Ranks ranks, const CopyCost& cost,
                                                                 Cycles port, Cycles filling,
                                                                 Time now) {
  Holdup last;
  for (; ranks != 0; ranks &= ranks - 1) {
    const Block& block = cluster.blocks[static_cast<std::size_t>(std::countr_zero(ranks))];
    block.pe->loads().pass_own_ports(cost, port, filling, now, last);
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

Bytes DmaChannel::add_padding(const Transfer& transfer, Cycles& port, Cycles& filling) {
  const CopyCost& cost = *transfer.cost;
  const GatheredBoxes* gathered = transfer.gathered.get();
  const Count outside =
      cost.spec->box.area() - (gathered == nullptr ? transfer.extent.area() : gathered->elements);
  if (outside <= 0) [[likely]] {
    return {};
  }
  const Count requests = std::max<Count>(
      cost.requests(cost.spec->box) -
          (gathered == nullptr ? cost.requests(transfer.extent) : gathered->requests(cost)),
      0);
  port += cost.request * real(requests);
  filling += cost.padding_scratchpad * cost.bytes_of(outside).real();
  return cost.fetches_padding ? cost.padding * requests : Bytes(0);
}

Updated DmaChannel::send_update(const Transfer& transfer, const Leaving& leaving,
                                const Access& access) {
  const CopyCost& cost = *transfer.cost;
  const Bytes pitch = cost.tensor->row_pitch();
  const Bytes first =
      context_.addresses.address_of(cost.spec->tensor, leaving.matrix, leaving.at, member_);
  return context_.memory.update(access, cost.updates, {first, pitch, leaving.piece.extent.rows});
}

void DmaChannel::send_piece(Transfer& transfer, const Leaving& leaving, Time now) {
  const CopyCost& cost = *transfer.cost;
  const CopySpec& spec = *cost.spec;
  const auto& [piece, price, matrix, at, last] = leaving;
  Access access{.member = member_,
                .memory = piece.memory,
                .key = piece.key,
                .bytes = price.bytes,
                .now = now,
                .rows = cost.rows,
                .box = cached_part(piece, price.row, cost),
                .is_explained = context_.path.is_recording()};
  Cycles port = price.port;
  Cycles filling = price.filling;
  if (last && cost.requests_padding) {
    access.padding = add_padding(transfer, port, filling);
  }
  if (transfer.multicast) [[unlikely]] {
    access.tree = &transfer.multicast->group->tree_from(piece.memory);
  } else if (piece.memory == own_scratchpad_) [[unlikely]] {
    // It never leaves the PE.
    port = Cycles(0);
  }
  const bool cached = spec.cached && l1_.exists();
  const std::uint64_t sectors = cached ? sectors_of(cost, matrix, at, piece.extent) : 0;
  const std::optional<Time> in_l1 = cached ? l1_.find(sectors) : std::nullopt;
  if (in_l1) [[unlikely]] {
    port = Cycles(0);
    filling += context_.costs->l1_byte * price.bytes.real();
  }
  leave_ports(transfer, pass_ports(transfer, port, filling, now), last);
  access.port_done = transfer.port_done.time;

  Time done{};
  Time retired{};
  if (in_l1) [[unlikely]] {
    retired = transfer.port_done.time;
    done = std::max(*in_l1, retired + context_.clock.time(context_.costs->l1_latency));
  } else if (spec.kind == CopyKind::Load) [[likely]] {
    access.mixed = mixed_in(transfer, now);
    retired = done = context_.memory.read(access);
    if (cached) {
      l1_.add(sectors, Bytes(access.box.rows * round_up(access.box.width, kLineBytes)), done);
    }
  } else if (spec.kind == CopyKind::Store) {
    retired = done = context_.memory.write(access, cost.write_cost);
  } else {
    const Updated updated = send_update(transfer, leaving, access);
    retired = updated.accepted;
    done = updated.done;
  }
  const Trail trail = in_l1 ? context_.path.add(transfer.port_done.trail, Cause::Stall, retired)
                            : context_.memory.explain(context_.path, transfer.trail,
                                                      transfer.port_done, done, cost.tag);
  transfer.done.keep_later({done, trail});
  if (context_.memory.fabric().pushes_back()) [[unlikely]] {
    const Time held_until = context_.memory.pushed_back_until(access, retired);
    backlog_ = held_until > port_.free_at() ? trail : backlog_;
    port_.reserve(held_until, Time::zero());
  }
  InFlight& flying = in_flight_.push_back();
  flying.done = {retired, trail};
  flying.bytes = price.in_flight;
  flying.ends_transfer = last;
  bytes_in_flight_ += price.in_flight;
  bytes_flew_ += real((retired - now).count()) * price.part_of_limit;
  if (last) {
    ++transfers_in_flight_;
    transfers_flew_ += retired - transfer.left;
  }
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
