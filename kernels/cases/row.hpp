#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/runtime/error.hpp"
#include "sim/table/table.hpp"

namespace tilesim::gpu {

template <class Value>
using Choices = std::initializer_list<std::pair<std::string_view, Value>>;

// Typed access to one row of a table. A bad cell throws Refusal, naming the key and what it takes.
class Row {
 public:
  Row(Table& table, std::size_t index) : table_(table), index_(index) {}

  // Empty for an absent key.
  std::string text(std::string_view key) const;

  std::optional<int> optional_integer(std::string_view key, int least, int most) const;
  int integer(std::string_view key, int least, int most) const;
  // False when absent.
  bool flag(std::string_view key) const;

  template <class Value>
  Value choice(std::string_view key, Choices<Value> choices, Value absent) const {
    const std::string given = text(key);
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      if (name == given) {
        return value;
      }
      names.emplace_back(name);
    }
    if (!given.empty()) {
      refuse(key, "Use " + either(names) + ".");
    }
    return absent;
  }

  // Refuses a row that gives any of `keys` a value other than `neutral`.
  void forbid(std::initializer_list<std::string_view> keys, const std::string& why,
              std::string_view neutral = {}) const;
  [[noreturn]] void refuse(std::string_view key, const std::string& advice) const;

  // Adds the column if need be.
  void set(std::string_view key, std::string value);
  void set(std::string_view key, int value) { set(key, std::to_string(value)); }

  // "a, b or c".
  static std::string either(const std::vector<std::string>& names);

 private:
  Table& table_;
  std::size_t index_;
};

}  // namespace tilesim::gpu
