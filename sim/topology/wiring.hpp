#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/topology/floorplan.hpp"

namespace tilesim {

// One direction of a wire.
struct Link {
  int from = 0;
  int to = 0;
  // Absent: unlimited.
  std::optional<Bandwidth> bandwidth;
  Time latency{};
};

// A machine's nodes and links. Links come in pairs, one each way. Among equally short routes, the
// links listed first are preferred.
struct Wiring {
  std::vector<std::string> node_names;
  std::vector<Link> links;
  std::vector<int> pe_nodes;
  std::vector<int> memory_nodes;
};

Wiring wire(const Machine& machine, const Floorplan& floorplan);

}  // namespace tilesim
