#pragma once

#include <string>

#include "sim/engine/statistics.hpp"

namespace tilesim {

struct Bottleneck {
  // A resource kind such as "memory", or "latency", "synchronisation", "overhead", "parallelism".
  std::string kind;
  // A sentence with the evidence, and what would help.
  std::string explanation;
};

// `useful_flops` tells real matrix work from padding.
Bottleneck find_bottleneck(const Statistics& statistics, Count useful_flops);

}  // namespace tilesim
