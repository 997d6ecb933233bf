#pragma once

#include <limits>
#include <optional>

#include "sim/program/index.hpp"

namespace tilesim {

// Both ends are included.
struct ValueRange {
  Count low = std::numeric_limits<Count>::min();
  Count high = std::numeric_limits<Count>::max();

  bool is_point() const { return low == high; }
  ValueRange joined(ValueRange other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  friend ValueRange operator+(ValueRange a, ValueRange b) {
    const bool overflows = __builtin_add_overflow(a.low, b.low, &a.low) ||
                           __builtin_add_overflow(a.high, b.high, &a.high);
    return overflows ? ValueRange{} : a;
  }
};

// What is known of a number at the same point of two blocks: its range in the first, and how much
// larger it always is in the second.
struct TwinValue {
  ValueRange range{};
  std::optional<Count> shift{};

  static TwinValue same(Count both) { return {{both, both}, 0}; }
  // Either may have no value.
  static TwinValue of(std::optional<Count> first, std::optional<Count> second) {
    Count shift = 0;
    if (!first || !second || __builtin_sub_overflow(*second, *first, &shift)) {
      return {};
    }
    return {{*first, *first}, shift};
  }
  static TwinValue any_alike() { return {{}, 0}; }

  bool is_known() const { return range.is_point() && shift; }
  ValueRange second() const { return shift ? range + ValueRange{*shift, *shift} : ValueRange{}; }
  // Of one that may be either of two.
  TwinValue joined(const TwinValue& other) const {
    return {range.joined(other.range), shift == other.shift ? shift : std::nullopt};
  }
};

// Absent if the range holds both zero and other numbers.
std::optional<bool> truth_in(ValueRange range);

TwinValue apply(Index::Operator op, const TwinValue& a, const TwinValue& b);

}  // namespace tilesim
