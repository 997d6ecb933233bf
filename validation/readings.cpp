#include "validation/readings.hpp"

#include "sim/base/values.hpp"

namespace tilesim {
namespace {

// Cycles are counted across a few idle microseconds too, which lifts the clock of a short launch.
constexpr double kShortestClockedUs = 30;

}  // namespace

Readings readings_of(const Table& table, const TableRow& row) {
  const auto number = [&](std::string_view column) {
    double value = 0;
    return parse(table.cell(row, column), value) && value > 0 ? std::optional(value) : std::nullopt;
  };
  Readings readings;
  for (const Reading reading : kReadings) {
    readings[reading] = number(name_of(reading));
  }
  const double time_us = readings[Reading::Duration].value_or(0);
  if (time_us < kShortestClockedUs) {
    readings[Reading::Clock].reset();
  } else if (const std::optional<double> cycles = number("sm_cycles")) {
    readings[Reading::Clock] = *cycles / time_us;
  }
  return readings;
}

Readings readings_of(const Prediction& prediction) {
  Readings readings;
  readings[Reading::Duration] = microseconds(prediction.time);
  readings[Reading::DramRead] = prediction.memory_read.real();
  readings[Reading::L2Read] = prediction.cache_read.real();
  readings[Reading::Clock] = prediction.clock_mhz();
  readings[Reading::BoardPower] = prediction.power.real();
  return readings;
}

}  // namespace tilesim
