#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "sim/engine/critical_path.hpp"
#include "sim/engine/usage.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// One direction of a route. Data cuts through: it joins every link's queue when it is sent, and
// arrives when the slowest has served it.
class Lane {
 public:
  Time carry(Time now, double bytes) const {
    Time done = now;
    for (const Hop& hop : hops_) {
      done = std::max(done, hop.link->reserve(now, hop.byte_time(bytes)));
    }
    return done;
  }

  // For data that a switch copies or adds up, and so counts differently on its two sides.
  Time carry(Time now, double bytes_to_switch, double bytes_from_switch) const;

  // Notes the link that served last what was carried just now, which has passed by `done`.
  void blame(Holdup& holdup, Time done) const {
    for (auto hop = hops_.begin(); done > holdup.until && hop != hops_.end(); ++hop) {
      if (hop->link->free_at() == done) {
        holdup = {Cause::Link, hop->link->busy_since(), done};
      }
    }
  }

  Time latency() const { return latency_; }
  // How long before its last piece has passed a flow may send the next: the time that the smallest
  // buffer takes to drain. A flow thus has about one piece in any queue, so flows take turns.
  Time slack() const { return slack_; }

 private:
  friend class Fabric;

  struct Hop {
    Resource* link;
    ByteTime byte_time;
  };

  std::vector<Hop> hops_;
  std::size_t hops_to_switch_ = 0;
  Time latency_{};
  Time slack_ = kLongestRun;
};

struct Path {
  Lane to_pe;
  Lane to_memory;
  Time round_trip{};
  // A PE that is still this far from the end of a piece is pushed back.
  Time lead{};
};

// The links of the network, and the lanes over them.
class Fabric {
 public:
  explicit Fabric(const Topology& topology);

  // Each is resolved once, and the reference stays valid.
  const Path& path(int pe, int memory);
  const Lane& lane(int from_node, int to_node);
  const Route& route(int from_node, int to_node);

  // The links may also be those of a tree.
  Lane lane_of(const Route& links, Time latency);
  Path path_of(Lane to_pe, Lane to_memory, int memory) const;

  const Topology& topology() const { return topology_; }

  // Whether any link has a finite buffer.
  bool pushes_back() const { return pushes_back_; }

  void add_usage(Usage& usage) const;

 private:
  Lane resolve(int from_node, int to_node);

  const Topology& topology_;
  bool pushes_back_;
  // By index in the wiring; only links that a lane uses and that have a bandwidth.
  std::map<int, Resource> links_;
  std::unordered_map<std::uint64_t, Path> paths_;
  std::unordered_map<std::uint64_t, Lane> lanes_;
  std::unordered_map<std::uint64_t, Route> routes_;
};

}  // namespace tilesim
