#pragma once

#include <string>
#include <vector>

#include "sim/ops/style.hpp"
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

// The base machine with the overrides applied, to start a fit from. It has no file yet.
Topology base_of_fit(const std::string& base, const std::vector<Override>& overrides);

// Complete files, which extend no other and are named after themselves, unless an override says.
std::string topology_file(Machine machine, const std::string& comment,
                          const std::vector<Override>& overrides);
std::string style_file(Style style, const std::string& comment);

}  // namespace tilesim
