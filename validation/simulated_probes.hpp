#pragma once

#include <string>
#include <vector>

#include "sim/report/document.hpp"
#include "sim/topology/topology.hpp"
#include "validation/probe_table.hpp"

namespace tilesim {

// A probe run in the simulator, under the name and in the unit that `tilesim-gpu probe` uses.
struct SimulatedProbe {
  std::string name;
  // Of one operation: a box, an instruction group, a block.
  Time time{};
  double value = 0;
  std::string unit;
};

// Those that the machine has the parts for.
std::vector<SimulatedProbe> simulate_probes(const Topology& topology);

// With a card's probes, its values and the differences stand beside the simulated ones.
Document probe_report(const std::vector<SimulatedProbe>& probes, const ProbeTable* measured);

}  // namespace tilesim
