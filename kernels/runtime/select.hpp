#pragma once

#include <cstddef>
#include <stdexcept>

namespace tilesim::gpu {

// Turns a run-time value into a template argument: returns `make.operator()<entry>()` for the entry
// of `List` that equals `wanted`, and so compiles `make` for every entry.
template <const auto& List, std::size_t Index = 0, class Value, class Make>
auto select_compiled(const Value& wanted, const Make& make) {
  if constexpr (Index + 1 < List.size()) {
    if (wanted != List[Index]) {
      return select_compiled<List, Index + 1>(wanted, make);
    }
  }
  if (wanted != List[Index]) {
    throw std::logic_error("a tiling that was not compiled got past the case reader.");
  }
  return make.template operator()<List[Index]>();
}

}  // namespace tilesim::gpu
