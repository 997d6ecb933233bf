#pragma once

#include <optional>

#include "sim/base/parameters.hpp"

namespace tilesim {

// What atomic updates and fences cost.
struct AtomicSpec {
  std::optional<Bandwidth> bandwidth;
  Delay line_interval;
  Delay fence_latency;
  double ordered_cost = 1;
};

void declare_atomic_spec(Parameters& keys, AtomicSpec& atomics);

}  // namespace tilesim
