#include "sim/engine/memory/address_map.hpp"

#include <bit>
#include <cmath>
#include <set>
#include <tuple>

#include "sim/base/errors.hpp"
#include "sim/base/hash.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kShardsOfMember = 8;
constexpr std::size_t kMostShardsKept = 2048;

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

// What lies before a SIP's corner comes round to the end.
Count wrapped(Count place, Count size) {
  return place >= 0 && place < size ? place : (place % size + size) % size;
}

}  // namespace

bool keeps_to_sips(const Program& program) {
  return program.pes.sips() > 1 && std::ranges::any_of(program.launches, [](const Launch& launch) {
           return launch.shares.groups() > 1;
         });
}

Shard part_held(const PeSet& pes, int member, Level level, const Tensor& tensor) {
  Placement cuts = tensor.placement.value_or(Placement{});
  std::fill(cuts.begin() + static_cast<int>(level), cuts.end(), Sharding::Interleaved);
  return pes.shard_of(member, tensor.extent, cuts, tensor.batch);
}

Extent granule_of(const Machine& machine, const Program& program, const Tensor& tensor) {
  return within_chunk(tensor.granule, tensor.element(),
                      longest_piece(machine, tensor, program.chunks_a_piece));
}

AddressMap::AddressMap(const Topology& topology, const Program& program, const SipCorners& corners)
    : program_(program), keeps_to_sips_(keeps_to_sips(program)) {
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
    const Extent granule = granule_of(topology.machine, program, tensor);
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
    for (Count sip = 0; sip < program.pes.sips(); ++sip) {
      const Shard part = part_held(program.pes, program.pes.in_sip(sip).begin, Level::Sip, tensor);
      const auto found = corners.find({layouts_.size() - 1, sip});
      // The matrices of a ragged batch are not all cut at the same places.
      layouts_.back().corners.push_back(
          found != corners.end()  ? found->second
          : tensor.ragged.empty() ? Corner{part.matrices.begin, part.rows.begin, part.columns.begin}
                                  : Corner{part.matrices.begin, 0, 0});
    }
    next_key += (is_placed ? static_cast<std::uint64_t>(tensor.extent.area()) : per_matrix) *
                static_cast<std::uint64_t>(tensor.batch);
  }
  if (std::ranges::any_of(layouts_, &Layout::is_placed)) {
    const auto members = static_cast<std::size_t>(program.pes.size());
    recent_.resize(std::min(std::bit_ceil(members * kShardsOfMember), kMostShardsKept));
  }
}

Bytes AddressMap::address_of(TensorId id, Count matrix, Offset at, int member) const {
  const Tensor& tensor = program_.tensors[id];
  const PeSet& pes = program_.pes;
  if (pes.sips() > 1) {
    const int holder = tensor.placement
                           ? pes.shard_at(at.row, at.column, member, tensor.extent_of(matrix),
                                          *tensor.placement, matrix, tensor.batch)
                                 .member
                           : member;
    const Corner& corner =
        layouts_[id.index].corners[static_cast<std::size_t>(pes.position(holder)[0])];
    matrix = wrapped(matrix - corner[0], tensor.batch);
    at = {wrapped(at.row - corner[1], tensor.extent.rows),
          wrapped(at.column - corner[2], tensor.extent.columns)};
  }
  return tensor.row_pitch() * (matrix * tensor.extent.rows + at.row) + tensor.bytes_of(at.column);
}

bool AddressMap::is_replicated(Span<std::uint64_t> keys) const {
  auto layout = std::ranges::upper_bound(layouts_, keys.begin, {}, &Layout::first_key) - 1;
  for (; layout != layouts_.end() && layout->first_key < keys.end; ++layout) {
    const std::optional<Placement>& cuts =
        program_.tensors[{static_cast<std::uint16_t>(layout - layouts_.begin())}].placement;
    if (!cuts || (*cuts)[1] != Sharding::Replicate || (*cuts)[2] != Sharding::Replicate) {
      return false;
    }
  }
  return true;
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

const Shard& AddressMap::shard_at(TensorId id, Count matrix, Offset at, int member) const {
  const auto holds = [](Span<Count> span, Count place) {
    return place >= span.begin && place < span.end;
  };
  const std::tuple asker{member, int{id.index}, matrix};
  RecentShard& recent = recent_[(static_cast<std::size_t>(member) * kShardsOfMember + id.index) &
                                (recent_.size() - 1)];
  if (recent.asker != asker || !holds(recent.shard.rows, at.row) ||
      !holds(recent.shard.columns, at.column)) {
    const Tensor& tensor = program_.tensors[id];
    recent = {asker, program_.pes.shard_at(at.row, at.column, member, tensor.extent_of(matrix),
                                           *tensor.placement, matrix, tensor.batch)};
  }
  return recent.shard;
}

// A shard has granules of its own, counted from its corner and named by their first elements.
[[gnu::noinline]] Piece AddressMap::placed_piece(TensorId id, Count matrix, Offset at,
                                                 Extent wanted, int member) const {
  const Tensor& tensor = program_.tensors[id];
  const Layout& layout = layouts_[id.index];
  const Shard& shard = shard_at(id, matrix, at, member);
  const Count row = at.row - (at.row - shard.rows.begin) % layout.rows;
  const Count column = at.column - (at.column - shard.columns.begin) % layout.columns;
  const Corner& corner =
      layout.corners[static_cast<std::size_t>(program_.pes.position(shard.member)[0])];
  const Corner own{matrix - corner[0], row - corner[1], column - corner[2]};
  const Count first = (own[0] * tensor.extent.rows + own[1]) * tensor.extent.columns + own[2];
  const std::uint64_t key = layout.first_key + static_cast<std::uint64_t>(first);
  const auto granule = [&] { return layout.granule_at(own[0], own[1], own[2]); };
  return {{std::min({at.row + wanted.rows, row + layout.rows, shard.rows.end}) - at.row,
           std::min({at.column + wanted.columns, column + layout.columns, shard.columns.end}) -
               at.column},
          key,
          spread_home(id, matrix, granule, key, shard.holders),
          {at.row - row, at.column - column}};
}

[[gnu::noinline]] std::pair<std::uint64_t, int> AddressMap::spread(TensorId id, Count matrix,
                                                                   int member,
                                                                   std::uint64_t key) const {
  const Layout& layout = layouts_[id.index];
  std::uint64_t granule = key - layout.first_key;
  if (keeps_to_sips_) {
    const Corner& corner =
        layout.corners[static_cast<std::size_t>(program_.pes.position(member)[0])];
    const auto all = static_cast<Count>(layout.keys_per_matrix) * program_.tensors[id].batch;
    const auto own =
        static_cast<Count>(granule - layout.granule_at(corner[0], corner[1], corner[2]));
    granule = static_cast<std::uint64_t>(wrapped(own, all));
    key = layout.first_key + granule;
  }
  return {key, spread_home(
                   id, matrix, [&] { return granule; }, key, neighbours_of(member))};
}

template <class Granule>
int AddressMap::spread_home(TensorId id, Count matrix, Granule granule, std::uint64_t key,
                            Span<int> members) const {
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
  // Each round visits every controller once, and starts at a hashed one for the same reason.
  const std::uint64_t turn = granule() / layout.interleave;
  return homes[(turn + hashed(layout.first_key + turn / homes.size(), 32)) % homes.size()];
}

}  // namespace tilesim
