#pragma once

#include <array>

namespace tilesim {

// What `op: rowwise` makes of each row of A[m,n].
enum class RowFunction {
  Copy,
  Gather,
  Add,
  RmsNorm,
  LayerNorm,
  AddRmsNorm,
  AddLayerNorm,
  Rotary,
  Relu,
  Gelu,
  Silu,
  GatedGelu,
  GatedSilu,
  TopK,
  WeightedSum,
  Multiply,
  GatedRmsNorm,
  Mix
};
constexpr auto names_of(RowFunction) {
  return std::array{"copy",         "gather",         "add",        "rms_norm", "layer_norm",
                    "add_rms_norm", "add_layer_norm", "rotary",     "relu",     "gelu",
                    "silu",         "gated_gelu",     "gated_silu", "top_k",    "weighted_sum",
                    "multiply",     "gated_rms_norm", "mix"};
}

// What a norm adds to the mean square. Only --verify can tell.
inline constexpr double kNormEpsilon = 1e-5;

}  // namespace tilesim
