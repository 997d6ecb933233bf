#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/probes/bench.hpp"

namespace tilesim::gpu {

inline constexpr int kCourseStamps = 41;
inline constexpr int kCourseIntervalNs = 5000;

// Reports how the clock moves within a burst, and when it sags. `burst` returns one SM's stamps.
void report_clock_course(Bench& bench, const std::string& how,
                         const std::function<std::vector<ClockStamp>()>& burst);

}  // namespace tilesim::gpu
