#pragma once

#include <vector>

#include "sim/engine/pe/costs.hpp"

namespace tilesim {

// The runs of a gathered copy as boxes of its tensor. Runs that lie end to end, or one under
// another, make one box.
struct GatheredBoxes {
  struct Box {
    Count matrix;
    Offset at;
    Extent extent;
  };

  GatheredBoxes(const std::vector<Run>& runs, const CopyCost& cost);

  Count requests(const CopyCost& cost) const;

  std::vector<Box> boxes;
  // Those before this one have been started.
  std::size_t next = 0;
  Count elements = 0;
};

}  // namespace tilesim
