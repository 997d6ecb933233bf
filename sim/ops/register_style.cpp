#include "sim/ops/register_style.hpp"

namespace tilesim {

void declare_register_style(Parameters& keys, RegisterStyle& registers) {
  keys.optional("registers.base", registers.base,
                "Registers a thread needs besides its tiles, for the estimate", {0, 255});
  keys.optional("registers.per_copy", registers.per_copy,
                "And for the addresses of each of its copies in a step", {0, 16});
  keys.optional(
      "registers.hot_spills", registers.hot_spills,
      "The part of the spilled words, past the first 20, that make a round trip each step", {0, 1});
}

}  // namespace tilesim
