#pragma once

#include "sim/engine/symmetry/symmetry.hpp"

namespace tilesim {

struct TwinSearch {
  const Topology& topology;
  const Program& program;
  LaunchDelays& delays;
};

// Sorts into classes the groups at one level that are simulated `so_far`. Absent unless all
// provably keep to themselves, and some are twins; only then does it add to `corners`. Unless
// `before` is null, SIPs are twins only if they were there.
std::optional<LaunchSymmetry> find_twins(const TwinSearch& search, const Launch& launch,
                                         Level level, const LaunchSymmetry& so_far,
                                         const LaunchSymmetry* before, SipCorners& corners);

}  // namespace tilesim
