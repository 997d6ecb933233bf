#include "kernels/cases/row.hpp"

#include <charconv>

namespace tilesim::gpu {
namespace {

std::string range_advice(int least, int most) {
  return "Give a whole number from " + std::to_string(least) + " to " + std::to_string(most) + ".";
}

}  // namespace

std::string Row::text(std::string_view key) const {
  return std::string(table_.cell(table_.rows.at(index_), key));
}

std::optional<int> Row::optional_integer(std::string_view key, int least, int most) const {
  const std::string given = text(key);
  if (given.empty()) {
    return std::nullopt;
  }
  // Data-frame libraries write 128.0 in a column that has gaps.
  const char* end = given.data() + given.size() - (given.ends_with(".0") ? 2 : 0);
  int value = 0;
  const auto [stop, error] = std::from_chars(given.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    refuse(key, range_advice(least, most));
  }
  return value;
}

int Row::integer(std::string_view key, int least, int most) const {
  const std::optional<int> value = optional_integer(key, least, most);
  if (!value) {
    refuse(key, range_advice(least, most));
  }
  return *value;
}

bool Row::flag(std::string_view key) const {
  const std::string given = column_key(text(key));
  if (given == "1" || given == "1.0" || given == "true") {
    return true;
  }
  if (!given.empty() && given != "0" && given != "0.0" && given != "false") {
    refuse(key, "Use 0, 1, false or true.");
  }
  return false;
}

void Row::forbid(std::initializer_list<std::string_view> keys, const std::string& why,
                 std::string_view neutral) const {
  for (const std::string_view key : keys) {
    if (!text(key).empty() && text(key) != neutral) {
      refuse(key, why + " Leave it empty.");
    }
  }
}

void Row::refuse(std::string_view key, const std::string& advice) const {
  const std::string given = text(key);
  throw Refusal(std::string(key) + " is " + (given.empty() ? "missing" : "'" + given + "'") + ". " +
                advice);
}

void Row::set(std::string_view key, std::string value) {
  const std::size_t column = table_.ensure_column(key);
  table_.rows.at(index_).cells.at(column) = std::move(value);
}

std::string Row::either(const std::vector<std::string>& names) {
  std::string list;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (index > 0) {
      list += index + 1 == names.size() ? " or " : ", ";
    }
    list += names[index];
  }
  return list;
}

}  // namespace tilesim::gpu
