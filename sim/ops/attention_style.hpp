#pragma once

#include <vector>

#include "sim/base/parameters.hpp"
#include "sim/ops/workload.hpp"

namespace tilesim {

// How an attention or decoding kernel is built. attention_style.cpp gives each field's meaning.
struct AttentionStyle {
  bool separate_diagonal = false;
  bool longest_first = false;
  bool warps_split_rows = false;
  bool warps_split_keys = false;
  bool heads_fastest = false;
  Count merge_rows = 16;
  bool always_merge = false;
  std::vector<Count> head_dims;
  std::vector<Count> causal_tile_n;
  Delay merge_step;
  double softmax = 4;
  Delay exchange;
};

void declare_attention(Parameters& keys, AttentionStyle& attention);

// The candidate that a library's own table picks for the workload; all of them if it has no table.
std::vector<Tiling> dispatched(const AttentionStyle& attention,
                               const std::vector<Tiling>& candidates, const Workload& workload);

}  // namespace tilesim
