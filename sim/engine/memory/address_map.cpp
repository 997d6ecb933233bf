#include "sim/engine/memory/address_map.hpp"

#include <cmath>
#include <set>
#include <tuple>

#include "sim/base/errors.hpp"
#include "sim/base/hash.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// The longest piece of a tensor. It lies in one controller, but however finely addresses are
// interleaved, a chunk need not be cut into more pieces than there are controllers.
Bytes longest_piece(const Machine& machine, const Tensor& tensor, Count chunks) {
  const Bytes chunk = machine.pe.dma.chunk * chunks;
  if (!machine.network.controllers || tensor.home != Home::Memory || !tensor.memories.empty()) {
    return chunk;
  }
  const Bytes whole = std::min(chunk, tensor.bytes_of(tensor.granule.area()));
  return std::min(chunk, std::max(machine.network.interleave,
                                  Bytes(whole.count() / *machine.network.controllers)));
}

}  // namespace

AddressMap::AddressMap(const Topology& topology, const Program& program)
    : program_(program),
      keeps_to_sips_(program.pes.sips() > 1 &&
                     std::ranges::any_of(program.launches, [](const Launch& launch) {
                       return launch.shares.groups() > 1;
                     })) {
  const auto add_once = [](Homes& homes, Span<int> own) {
    for (int home = homes.all.empty() ? own.begin : std::max(own.begin, homes.all.back() + 1);
         home < own.end; ++home) {
      homes.all.push_back(home);
    }
    homes.of_member.push_back(
        {homes.all.size() - static_cast<std::size_t>(own.size()), homes.all.size()});
  };
  const auto homes_in = [&](Home home) -> Homes& { return homes_[static_cast<std::size_t>(home)]; };
  for (int member = 0; member < program.pes.size(); ++member) {
    const int pe = program.pes.pe(member);
    const int sram = sram_of(topology.machine, topology.floorplan, pe);
    const int scratchpad = first_scratchpad(topology.machine, topology.floorplan) + pe;
    add_once(homes_in(Home::Memory), topology.floorplan.memories_of(pe));
    add_once(homes_in(Home::Sram), {sram, sram + 1});
    add_once(homes_in(Home::Scratchpad), {scratchpad, scratchpad + 1});
  }
  const NetworkSpec& network = topology.machine.network;
  std::uint64_t next_key = 0;
  for (const Tensor& tensor : program.tensors) {
    require(tensor.home != Home::Sram || topology.machine.network.sram.capacity > Bytes(0),
            "a tensor is in SRAM only where there is one");
    const Extent granule =
        within_chunk(tensor.granule, tensor.element(),
                     longest_piece(topology.machine, tensor, program.chunks_a_piece));
    const auto per_row =
        static_cast<std::uint64_t>(ceil_div(tensor.extent.columns, granule.columns));
    const auto per_matrix =
        per_row * static_cast<std::uint64_t>(ceil_div(tensor.extent.rows, granule.rows));
    const bool is_placed = tensor.placement.has_value();
    layouts_.push_back({static_cast<std::uint32_t>(granule.rows),
                        static_cast<std::uint32_t>(granule.columns), next_key, per_row, per_matrix,
                        is_placed,
                        homes_in(Home::Memory).all.size() > 1 || tensor.home != Home::Memory});
    if (network.controllers && tensor.home == Home::Memory) {
      layouts_.back().interleave = static_cast<std::uint64_t>(
          std::max<Count>(network.interleave.count() / tensor.bytes_of(granule.area()).count(), 1));
    }
    next_key += (is_placed ? static_cast<std::uint64_t>(tensor.extent.area()) : per_matrix) *
                static_cast<std::uint64_t>(tensor.batch);
  }
}

std::span<const int> AddressMap::homes_of(const Tensor& tensor, Span<int> members) const {
  const Homes& homes = homes_[static_cast<std::size_t>(tensor.home)];
  const std::size_t first = homes.of_member[static_cast<std::size_t>(members.begin)].begin;
  const std::size_t end = homes.of_member[static_cast<std::size_t>(members.end - 1)].end;
  return std::span(homes.all).subspan(first, end - first);
}

