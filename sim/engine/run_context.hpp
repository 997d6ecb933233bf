#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "sim/engine/clock.hpp"
#include "sim/engine/memory_system.hpp"
#include "sim/engine/resident.hpp"

namespace tilesim {

struct Lock {
  // When a spinning block can first see it set.
  Time visible = kNever;
  std::vector<RoleRun*> waiters;
};

// What the modules of one run share.
struct RunContext {
  const Machine& machine;
  AddressMap addresses;
  MemorySystem memory;
  Clock clock;

  // The launch that is running.
  const Launch* launch = nullptr;
  const LaunchCosts* costs = nullptr;
  std::unordered_map<Count, Lock> locks{};
  // How far a PE's own work may run ahead of the simulation.
  Time horizon{};

  // When everything issued so far will have ended.
  Time quiet_at{};
  double issued_flops = 0;
  Count products = 0;

  Time next_epoch = Clock::kEpoch;
  std::function<void()> on_epoch{};
  std::function<void(Cluster&)> on_cluster_end{};

  // One of a cluster's roles or copies is over.
  void finish(Cluster& cluster, Time time) const {
    cluster.end = std::max(cluster.end, time);
    if (--cluster.unfinished == 0) {
      on_cluster_end(cluster);
    }
  }
};

}  // namespace tilesim
