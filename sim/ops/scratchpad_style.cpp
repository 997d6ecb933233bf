#include "sim/ops/scratchpad_style.hpp"

namespace tilesim {

void declare_scratchpad_style(Parameters& keys, ScratchpadStyle& scratchpad) {
  keys.optional("scratchpad.results", scratchpad.results,
                "The room that threads need to pass a result through the pipeline's space: `any` "
                "will do; a band of rows from each warp; or the `whole` tile");
  keys.optional("scratchpad.results_over_barriers", scratchpad.results_over_barriers,
                "A result that is staged in the pipeline's space takes that of its barriers too");
  keys.optional("scratchpad.padding", scratchpad.padding, "Added to every block's shared memory",
                {0, 0x1p24});
}

}  // namespace tilesim
