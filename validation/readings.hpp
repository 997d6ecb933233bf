#pragma once

#include <array>
#include <optional>

#include "sim/explore/cases.hpp"

namespace tilesim {

// What a table can say of a run, each named as its column, which gives its unit.
enum class Reading { Duration, DramRead, L2Read, Clock, BoardPower };
constexpr auto names_of(Reading) {
  return std::array{"time_us", "dram_read_bytes", "l2_read_bytes", "measured_clock_mhz", "power_w"};
}
inline constexpr std::array kReadings{Reading::Duration, Reading::DramRead, Reading::L2Read,
                                      Reading::Clock, Reading::BoardPower};
// Those that only some tables have.
inline constexpr std::array kSideReadings{Reading::DramRead, Reading::L2Read, Reading::Clock,
                                          Reading::BoardPower};

template <class Value>
class ByReading {
 public:
  Value& operator[](Reading reading) { return values_[static_cast<std::size_t>(reading)]; }
  const Value& operator[](Reading reading) const {
    return values_[static_cast<std::size_t>(reading)];
  }

 private:
  std::array<Value, kReadings.size()> values_{};
};

using Readings = ByReading<std::optional<double>>;

// A cell that holds no number above 0 gives no reading.
Readings readings_of(const Table& table, const TableRow& row);
Readings readings_of(const Prediction& prediction);

}  // namespace tilesim
