#pragma once

#include <optional>

#include "sim/engine/engine.hpp"
#include "sim/explore/run_energy.hpp"

namespace tilesim {

// How long the power may stay above its limit before the cap acts.
inline constexpr Time kLongestBurst = std::chrono::milliseconds(100);

// The mean power of the boards that a program uses.
struct BoardPower {
  Power mean;
  std::optional<Power> limit;
  // Whether the limit is what set the clock.
  bool capped = false;
  // They add up to the mean.
  PowerBreakdown parts{};
};

struct PoweredRun {
  Statistics statistics;
  BoardPower power;
  // The time of its longest pass, which is what a deadline applies to.
  Time longest_pass{};
};

// Times a program and works out its power. A run back to back, unless its clock is pinned, keeps
// one clock throughout: the highest at which its power is within the limit. That takes a second
// timed pass if the limit acts, unless the run is long and not exact. Absent if it missed the
// deadline. Throws Deadlock.
std::optional<PoweredRun> run_powered(const Topology& topology, const Program& program,
                                      RunOptions options);

}  // namespace tilesim
