#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "sim/engine/resource.hpp"
#include "sim/engine/statistics.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// One direction of a route. Data cuts through: it joins every link's queue when it is sent, and
// arrives when the slowest has served it.
class Lane {
 public:
  void add(Resource& link, ByteTime byte_time) { hops_.push_back({&link, byte_time}); }

  Time carry(Time now, double bytes) const {
    Time done = now;
    for (const Hop& hop : hops_) {
      done = std::max(done, hop.link->reserve(now, hop.byte_time(bytes)));
    }
    return done;
  }

 private:
  struct Hop {
    Resource* link;
    ByteTime byte_time;
  };

  std::vector<Hop> hops_;
};

struct Path {
  Lane to_pe;
  Lane to_memory;
  Time round_trip{};
};

// The links of the network, and the paths over them between PEs and memories.
class Fabric {
 public:
  explicit Fabric(const Topology& topology) : topology_(topology) {}

  // Resolved once. The reference stays valid.
  const Path& path(int pe, int memory);

  void tally(UtilisationTally& tally) const;

 private:
  Time resolve(int from_node, int to_node, Lane& lane);

  const Topology& topology_;
  // By index in the wiring; only links that a path uses and that have a bandwidth.
  std::map<int, Resource> links_;
  std::unordered_map<std::uint64_t, Path> paths_;
};

}  // namespace tilesim
