#pragma once

#include <algorithm>
#include <optional>

#include "sim/ops/workload.hpp"

namespace tilesim {

// What the indexer and the attention after it have in common. The queries are a sequence's last
// tokens, and see no later one.
struct SparseKeys {
  Count batch = 1;
  std::optional<Count> q_heads;
  std::optional<Count> seq_q;
  std::optional<Count> seq_kv;
  std::optional<Count> head_dim;
  std::optional<Count> top_k;
  Count compression = 1;
  Count block_size = 1;

  void declare(Parameters& keys) {
    keys.optional("batch", batch, "Sequences", kBatchSize);
    keys.required("q_heads", q_heads, "Query heads", {1, 4096});
    keys.required("seq_q", seq_q, "New tokens of each; 1 is decoding", kDimension);
    keys.required("seq_kv", seq_kv, "All its tokens, with the cached prefix", kDimension);
    keys.required("head_dim", head_dim, "Width of a head", kHeadWidth);
    keys.optional("top_k", top_k,
                  "The keys, or blocks of them, that a query chooses. Absent in attention: all",
                  {1, 0x1p20});
    keys.optional("compression", compression, "Tokens for each key in the cache", {1, 65536});
    keys.optional("block_size", block_size, "Adjacent keys that are chosen together", {1, 1024});
  }

  // Those that the last query sees. With none yet, the cache still has a row.
  Count cached_keys() const { return std::max<Count>(*seq_kv / compression, 1); }
  // The tokens up to a query, its own included.
  template <class Number>
  Number tokens_to(const Number& query) const {
    return query + (*seq_kv - *seq_q + 1);
  }
  // Over a sequence's queries, the sum of min(`most`, its tokens / `each`).
  Count pairs(Count each, Count most) const {
    const auto up_to = [&](Count tokens) {
      const Count rising = tokens / each < most ? tokens : most * each;
      const Count keys = rising / each;
      return each * (keys * (keys - 1) / 2) + keys * (rising % each + 1) + (tokens - rising) * keys;
    };
    return up_to(*seq_kv) - up_to(*seq_kv - *seq_q);
  }
};

struct IndexerKeys {
  Count groups = 1;

  void declare(Parameters& keys) {
    keys.optional("groups", groups, "Groups of heads, each of which chooses its own keys",
                  {1, 4096});
  }
};

struct IndexerTiling {
  std::optional<Count> partition;

  void declare(Parameters& keys) {
    keys.optional("partition", partition,
                  "Keys that a block scores. Absent: as many as fill the PEs", kDimension);
  }
};

struct IndexerStyle {
  Count passes = 2;
  double counting = 8;
  double listing = 8;
  Count reductions = 0;

  void declare(Parameters& keys) {
    keys.optional("select.passes", passes,
                  "Passes over a query's scores that count them into bins, to find the threshold",
                  {1, 32});
    keys.optional("select.counting", counting, "Vector operations on a score in each of them",
                  {1, 1000})
        .fit_within("1", "1000");
    keys.optional("select.listing", listing,
                  "The same in the last pass, which lists the scores that reach it", {1, 1000})
        .fit_within("1", "1000");
    keys.optional("select.reductions", reductions,
                  "How often the warps combine their counts for each tile of a pass", {0, 16});
  }
};

struct SparseAttentionKeys {
  std::optional<Count> kv_heads;
  std::optional<Count> v_head_dim;
  bool latent = false;
  std::optional<Count> window;

  void declare(Parameters& keys) {
    keys.optional("kv_heads", kv_heads,
                  "Key and value heads, each with its own choice. Absent: 1 if `latent`, or else "
                  "`q_heads`",
                  {1, 4096});
    keys.optional("v_head_dim", v_head_dim, "Width of a head of V. Absent: `head_dim`", kHeadWidth);
    keys.optional("latent", latent, "V is the first `v_head_dim` columns of K");
    keys.optional("window", window,
                  "A query also sees so many tokens back, uncompressed, its own included",
                  kDimension);
  }
};

inline const SparseKeys& sparse_keys(const Workload& workload) {
  return workload.own<SparseKeys>();
}

}  // namespace tilesim
