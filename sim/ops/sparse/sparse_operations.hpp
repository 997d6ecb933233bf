#pragma once

#include "sim/ops/operation.hpp"
#include "sim/ops/sparse/sparse_keys.hpp"

namespace tilesim {

Operation indexer_operation();
Operation sparse_attention_operation();

// Throws Refusal if the keys do not go together.
inline void check_sparse_keys(const SparseKeys& keys) {
  if (keys.seq_q > keys.seq_kv) {
    refuse_key("seq_q", "must be at most seq_kv: the queries are the last tokens.");
  }
}

}  // namespace tilesim
