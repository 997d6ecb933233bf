#pragma once

#include <functional>

#include "sim/inference/chain/chain_planner.hpp"

namespace tilesim {

// The simulated time of each step of each pass in order, in seconds. Infinite if it cannot run.
using StepTimer = std::function<std::vector<double>(const std::vector<Pass>&)>;

struct Chain {
  // If no plan can run, those of the last that was tried, whose refusal says why.
  std::vector<Pass> passes;
  // For each stage of the pipeline. Empty if the passes are those that were given, as they can be
  // where PEs share their memory.
  std::vector<Placed> placed;
};

// Plans by estimates, simulates the plan, and plans again with what that showed, a few times.
// `runs` says how often each pass runs.
Chain quickest_chain(const Topology& topology, const std::vector<Pass>& passes,
                     const std::vector<double>& runs, bool splits_k, const StepTimer& timer);

}  // namespace tilesim
