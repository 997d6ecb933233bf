#pragma once

#include <vector>

#include "sim/topology/listed_wiring.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// How long a launch takes to reach each PE's scheduler.
class LaunchDelays {
 public:
  explicit LaunchDelays(const Topology& topology)
      : topology_(topology),
        period_(static_cast<int>(std::ssize(topology.floorplan.pes) /
                                 (is_regular(topology.machine, topology.network.wiring())
                                      ? topology.machine.sip.count
                                      : 1))) {}

  Time of(int pe) {
    const HostSpec& host = topology_.machine.network.host;
    if (!host.sends_launches) {
      return Time::zero();
    }
    // The way on from a SIP's gateway is the same in each.
    const int place = pe % period_;
    const Time further = place == pe ? Time::zero() : routed(pe - place) - routed(0);
    return routed(place) + further + host.pe_cpu_latency.time(topology_.machine.pe.clock);
  }

 private:
  Time routed(int pe) {
    const auto index = static_cast<std::size_t>(pe);
    known_.resize(std::max(known_.size(), index + 1), kNever);
    if (known_[index] == kNever) {
      known_[index] = topology_.network.latency(topology_.network.launch_route(pe));
    }
    return known_[index];
  }

  const Topology& topology_;
  int period_;
  std::vector<Time> known_;
};

}  // namespace tilesim
