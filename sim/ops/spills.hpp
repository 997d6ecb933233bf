#pragma once

#include "sim/ops/lowering.hpp"

namespace tilesim {

// What spilled registers cost: each step they are written through to L2 and read back.
class SpillTraffic {
 public:
  SpillTraffic() = default;
  SpillTraffic(const KernelRequest& request, Program& program, Launch& launch, Count warps);

  explicit operator bool() const { return static_cast<bool>(store_); }
  // `trips` counts the calling role's round trips.
  Script round_trip(Count block, Count& trips) const;

 private:
  Count frames_ = 1;
  CopyId store_;
  CopyId load_;
  BarrierId loaded_;
};

}  // namespace tilesim
