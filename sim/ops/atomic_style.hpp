#pragma once

#include "sim/base/parameters.hpp"

namespace tilesim {

// How an atomic reduction is built.
struct AtomicStyle {
  Bytes widest{16};
  bool through_scratchpad = false;
  bool strided = false;
  bool awaits_each_value = false;
};

void declare_atomic_style(Parameters& keys, AtomicStyle& atomics);

}  // namespace tilesim
