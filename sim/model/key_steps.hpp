#pragma once

#include <string>

#include "sim/model/stage_writer.hpp"

// The steps that keep keys for later tokens, and choose among them.
namespace tilesim {

// Turns `columns` of each of `heads`, in place.
void write_rotary(StageWriter& writer, const std::string& name, const Activations& turned,
                  Count rows, Count heads, Count columns);

// Appends the new tokens' keys, and any values beside them, to the layer's KV cache.
void write_kv_cache(StageWriter& writer, const LayerKind& layer, const Activations& fresh,
                    Count heads, Count width);

// For a layer with compression: makes and caches a key for each run of tokens.
Activations write_pooled_keys(StageWriter& writer, const LayerKind& layer,
                              const Activations& input);

// Prefill reads the `fresh` keys, as `tensors`. Decoding, and a layer that has none, reads the
// cache.
std::vector<StepOperand> reads_of(const StageWriter& writer, const Activations& queries,
                                  const char* tensors, const Activations& fresh);

// Whether the context has more keys than the layer's indexer, or an earlier layer's, may choose.
bool leaves_keys_out(const StageWriter& writer, const LayerKind& layer);

// `narrow_queries` are those of attention, at their low rank.
void write_indexer(StageWriter& writer, const LayerKind& layer, const Indexer& indexer,
                   const LayerFormats& formats, const Activations& input,
                   const Activations& narrow_queries);

}  // namespace tilesim
