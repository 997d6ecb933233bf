#include "validation/fit/free_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

constexpr double kUndeclaredFactor = 2;

double rounded(double number) {
  double shorter = number;
  return parse(fmt::format("{:.4g}", number), shorter) ? shorter : number;
}

template <class Value>
std::optional<double> amount_as(std::string_view text, Frequency clock) {
  Value value{};
  if (!parse(text, value)) {
    return std::nullopt;
  }
  if constexpr (std::is_same_v<Value, double>) {
    return value;
  } else if constexpr (std::is_same_v<Value, Delay>) {
    return value.cycles(clock).real();
  } else if constexpr (requires { value.by_cycle; }) {
    return value.per_cycle(clock);
  } else {
    return value.real();
  }
}

// In one unit for each kind of quantity, so that two texts of a kind can be compared.
std::optional<double> amount_of(std::string_view text, Frequency clock) {
  for (const auto& as_kind : {amount_as<double>, amount_as<Delay>, amount_as<Bytes>,
                              amount_as<Bandwidth>, amount_as<FlopRate>, amount_as<OperationRate>,
                              amount_as<Frequency>, amount_as<Power>, amount_as<Energy>}) {
    if (const std::optional<double> amount = as_kind(text, clock)) {
      return amount;
    }
  }
  return std::nullopt;
}

// The number nearest to `wanted`, on the way from the start, that the key takes.
double nearest_allowed(const Parameter& key, const FreeValue& value, double wanted) {
  constexpr int kHalvings = 16;
  double allowed = value.start;
  double trial = wanted;
  for (int halving = 0; halving < kHalvings && allowed != wanted; ++halving) {
    (key.read(value.text(trial)) ? allowed : wanted) = trial;
    trial = (allowed + wanted) / 2;
  }
  return rounded(allowed);
}

FreeValue free_value(const Parameter& key, const Settings& settings, Frequency clock) {
  const auto given = settings.values.find(key.path);
  const std::string text = given == settings.values.end() ? key.write() : given->second.text;
  const auto refuse = [&](std::string_view why) {
    return InputError(
        fmt::format("{}: {} cannot be fitted, {}", settings.origin_of(key.path), key.path, why));
  };
  if (text.empty()) {
    throw refuse("since it has no value to start from. Give it one.");
  }
  const std::optional<Measure> measure = measure_of(text);
  if (!measure || (!key.smooth && key.most_fitted.empty())) {
    throw refuse(
        fmt::format("since it is {}. Name a quantity that varies smoothly.", key.allowed()));
  }
  FreeValue value{key.path, std::string(measure->unit), measure->number};
  value.whole = !key.smooth;
  if (key.most_fitted.empty()) {
    if (value.start == 0) {
      throw refuse("since it is 0 and its key declares no bounds. Give it a value to start from.");
    }
    value.least = nearest_allowed(key, value, value.start / kUndeclaredFactor);
    value.most = nearest_allowed(key, value, value.start * kUndeclaredFactor);
    return value;
  }
  const auto in_own_unit = [&](std::string_view bound) {
    const std::optional<double> amount = amount_of(bound, clock);
    const std::optional<double> unit = amount_of(value.text(1), clock);
    if (!amount || !unit || !key.read(bound)) {
      throw std::logic_error(key.path + " declares a bound that it does not allow");
    }
    return rounded(*amount / *unit);
  };
  value.least = in_own_unit(key.least_fitted);
  value.most = in_own_unit(key.most_fitted);
  return value;
}

}  // namespace

std::string FreeValue::text(double number) const {
  return print(whole ? std::round(number) : rounded(number)) + (unit.empty() ? "" : " " + unit);
}

std::vector<FreeValue> free_values(const Parameters& keys, const Settings& settings,
                                   std::vector<std::string> paths, Frequency clock) {
  for (const std::string& path : paths) {
    keys.check({path, "", "--keys"});
  }
  if (paths.empty()) {
    paths = settings.fitted_paths();
  }
  std::vector<FreeValue> values;
  for (const Parameter& key : keys.all()) {
    if (std::ranges::count(paths, key.path) > 0) {
      values.push_back(free_value(key, settings, clock));
    }
  }
  if (values.empty()) {
    throw InputError(fmt::format(
        "{}: no value has the source `fit`. Name the values to fit with --keys.", settings.origin));
  }
  return values;
}

Settings with_numbers(Settings settings, const std::vector<FreeValue>& values,
                      const std::vector<double>& numbers) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    const FreeValue& value = values[index];
    settings.values[value.path] = {value.text(numbers[index]), settings.origin_of(value.path),
                                   std::string(kFitted)};
  }
  return settings;
}

}  // namespace tilesim
