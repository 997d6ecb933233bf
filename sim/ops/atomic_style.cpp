#include "sim/ops/atomic_style.hpp"

namespace tilesim {

void declare_atomic_style(Parameters& keys, AtomicStyle& atomics) {
  keys.optional("atomics.widest", atomics.widest,
                "The default width of a floating-point add. Other atomics are scalar", {1, 16});
  keys.optional("atomics.through_scratchpad", atomics.through_scratchpad,
                "The tile is copied to shared memory first");
  keys.optional("atomics.awaits_each_value", atomics.awaits_each_value,
                "A loaded or returned value arrives before the next atomic is issued");
  keys.optional("atomics.strided", atomics.strided,
                "A thread holds 16 adjacent bytes, so narrower atomics pass over each line again");
}

}  // namespace tilesim
