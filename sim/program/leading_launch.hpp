#pragma once

#include <algorithm>

#include "sim/program/program.hpp"

namespace tilesim {

// The launch whose footprint stands for a program's: the first that multiplies, or else the first.
inline std::size_t leading_launch(const Program& program) {
  const auto found = std::ranges::find_if(program.launches, [](const Launch& launch) {
    return launch.mmas.begin() != launch.mmas.end();
  });
  return found == program.launches.end()
             ? 0
             : static_cast<std::size_t>(found - program.launches.begin());
}

}  // namespace tilesim
