#pragma once

#include <string>
#include <vector>

#include "sim/base/progress.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

constexpr double in_nanoseconds(Time time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

// A probe run in the simulator, under the name and in the unit that `tilesim-gpu probe` uses.
struct SimulatedProbe {
  std::string name;
  // Of one operation: a box, an instruction group, a block.
  Time time{};
  double value = 0;
  std::string unit;
};

// Those that the machine has the parts for.
std::vector<SimulatedProbe> simulate_probes(const Topology& topology,
                                            const Progress& progress = {});

}  // namespace tilesim
