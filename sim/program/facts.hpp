#pragma once

#include "sim/program/program.hpp"

namespace tilesim {

// What a program may take, so that it can be simulated.
inline constexpr double kMostSimulatedSteps = 0x1p32;

// Works out the program's `steps` and `padded_flops` from its roles. A loop whose rounds are alike
// is counted in one go, and of a very large grid a spread of blocks stands for all. Throws
// InputError if a role cannot be followed.
void count_work(Program& program);

// About how many MMAs a launch's blocks issue together; or copies and messages, if it has no MMAs.
double count_steps(const Program& program, const Launch& launch);

}  // namespace tilesim
