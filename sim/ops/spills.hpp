#pragma once

#include "sim/ops/lowering.hpp"

namespace tilesim {

// The spilled words that a thread moves in each step.
struct SpillWords {
  Count loaded = 0;
  Count stored = 0;
  // Whether they are asked for a step before they are needed.
  bool ahead = false;
};

// What spilled registers cost: each step they are written through to L2 and read back.
class SpillTraffic {
 public:
  SpillTraffic() = default;
  // Moves the style's share of the launch's spills both ways.
  SpillTraffic(const KernelRequest& request, Program& program, Launch& launch, Count warps);
  SpillTraffic(const Machine& machine, Program& program, Launch& launch, Count warps,
               SpillWords words);

  explicit operator bool() const { return static_cast<bool>(load_); }
  // `trips` counts the calling role's round trips.
  Script round_trip(Count block, Count& trips) const;

 private:
  Count frames_ = 1;
  bool ahead_ = false;
  CopyId store_;
  CopyId load_;
  BarrierId loaded_;
};

}  // namespace tilesim
