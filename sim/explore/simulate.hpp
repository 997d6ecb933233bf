#pragma once

#include <string>
#include <vector>

#include "sim/explore/kernels.hpp"
#include "sim/explore/power.hpp"
#include "sim/explore/race.hpp"

namespace tilesim {

struct Result {
  Kernel kernel;
  Statistics statistics;
  // The legal tilings that it is the fastest of.
  Count candidates = 1;
  BoardPower power{};
  // What a deadline applies to. It is the time, unless a power cap took a second pass.
  Time longest_pass{};
  // Of the whole machine.
  AreaBreakdown area{};
  // In a search, the highest time that was projected for it on its way.
  Time projected{};
};

// How the workload asks the engine to run.
RunOptions options_of(const Workload& workload);

// Simulates the fastest of the kernels; of equally fast ones, the first. The others are given up by
// their bounds, and unless the workload is exact by their projections. The answer does not depend
// on the workers. Throws InputError or Deadlock.
Result simulate_best(const Topology& topology, const Workload& workload,
                     std::vector<Kernel> kernels, const Workers& workers = {});

// The same, but absent if no kernel ends by the deadline.
std::optional<Result> simulate_within(const Topology& topology, const Workload& workload,
                                      std::vector<Kernel> kernels, Time deadline,
                                      Projections projections = Projections::Ignored,
                                      const Workers& workers = {});

Result simulate(const Topology& topology, const Workload& workload, StyleLibrary& styles,
                const Workers& workers = {});

// The kernel that `simulate` would choose. It simulates only if there is a choice.
Kernel best_kernel(const Topology& topology, const Workload& workload, StyleLibrary& styles,
                   const Workers& workers = {});

// What a reader should know before trusting a result, a sentence each. The first gives those that
// are about the kernel alone.
std::vector<std::string> kernel_caveats(const Machine& machine, const Workload& workload,
                                        const Kernel& kernel);
std::vector<std::string> caveats(const Machine& machine, const Workload& workload,
                                 const Result& result);

}  // namespace tilesim
