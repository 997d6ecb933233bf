#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kernels/probes/bench.hpp"
#include "kernels/probes/laps.hpp"

namespace tilesim::gpu {

// Repeats a long launch until the power has settled, and reports power_NAME and
// clock_NAME. Returns the laps of a launch at that power, or nothing if the board does not tell its
// power.
std::optional<Laps> report_power(Bench& bench, const std::string& name, const std::string& how,
                                 const std::function<Laps()>& launch);

}  // namespace tilesim::gpu
