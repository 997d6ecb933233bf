#pragma once

#include "sim/base/parameters.hpp"

namespace tilesim {

// What a kernel's compiler keeps in registers.
struct RegisterStyle {
  Count base = 26;
  double per_copy = 0;
  double hot_spills = 0.6;
};

void declare_register_style(Parameters& keys, RegisterStyle& registers);

}  // namespace tilesim
