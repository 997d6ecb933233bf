#pragma once

#include <string>
#include <vector>

#include "sim/topology/topology.hpp"
#include "validation/probe_table.hpp"

namespace tilesim {

struct Calibration {
  Topology topology;
  // A complete topology file, which extends no other.
  std::string yaml;
  std::vector<std::string> warnings;
};

// The base machine with every value that probes can see replaced, and then the overrides applied.
// Throws InputError if the probes give no value, or an impossible one.
Calibration calibrate(const ProbeTable& probes, const std::string& base,
                      const std::vector<Override>& overrides);

}  // namespace tilesim
