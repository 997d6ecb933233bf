#include "sim/program/placement.hpp"

namespace tilesim {

PeSet::PeSet(const Floorplan& floorplan, const Limits& limits) {
  bool cube_is_used = false;
  for (std::size_t pe = 0; pe < floorplan.pes.size() && floorplan.pes[pe].sip < limits.sips; ++pe) {
    const PeSite& site = floorplan.pes[pe];
    sips_.resize(static_cast<std::size_t>(site.sip) + 1);
    std::vector<Span<int>>& cubes = sips_.back();
    if (site.slot == 0) {
      cube_is_used = !limits.cubes_per_sip || std::ssize(cubes) < *limits.cubes_per_sip;
      if (cube_is_used) {
        cubes.push_back({size(), size()});
      }
    }
    if (cube_is_used && (!limits.pes_per_cube || site.slot < *limits.pes_per_cube)) {
      members_.push_back({static_cast<int>(pe), {site.sip, std::ssize(cubes) - 1, site.slot}});
      ++cubes.back().end;
    }
  }
}

std::vector<Span<int>> PeSet::cubes() const {
  std::vector<Span<int>> all;
  for (const std::vector<Span<int>>& cubes : sips_) {
    all.insert(all.end(), cubes.begin(), cubes.end());
  }
  return all;
}

// Narrows the tensor level by level. `choose` picks one of a level's parts.
template <class Choose>
Shard PeSet::descend(Extent tensor, const Placement& placement, Choose choose) const {
  Shard shard{.rows = {0, tensor.rows}, .columns = {0, tensor.columns}};
  const auto narrow = [&](std::size_t level, Count parts) {
    Span<Count>& span = placement[level] == Sharding::RowWise ? shard.rows : shard.columns;
    const EvenShares<Count> shares{span.size(), parts};
    const Count part = choose(level, shares, span.begin);
    if (placement[level] != Sharding::Replicate) {
      span = {span.begin + shares.of(part).begin, span.begin + shares.of(part).end};
    }
    return static_cast<std::size_t>(part);
  };
  const std::vector<Span<int>>& cubes = sips_[narrow(0, std::ssize(sips_))];
  const Span<int> cube = cubes[narrow(1, std::ssize(cubes))];
  shard.pe = pe(cube.begin + static_cast<int>(narrow(2, cube.size())));
  return shard;
}

Shard PeSet::shard_of(int member, Extent tensor, const Placement& placement) const {
  const Member& owner = members_[static_cast<std::size_t>(member)];
  return descend(tensor, placement, [&](std::size_t level, EvenShares<Count>, Count) {
    return owner.position[level];
  });
}

Shard PeSet::shard_at(Count row, Count column, int reader, Extent tensor,
                      const Placement& placement) const {
  const Member& near = members_[static_cast<std::size_t>(reader)];
  return descend(tensor, placement, [&](std::size_t level, EvenShares<Count> shares, Count origin) {
    if (placement[level] == Sharding::Replicate) {
      return near.position[level] % shares.parts;
    }
    return shares.owner_of((placement[level] == Sharding::RowWise ? row : column) - origin);
  });
}

}  // namespace tilesim