std::map<int, Bytes> AddressMap::holdings(TensorId id, bool replicas) const {
  const Tensor& tensor = program_.tensors[id];
  const Bytes whole = size_of(tensor);
  std::map<int, Bytes> held;
  const auto spread = [&](Count bytes, std::span<const int> homes) {
    const EvenShares<Count> shares{bytes, std::ssize(homes)};
    for (Count home = 0; home < std::min(shares.parts, shares.total); ++home) {
      held[homes[static_cast<std::size_t>(home)]] += Bytes(shares.of(home).size());
    }
  };
  if (!tensor.memories.empty()) {
    for (const int memory : tensor.memories) {
      held[memory] += tensor.bytes_of(tensor.extent.area());
    }
    return held;
  }
  const Placement placement = tensor.placement.value_or(across_sips(Sharding::Interleaved));
  const double element = whole.real() / real(tensor.batch) / real(tensor.extent.area());
  // PEs that share a memory share a replica.
  std::set<std::tuple<int, Count, Count, Count>> seen;
  for (const Span<int> group : program_.pes.groups(holders_of(placement))) {
    const Shard shard = program_.pes.shard_of(group.begin, tensor.extent, placement, tensor.batch);
    const std::span<const int> homes = homes_of(tensor, group);
    if (shard.elements() > 0 && seen.emplace(replicas ? homes.front() : 0, shard.matrices.begin,
                                             shard.rows.begin, shard.columns.begin)
                                    .second) {
      spread(std::llround(element * real(shard.elements())), homes);
    }
  }
  return held;
}

// A shard has granules of its own, counted from its corner and named by their first elements.
[[gnu::noinline]] Piece AddressMap::placed_piece(TensorId id, Count matrix, Offset at,
                                                 Extent wanted, int member) const {
  const Tensor& tensor = program_.tensors[id];
  const Layout& layout = layouts_[id.index];
  const Shard shard = program_.pes.shard_at(at.row, at.column, member, tensor.extent_of(matrix),
                                            *tensor.placement, matrix, tensor.batch);
  const Count row = at.row - (at.row - shard.rows.begin) % layout.rows;
  const Count column = at.column - (at.column - shard.columns.begin) % layout.columns;
  const Count first = (matrix * tensor.extent.rows + row) * tensor.extent.columns + column;
  const std::uint64_t key = layout.first_key + static_cast<std::uint64_t>(first);
  return {{std::min({at.row + wanted.rows, row + layout.rows, shard.rows.end}) - at.row,
           std::min({at.column + wanted.columns, column + layout.columns, shard.columns.end}) -
               at.column},
          key,
          spread_home(id, matrix, {row, column}, key, shard.holders),
          {at.row - row, at.column - column}};
}

[[gnu::noinline]] int AddressMap::spread_home(TensorId id, Count matrix, Offset at,
                                              std::uint64_t key, Span<int> members) const {
  const Tensor& tensor = program_.tensors[id];
  const Layout& layout = layouts_[id.index];
  const std::span<const int> homes = homes_of(tensor, members);
  if (layout.interleave == 0) {
    // Hashed, so that no stride lands on one memory.
    return homes[homes.size() > 1 ? hashed(key, 32) % homes.size() : 0];
  }
  if (!tensor.memories.empty()) {
    return tensor.memories[static_cast<std::size_t>(matrix)];
  }
  const std::uint64_t granule =
      static_cast<std::uint64_t>(matrix) * layout.keys_per_matrix +
      static_cast<std::uint64_t>(at.row) / layout.rows * layout.keys_per_row +
      static_cast<std::uint64_t>(at.column) / layout.columns;
  // Each round visits every controller once, and starts at a hashed one for the same reason.
  const std::uint64_t turn = granule / layout.interleave;
  return homes[(turn + hashed(layout.first_key + turn / homes.size(), 32)) % homes.size()];
}

}  // namespace tilesim
