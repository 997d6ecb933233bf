#include "sim/explore/magnitudes.hpp"

#include <fmt/core.h>

#include <array>

#include "sim/base/values.hpp"

namespace tilesim {
namespace {

template <class Value>
std::optional<Magnitude> as_quantity(std::string_view text, std::string_view unit) {
  Value value;
  return parse(text, value) ? std::optional(Magnitude{value.real(), unit}) : std::nullopt;
}

template <class Value>
std::optional<Magnitude> as_rate(std::string_view text, std::string_view by_second,
                                 std::string_view by_cycle) {
  Value rate;
  if (!parse(text, rate)) {
    return std::nullopt;
  }
  return Magnitude{rate.amount, rate.by_cycle ? by_cycle : by_second};
}

}  // namespace

double Magnitude::at(Frequency clock) const {
  if (unit == "cycles") {
    return amount / clock.real();
  }
  return unit.ends_with("/cycle") ? amount * clock.real() : amount;
}

std::optional<Magnitude> magnitude_of(std::string_view text) {
  if (const std::optional<double> factor = scale_factor(text)) {
    return Magnitude{*factor, "x"};
  }
  if (double number = 0; parse(text, number)) {
    return Magnitude{number, ""};
  }
  if (Delay delay; parse(text, delay)) {
    return Magnitude{delay.amount, delay.in_cycles ? "cycles" : "s"};
  }
  for (const std::optional<Magnitude>& magnitude :
       {as_quantity<Bytes>(text, "B"), as_quantity<Frequency>(text, "Hz"),
        as_quantity<Power>(text, "W"), as_quantity<Energy>(text, "J"),
        as_quantity<Area>(text, "mm2"), as_rate<Bandwidth>(text, "B/s", "B/cycle"),
        as_rate<FlopRate>(text, "FLOP/s", "FLOP/cycle"),
        as_rate<OperationRate>(text, "op/s", "op/cycle")}) {
    if (magnitude) {
      return magnitude;
    }
  }
  return std::nullopt;
}

std::string with_prefix(double amount, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  constexpr double kRoundsToThousand = 999.5;
  std::size_t power = 0;
  for (; amount >= kRoundsToThousand && power + 1 < kPrefixes.size(); ++power) {
    amount /= 1000;
  }
  return fmt::format("{:.3g} {}{}", amount, kPrefixes[power], unit);
}

}  // namespace tilesim
