#pragma once

#include <string>

#include "sim/model/stage_writer.hpp"

// The steps of a residual of several streams, which lie side by side in one activation.
namespace tilesim {

// What a half of a layer has made of the streams.
struct Mixture {
  Activations streams;
  Activations weights;
  Activations sum;
};

Activations start_streams(StageWriter& writer, const Streams& form, const Activations& embedding);
// `reader` is a half of a layer, or "final".
Mixture read_streams(StageWriter& writer, const Streams& form, const std::string& reader,
                     const Activations& streams);
Activations update_streams(StageWriter& writer, const Streams& form, const Mixture& before,
                           const Activations& result);

}  // namespace tilesim
