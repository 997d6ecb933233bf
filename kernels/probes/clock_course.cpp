#include "kernels/probes/clock_course.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kBursts = 15;
// The burst's own start lowers the clock in the first intervals.
constexpr int kStartingIntervals = 4;

// In MHz, for each interval between two stamps.
std::vector<double> median_course(const std::function<std::vector<ClockStamp>()>& burst) {
  std::vector<std::vector<double>> samples(kCourseStamps - 1);
  for (int repeat = 0; repeat < kBursts; ++repeat) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const std::vector<ClockStamp> stamps = burst();
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const ClockStamp& from = stamps[index];
      const ClockStamp& to = stamps[index + 1];
      samples[index].push_back(1000 * static_cast<double>(to.cycles - from.cycles) /
                               static_cast<double>(to.ns - from.ns));
    }
  }
  std::vector<double> course(samples.size());
  std::ranges::transform(samples, course.begin(), median);
  return course;
}

}  // namespace

void report_clock_course(Bench& bench, const std::string& how,
                         const std::function<std::vector<ClockStamp>()>& burst) {
  const std::vector<double> course = median_course(burst);
  const auto ns_at = [&](auto interval) { return (interval - course.begin()) * kCourseIntervalNs; };
  for (auto interval = course.begin(); interval != course.end(); ++interval) {
    bench.report("clock_at_" + std::to_string(ns_at(interval) / 1000) + "_us", *interval, Unit::Mhz,
                 "One SM's cycles over the 5 us from then, " + how);
  }
  const auto lowest = std::min_element(course.begin() + kStartingIntervals, course.end());
  const double halfway = (*lowest + median(course)) / 2;
  const auto is_high = [&](double clock) { return clock >= halfway; };
  const auto start = std::find_if(std::reverse_iterator(lowest), course.rend(), is_high).base();
  const auto end = std::find_if(lowest, course.end(), is_high);
  const std::string method =
      "Of the span in which the clock is nearer its lowest than its median, ";
  bench.report("sag_start", static_cast<double>(ns_at(start)), Unit::Ns, method + how);
  bench.report("sag_end", static_cast<double>(ns_at(end)), Unit::Ns, method + how);
}

}  // namespace tilesim::gpu
