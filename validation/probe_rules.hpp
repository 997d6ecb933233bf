#pragma once

#include <string>
#include <vector>

#include "sim/base/settings.hpp"
#include "validation/probe_table.hpp"

namespace tilesim {

struct ProbedValues {
  // Topology values, each with the probes that it comes from as its source.
  Settings found;
  // The keys whose probes the table lacks.
  std::vector<std::string> missing;
};

// Works out every topology value that probes can see.
ProbedValues values_from(const ProbeTable& probes);

}  // namespace tilesim
