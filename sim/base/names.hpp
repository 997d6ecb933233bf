#pragma once

#include <cstddef>
#include <string_view>

namespace tilesim {

// An enum that users can write has, beside it, a function `names_of(Enum)` that returns the array
// of its spellings in the order of its values.
template <class Enum>
concept NamedEnum = requires(Enum value) {
  names_of(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

}  // namespace tilesim
