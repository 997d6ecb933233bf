#pragma once

#include <optional>

#include "sim/base/parameters.hpp"

namespace tilesim {

// What a kernel's compiler keeps in registers.
struct RegisterStyle {
  Count base = 26;
  double per_copy = 0;
  double per_sum = 0;
  double loaded_at_once = 0.5;
  double fragments = 0;
  double squeeze = 0;
  std::optional<Count> launch_bound;
  bool producer_yields = true;
  double hot_spills = 0.6;
};

void declare_register_style(Parameters& keys, RegisterStyle& registers);

}  // namespace tilesim
