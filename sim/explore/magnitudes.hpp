#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sim/base/units.hpp"

namespace tilesim {

// A value of any kind as one number.
struct Magnitude {
  double amount = 0;
  // Without a prefix, such as "B/s" or "cycles". Empty for a plain number, and "x" for a factor.
  std::string_view unit;

  // With cycles turned into seconds.
  double at(Frequency clock) const;
};

// Absent for a word or a list.
std::optional<Magnitude> magnitude_of(std::string_view text);

// Three significant digits and a decimal prefix: "3.35 TB/s".
std::string with_prefix(double amount, std::string_view unit);

}  // namespace tilesim
