#include "sim/model/family_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/model/config_file.hpp"

namespace tilesim {

std::optional<Count> FamilyRules::find(std::string_view rule, Range range,
                                       const LayerFacts& facts) const {
  const std::optional<std::string> text = config_.get<std::string>(rule);
  if (!text) {
    return std::nullopt;
  }
  if (text->starts_with('[')) {
    return config_.need(joined(config_.items(rule), " "), range);
  }
  const Expression formula(*text,
                           fmt::format("{}: {}'s {}", config_.origin(), config_.family(), rule));
  std::vector<Number> values;
  for (const std::string& variable : formula.variables()) {
    values.push_back(value_of(variable, facts));
  }
  const double value = std::floor(formula.evaluate(values).real());
  if (value < range.low || value > range.high) {
    formula.fail(fmt::format("comes to {}, but must be from {} to {}. Correct the keys in it.",
                             value, range.low, range.high));
  }
  return std::llround(value);
}

Number FamilyRules::value_of(const std::string& variable, const LayerFacts& facts) const {
  if (variable == "layer") {
    return facts.layer;
  }
  if (variable == "rotary" || variable == "sliding") {
    return variable == "rotary" ? facts.rotary : facts.sliding;
  }
  const std::string question = variable.substr(0, variable.find('.') + 1);
  const std::string key = variable.substr(question.size());
  if (question == "has.") {
    return config_.has(key);
  }
  if (question == "is.") {
    const std::size_t dot = key.rfind('.');
    return config_.get<std::string>(key.substr(0, dot)) == key.substr(dot + 1);
  }
  if (question == "lists." || question == "lists_from_one.") {
    const Count number = facts.layer + (question == "lists." ? 0 : 1);
    return std::ranges::count(list_at(key), print(number)) > 0;
  }
  if (question == "item.") {
    const std::vector<std::string>& items = list_at(key);
    if (!items.empty() && facts.layer >= std::ssize(items)) {
      config_.fail(key, fmt::format("lists only {}. List every layer.",
                                    counted(std::ssize(items), "layer")));
    }
    return items.empty() ? 0 : number_in(key, items[static_cast<std::size_t>(facts.layer)]);
  }
  const Number value =
      number_in(variable, config_.get<std::string>(variable).value_or(std::string(kNull)));
  config_.note_if_default(variable);
  return value;
}

Number FamilyRules::number_in(const std::string& key, const std::string& text) const {
  if (text == kNull || text == "false" || text == "true") {
    return text == "true";
  }
  double number = 0;
  if (!parse(text, number) || !std::isfinite(number) || number < 0 || number > 0x1p40) {
    config_.fail(key, fmt::format("has '{}', but needs a number from 0 to 2^40.", printable(text)));
  }
  return number == std::floor(number) ? Number(std::llround(number)) : Number(number);
}

const std::vector<std::string>& FamilyRules::list_at(const std::string& key) const {
  const auto known = lists_.find(key);
  return known != lists_.end() ? known->second : lists_[key] = config_.items(key);
}

}  // namespace tilesim
