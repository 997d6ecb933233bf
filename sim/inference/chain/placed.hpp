#pragma once

#include <algorithm>
#include <vector>

#include "sim/base/units.hpp"

namespace tilesim {

// What a model's placements make of a device's memory.
struct Placed {
  // Replicas of weights, and weights that the two phases lay out differently.
  Bytes copied_weights;
  // With the cache, and with activations at their most.
  Bytes fullest_memory;
};

// Of all the stages of a pipeline.
inline Bytes fullest_memory(const std::vector<Placed>& stages) {
  return std::ranges::max(stages, {}, &Placed::fullest_memory).fullest_memory;
}

}  // namespace tilesim
