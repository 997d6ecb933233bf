#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/sweep/levers.hpp"

namespace tilesim {

// One run with something improved.
struct LeverTrial {
  // Absent if the workload cannot run then.
  std::optional<Time> time{};
  // The tiling keys that were chosen differently, or why it cannot run.
  std::string remark{};
};

struct Sensitivity {
  // The greatest gain first.
  std::vector<std::pair<Lever, LeverTrial>> gains;
  // What the bottleneck advises, and all of that together.
  std::vector<Change> advice;
  LeverTrial advised;
};

// Simulates the workload again after some changes. One of its tiling keeps the rest of `base`'s
// tiling, as does `keeps_tiling`; otherwise an open tiling is chosen afresh.
LeverTrial try_changes(const Topology& topology, const Workload& workload, const Result& base,
                       const std::vector<Change>& changes, bool keeps_tiling, StyleLibrary& styles);

// An open tiling is chosen afresh for each lever, unless that takes long: then only for the advice,
// and for the levers that change what fits.
Sensitivity sensitivity(const Topology& topology, const Workload& workload, const Result& base,
                        const Workers& workers);

}  // namespace tilesim
