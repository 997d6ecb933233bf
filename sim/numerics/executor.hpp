#pragma once

#include <string>

#include "sim/base/progress.hpp"
#include "sim/numerics/tensor_values.hpp"

namespace tilesim {

// Runs a tile program on values, in one of the orders that it allows. Returns the first hazard that
// any order has, in words; empty if there is none. Throws Deadlock.
std::string execute(const Program& program, TensorValues& tensors, const Progress& progress = {});

}  // namespace tilesim
