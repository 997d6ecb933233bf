#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "sim/engine/clock.hpp"
#include "sim/engine/memory/memory_system.hpp"
#include "sim/engine/observer.hpp"
#include "sim/engine/pe/source_clock.hpp"

namespace tilesim {

class Messenger;
class Multicaster;

struct Lock {
  // When a spinning block can first see it set.
  Time visible = kNever;
  Trail trail = 0;
  std::vector<RoleRun*> waiters;
};

// What `Update` works on.
struct Word {
  Count value = 0;
  Resource line;
  // Roles that have spun on it for so long that they now wait for it to change.
  std::vector<RoleRun*> waiters;
};

// What the modules of one run share.
struct RunContext {
  const Machine& machine;
  AddressMap addresses;
  MemorySystem memory;
  Clock clock;
  CriticalPath path;
  Observer* observer = nullptr;
  bool has_several_sips = false;
  Messenger* messenger = nullptr;
  // Null unless the network multicasts.
  Multicaster* multicaster = nullptr;
  std::optional<SourceClock> sources{};

  // The launch that is running.
  const Launch* launch = nullptr;
  const LaunchCosts* costs = nullptr;
  std::unordered_map<Count, Lock> locks{};
  std::unordered_map<Count, Word> words{};
  // How far a PE's own work may run ahead of the simulation.
  Time horizon{};

  // When everything issued so far will have ended.
  Time quiet_at{};
  double issued_flops = 0;
  Count mmas = 0;
  // Copies and messages.
  Count moves = 0;
  // Of all scratchpads' common ports, and of their ports for fills.
  Cycles scratchpad_work{};
  Cycles fill_work{};

  Time next_epoch = Clock::kEpoch;
  std::function<void()> on_epoch{};
  std::function<void(Cluster&)> on_cluster_end{};

  // Returns when one of a PE's units has served a request.
  Time reserve(Resource& unit, ResourceKind kind, int member, Time from, Time service) const {
    const Time end = unit.reserve(from, service);
    if (observer != nullptr) [[unlikely]] {
      observer->unit_serves(member, kind, end - service, end);
    }
    return end;
  }

  // Some PEs issue their first MMAs. Of several SIPs, those whose turn comes later in this
  // picosecond must find the same clock, so it changes at an epoch in the next.
  void add_matrix_pes(Count pes, Time now) {
    if (!clock.add_matrix_pes(pes)) {
      return;
    }
    if (has_several_sips) {
      next_epoch = now + Time(1);
    } else {
      clock.retune(now);
    }
  }

  // One of a cluster's roles or copies is over.
  void finish(Cluster& cluster, Time time) const {
    cluster.end = std::max(cluster.end, time);
    if (--cluster.unfinished == 0) {
      on_cluster_end(cluster);
    }
  }
};

}  // namespace tilesim
