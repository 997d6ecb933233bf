#pragma once

#include "sim/numerics/tensor_values.hpp"

namespace tilesim {

// Runs a tile program on values, in the order least kind to it: a copy lands the moment it is
// issued, and an asynchronous product reads its operands only when it is waited for. So a slot that
// is refilled before its release gives a wrong result. Throws Deadlock.
void execute(const Program& program, TensorValues& tensors);

}  // namespace tilesim
