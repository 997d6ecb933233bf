#pragma once

#include "sim/model/stage_writer.hpp"

// The half of a layer that mixes tokens. Both go from the normed input to the output projection,
// which the devices have still to sum.
namespace tilesim {

Activations write_attention(StageWriter& writer, const Activations& input, const LayerKind& layer,
                            const LayerFormats& formats);
Activations write_recurrence(StageWriter& writer, const Activations& input,
                             const RecurrentMixer& mixer, const LayerFormats& formats);

}  // namespace tilesim
