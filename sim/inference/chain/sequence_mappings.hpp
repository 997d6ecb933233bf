#pragma once

#include <vector>

#include "sim/inference/chain/step_mappings.hpp"

namespace tilesim {

// For a recurrence, a causal convolution, an indexer or sparse attention.
std::vector<StepMapping> sequence_mappings(const Device& device, const Workload& workload,
                                           const StepData& data);

}  // namespace tilesim
