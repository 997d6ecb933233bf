#pragma once

#include <vector>

#include "sim/ops/lowering.hpp"

namespace tilesim {

// The tensors of a GEMM, whatever kernel computes it.
struct GemmProblem {
  // The granules are those of A, B and C as they are stored.
  GemmProblem(const Workload& workload, Program& program, Extent a_granule, Extent b_granule,
              Extent c_granule);

  // A tile's extent or offset as the tensor stores it.
  template <class Pair>
  static Pair stored(Count row, Count column, bool transposed) {
    return transposed ? Pair{column, row} : Pair{row, column};
  }

  Offset in_a(Count row, Count depth) const { return stored<Offset>(row, depth, transpose_a); }
  Offset in_b(Count depth, Count column) const {
    return stored<Offset>(depth, column, transpose_b);
  }
  Count matrix_of_a(Count matrix) const { return broadcast_a ? 0 : matrix; }
  Count rows_of(Count matrix) const {
    return groups.empty() ? m : groups[static_cast<std::size_t>(matrix)];
  }

  Count batch;
  // The largest group's, in a grouped GEMM.
  Count m;
  Count n;
  Count k;
  std::vector<Count> groups;
  bool transpose_a;
  bool transpose_b;
  bool broadcast_a;
  Dtype compute_dtype;

  TensorId a;
  TensorId b;
  TensorId c;
  TensorId bias;
};

}  // namespace tilesim
