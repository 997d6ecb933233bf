#pragma once

#include "sim/base/parameters.hpp"
#include "sim/topology/power.hpp"

namespace tilesim {

void declare_throttle(Parameters& keys, ThrottleSpec& throttle);
void declare_power(Parameters& keys, PowerSpec& power);

}  // namespace tilesim
