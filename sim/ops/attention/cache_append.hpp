#pragma once

#include "sim/ops/attention/attention_problem.hpp"
#include "sim/ops/lowering.hpp"

namespace tilesim {

// If the workload says `append`: the launch that writes the new tokens' K and V into the cache.
void add_cache_append(const KernelRequest& request, const AttentionProblem& problem,
                      Program& program);

}  // namespace tilesim
