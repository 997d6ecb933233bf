#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "sim/ops/workload.hpp"

namespace tilesim {

struct AttentionKeys {
  std::optional<Count> batch;
  std::optional<Count> q_heads;
  std::optional<Count> kv_heads;
  std::vector<Count> seq_q;
  std::vector<Count> seq_kv;
  std::optional<Count> head_dim;
  std::optional<Count> v_head_dim;
  bool latent = false;
  bool causal = false;
  std::optional<Count> window;
  std::optional<Count> page_size;
  std::optional<double> soft_cap;
  bool append = false;

  void declare(Parameters& keys) {
    keys.optional("batch", batch, "Sequences. Absent: one for each length listed", kBatchSize);
    keys.required("q_heads", q_heads, "Query heads", {1, 4096});
    keys.optional("kv_heads", kv_heads, "Key and value heads. Absent: `q_heads`", {1, 4096});
    keys.required("seq_q", seq_q, "New tokens of each sequence; 1 is decoding", kDimension);
    keys.required("seq_kv", seq_kv, "All its tokens, with the cached prefix", kDimension);
    keys.required("head_dim", head_dim, "Width of a head", kHeadWidth);
    keys.optional("v_head_dim", v_head_dim, "Width of a head of V. Absent: `head_dim`", kHeadWidth);
    keys.optional("latent", latent, "V is the first `v_head_dim` columns of K");
    keys.optional("causal", causal, "A query sees no later token");
    keys.optional("window", window, "A query sees this many tokens back, its own included",
                  kDimension);
    keys.optional("page_size", page_size, "Tokens a page of K and V. Absent: contiguous",
                  kDimension);
    keys.optional("soft_cap", soft_cap,
                  "A scaled score x becomes `soft_cap` * tanh(x / `soft_cap`), as in Gemma 2",
                  {1e-3, 1e6});
    keys.optional("append", append,
                  "A launch before it copies the new tokens' K and V, in the output's type, into "
                  "the cache");
  }

  Count batch_size() const {
    return batch.value_or(std::max({std::ssize(seq_q), std::ssize(seq_kv), Count{1}}));
  }
  Count value_dim() const { return v_head_dim.value_or(*head_dim); }
  // The most rows of Q that share a KV head.
  Count packed_rows() const {
    return *q_heads / kv_heads.value_or(*q_heads) * std::ranges::max(seq_q);
  }
  // Every sequence has one new token.
  bool is_decoding() const { return std::ranges::count(seq_q, 1) == std::ssize(seq_q); }
};

struct AttentionTiling {
  std::optional<Count> partition;
  std::optional<bool> pre_load_v;

  void declare(Parameters& keys) {
    keys.optional(
        "partition", partition,
        "Tokens of K and V a block, in decoding or where a prefill kernel splits its keys",
        kDimension);
    keys.optional("pre_load_v", pre_load_v, "With one stage, V is loaded with K");
  }
};

// A matrix of each tensor is one head of one sequence, and its rows are tokens.
struct AttentionPlacement {
  std::optional<Placement> q;
  std::optional<Placement> kv;
  std::optional<Placement> o;

  void declare_mapping(Parameters& keys) {
    keys.optional("placement_q", q,
                  "How Q is sharded: `batch_wise` by sequences and heads, `row_wise` by tokens");
    keys.optional("placement_kv", kv, "The same for K and V. Decoding runs beside them");
    keys.optional("placement_o", o, "The same for the output. Prefill runs beside it");
  }
};

inline const AttentionKeys& attention_keys(const Workload& workload) {
  return workload.own<AttentionKeys>();
}
inline const AttentionTiling& attention_tiling(const Tiling& tiling) {
  return tiling.own<AttentionTiling>();
}

}  // namespace tilesim
