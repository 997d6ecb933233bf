#pragma once

#include "sim/ops/kernel_parts.hpp"

namespace tilesim {

// How a block's warps divide a tile of queries, and what each thread then holds.
struct FlashLayout {
  explicit FlashLayout(const KernelRequest& request);

  // With a producer, each warpgroup is a role of its own, with a band of the tile's rows.
  Count bands = 1;
  // Of one band.
  Count rows = 0;
  Count warps = 0;
  // The rows of K and V that one copy brings.
  Count key_rows = 0;
  // The columns of V and O.
  Count value_dim = 0;
  // What a step loads of K and V.
  Bytes step_bytes;

  MmaMethod mmas = MmaMethod::Async;
  Extent grid;
  // Each warp keeps Q and sums of its own, and takes its own keys.
  bool own_keys = false;
  // Warps that share a row pass its probabilities and statistics through the scratchpad.
  bool shares_rows = false;
  // How many of them have scores of their own. In a narrow tile the others repeat them.
  Count score_columns = 1;
  // Warpgroups that share a row of the output each compute all of its scores instead. With a
  // producer, only one of them does, and passes the probabilities on.
  Count score_copies = 1;
  Extent score_grid;
  bool passes_probabilities = false;

  // For each thread.
  Count thread_rows = 0;
  Count thread_scores = 0;
  Count thread_accumulators = 0;
  // A second set, for one step's PV.
  Count thread_step_sums = 0;
  // The asynchronous MMA instructions of a step.
  Count thread_mmas = 0;
  // Of 16 B, in a step.
  Count thread_copies = 0;
};

}  // namespace tilesim
