#include <algorithm>
#include <bit>

#include "sim/engine/pe/pe.hpp"

// The way of one piece that may leave: through the ports and the L1 cache, to memory and back.
namespace tilesim {
namespace {

constexpr Count kLineBytes = 128;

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
  const Count own = context_.costs->roles;
  const Count all = transfer.block->pe->running_roles();
  if (all <= own) {
    return {};
  }
  const double others = 1 - real(own) / real(all);
  return scaled(transfer.port_done.time - now, others * context_.machine.pe.dma.interleaving);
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
  const GatheredPieces* gathered = transfer.gathered.get();
  const Count outside =
      cost.spec->box.area() - (gathered == nullptr ? transfer.extent.area() : gathered->elements());
  if (outside <= 0) [[likely]] {
    return {};
  }
  const Count requests = std::max<Count>(
      cost.requests(cost.spec->box) -
          (gathered == nullptr ? cost.requests(transfer.extent) : gathered->requests()),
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

void DmaChannel::send_parts(Transfer& transfer, std::span<const GatheredPieces::Part> parts,
                            const PieceCost& price, Time now) {
  tiles_.clear();
  // A part that travels alone is a piece like any other.
  if (parts.size() > 1) {
    for (const GatheredPieces::Part& part : parts) {
      tiles_.push_back({part.piece.key, cached_part(part.piece, price.row, *transfer.cost)});
    }
  }
  const auto& [piece, matrix, at] = parts.front();
  send_piece(transfer, {piece, price, matrix, at, transfer.gathered->is_sent(), tiles_}, now);
}

void DmaChannel::send_piece(Transfer& transfer, const Leaving& leaving, Time now) {
  const CopyCost& cost = *transfer.cost;
  const CopySpec& spec = *cost.spec;
  const auto& [piece, price, matrix, at, last, tiles] = leaving;
  Access access{.member = member_,
                .memory = piece.memory,
                .key = piece.key,
                .bytes = price.bytes,
                .now = now,
                .rows = cost.rows,
                .box = cached_part(piece, price.row, cost),
                .is_explained = context_.path.is_recording(),
                .tiles = tiles};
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

}  // namespace tilesim
