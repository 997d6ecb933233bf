#pragma once

#include <optional>

#include "sim/ops/rowwise/row_function.hpp"
#include "sim/ops/workload.hpp"

namespace tilesim {

struct RowwiseKeys {
  std::optional<Count> m;
  std::optional<Count> n;
  std::optional<Count> k;
  std::optional<Count> head_dim;
  std::optional<RowFunction> function;

  void declare(Parameters& keys) {
    keys.required("m", m, "Rows of A[m,n]", kDimension);
    keys.required("n", n, "Columns of A", kDimension);
    keys.optional("k", k,
                  "The rows that `gather` chooses from, the values that `top_k` keeps, or the "
                  "terms of `weighted_sum` or `mix`",
                  kDimension);
    keys.optional("head_dim", head_dim, "Width of a head, for `rotary`", kHeadWidth);
    keys.required("function", function, "What is made of each row");
  }
};

struct RowwisePlacement {
  std::optional<Placement> a;
  std::optional<Placement> b;
  std::optional<Placement> c;

  void declare_mapping(Parameters& keys) {
    keys.optional("placement_a", a, "How A is sharded");
    keys.optional("placement_b", b, "The same for a second operand, such as a residual");
    keys.optional("placement_c", c,
                  "The same for the results. Each PE computes its shard or replica");
  }
};

inline const RowwiseKeys& rowwise_keys(const Workload& workload) {
  return workload.own<RowwiseKeys>();
}

}  // namespace tilesim
