#pragma once

#include <string>

#include "sim/explore/power.hpp"

namespace tilesim {

// A run as bytes, to cross between the processes of one program.
std::string packed_run(const PoweredRun& run);
PoweredRun unpacked_run(const std::string& bytes);

}  // namespace tilesim
