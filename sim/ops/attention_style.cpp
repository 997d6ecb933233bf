#include "sim/ops/attention_style.hpp"

#include <algorithm>

namespace tilesim {

void declare_attention(Parameters& keys, AttentionStyle& attention) {
  keys.optional("attention.separate_diagonal", attention.separate_diagonal,
                "Masked steps run in a second loop, which fills and drains on its own");
  keys.optional("attention.longest_first", attention.longest_first,
                "Each head's last query tiles, which have the most causal work, start first");
  keys.optional("attention.warps_split_rows", attention.warps_split_rows,
                "With warp-level products and `tile_m` below `head_dim`, all warps share each row");
  keys.optional(
      "attention.warps_split_keys", attention.warps_split_keys,
      "With warp-level products, each warp keeps Q and its own sums, and takes its own keys");
  keys.optional("attention.heads_fastest", attention.heads_fastest,
                "Blocks go through the heads that share a KV head before the next query tile");
  keys.optional("attention.merge_rows", attention.merge_rows,
                "Partitions that the merge fetches at once", {1, 1024});
  keys.optional("attention.always_merge", attention.always_merge,
                "Decoding launches the merge even for one partition");
  keys.optional("attention.head_dims", attention.head_dims,
                "A library's table: the first candidate is the only one up to the first `head_dim` "
                "here, and so on. Past the last, all compete",
                {1, 4096});
  keys.optional("attention.causal_tile_n", attention.causal_tile_n,
                "What replaces the `tile_n` of each of those candidates under a causal mask",
                {1, 4096});
  keys.optional("costs.merge_step", attention.merge_step,
                "The reductions of a step of decoding's merge");
  keys.optional("costs.softmax", attention.softmax, "Vector operations a score, besides its exp2",
                {0, 100});
  keys.optional("costs.exchange", attention.exchange,
                "Shared-memory time for each row of each warp, when warps split a softmax row");
}

std::vector<Tiling> dispatched(const AttentionStyle& attention,
                               const std::vector<Tiling>& candidates, const Workload& workload) {
  const std::size_t entries = std::min(attention.head_dims.size(), candidates.size());
  for (std::size_t entry = 0; entry < entries && workload.head_dim; ++entry) {
    if (*workload.head_dim <= attention.head_dims[entry]) {
      Tiling tiling = candidates[entry];
      if (workload.causal && entry < attention.causal_tile_n.size()) {
        tiling.tile_n = attention.causal_tile_n[entry];
      }
      return {tiling};
    }
  }
  return candidates;
}

}  // namespace tilesim
