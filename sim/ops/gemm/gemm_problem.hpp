#pragma once

#include <vector>

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/sharded_work.hpp"

namespace tilesim {

// A step's tiles, as they are stored.
Extent a_tile(const KernelRequest& request);
Extent b_tile(const KernelRequest& request);

// The groups that run the blocks of their own shards of C: the smallest for which that costs hardly
// more waves of tiles.
Level level_of_blocks(const Workload& workload, const Tiling& tiling, const PeSet& pes,
                      const Tensor& c);

// The tensors of a GEMM, whatever kernel computes it.
struct GemmProblem {
  // The granules are those of A, B and C as they are stored.
  GemmProblem(const Workload& workload, Program& program, Extent a_granule, Extent b_granule,
              Extent c_granule);

  IndexPair at_a(const Index& row, const Index& depth) const {
    return swapped_if(transpose_a, IndexPair{row, depth});
  }
  IndexPair at_b(const Index& depth, const Index& column) const {
    return swapped_if(transpose_b, IndexPair{depth, column});
  }

  // Says where A, B and C lie for a kernel of blocks, and shares out `work`. Throws Refusal if C is
  // replicated.
  void place_for_blocks(const KernelRequest& request, Program& program);
  // Gives each tensor all three levels of its placement.
  void place(const Tiling& tiling, Program& program) const;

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
  Dtype sum_dtype;
  ShardedWork work;

  // Where the groups lie one under another in an A and a C of one matrix: the first row of each.
  std::vector<Count> first_rows;
  // For an A that does not lie in memory as a matrix: writes a gathered copy in place of this one,
  // whose rows and columns are those of the matrix.
  std::function<void(RoleBuilder&, const CopyCall&)> gather_a;
  // What a thread can then move at once.
  Bytes gather_access;

  TensorId a;
  TensorId b;
  TensorId c;
  TensorId bias;
  TensorId residual;
  // A row for each group along k, and a column for each row of A or each block of B's columns.
  TensorId a_scales;
  TensorId b_scales;
  TensorId b_zeros;
};

}  // namespace tilesim
