#pragma once

#include "sim/ops/attention/flash_grid.hpp"
#include "sim/ops/candidates.hpp"

// Attention with too few query tiles to fill the machine: each tile's keys are split among several
// blocks, and a second launch merges their results.
namespace tilesim {

// The tiling of an entry of a library's table, or the split one that the library prefers to it.
Tiling split_if_few_blocks(const TilingRequest& request, std::size_t entry, Tiling whole);

// The partition that FlashAttention-3 gives to a decoding kernel's tiles.
Count balanced_partition(const TilingRequest& request, const Tiling& tiling);

// Cuts each task of `whole` by the tiling's `partition`. Throws Refusal if that cannot be done.
void add_split_launches(const KernelRequest& request, const AttentionProblem& problem,
                        Program& program, const FlashGrid& whole);

}  // namespace tilesim
