#pragma once

#include <string>

#include "sim/base/progress.hpp"
#include "sim/ops/workload.hpp"
#include "sim/program/program.hpp"

namespace tilesim {

struct Verification {
  bool passed = false;
  Count elements = 0;
  // The largest error, and what rounding allows, both over the largest right value.
  double error = 0;
  double tolerance = 0;
  // The element with that error, such as "C[0][3,17] is 0.5, and should be 0.25".
  std::string worst;
  // Two accesses that the program leaves in either order, in words; empty if there are none.
  std::string hazard;
};

// Throws Refusal, with the limit, if the problem is too big to verify with any tiling.
void check_verifiable(const Workload& workload);

// Executes the program on seeded random inputs and compares its result with an f64 reference.
// It also looks for hazards. Throws Refusal if that would take too long or too much memory.
Verification verify(const Workload& workload, const Program& program,
                    const Progress& progress = {});

}  // namespace tilesim
