#pragma once

#include <array>

#include "sim/base/parameters.hpp"

namespace tilesim {

enum class ResultRoom { Any, Bands, Whole };
constexpr auto names_of(ResultRoom) {
  return std::array{"any", "bands", "whole"};
}

// What a kernel's compiler sets aside in shared memory, besides its buffers.
struct ScratchpadStyle {
  ResultRoom results = ResultRoom::Any;
  bool results_over_barriers = false;
  Bytes padding;
};

void declare_scratchpad_style(Parameters& keys, ScratchpadStyle& scratchpad);

}  // namespace tilesim
