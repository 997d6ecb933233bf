#pragma once

#include <span>
#include <vector>

#include "sim/program/placement.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// The links of each group at a level. Those of twins correspond, in order.
class OwnLinks {
 public:
  // A group, and one of its links.
  using Entry = std::pair<Count, int>;

  OwnLinks(const Topology& topology, Level level);

  // Of the group that this PE is the first of.
  std::span<const Entry> of(int pe) const;

 private:
  Count group_of(int node) const;

  const Topology& topology_;
  Level level_;
  std::vector<Entry> links_;
};

}  // namespace tilesim
