#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/topology/wiring.hpp"

namespace tilesim {

// The graph of a machine, and the one route between any two of its nodes.
class Network {
 public:
  // Throws InputError, naming the PE, if one has no route to its memory.
  Network(const Machine& machine, const Floorplan& floorplan);
  Network(Network&& other) noexcept;
  ~Network();

  const Wiring& wiring() const { return wiring_; }
  std::string link_name(int link) const;

  // The links of a route with the fewest hops, which prefers earlier links at each node: X, then Y
  // on a mesh. Throws InputError if there is none.
  std::vector<int> route(int from_node, int to_node) const;

 private:
  class Graph;

  Wiring wiring_;
  std::string origin_;
  std::unique_ptr<Graph> graph_;
};

}  // namespace tilesim
