#pragma once

#include <vector>

#include "sim/ops/gemm/gemm_problem.hpp"
#include "sim/program/matrix_function.hpp"

namespace tilesim {

// Where an output tile starts, and where the shard that it is in ends.
struct TilePlace {
  Index matrix;
  Index row;
  Index column;
  IndexPair limit;

  CopyCall copy(const Chosen<CopySpec>& spec, const Chosen<Barrier>& barrier = {},
                const Index& slot = 0) const {
    return {spec, matrix, {row, column}, slot, barrier, {}, 0, limit};
  }

  // The same tile of one of its matrix's partial sums.
  TilePlace in_split(const Index& split, const Index& splits) const {
    return {matrix * splits + split, row, column, limit};
  }
};

// What all the fused steps take for one element.
ElementCost epilogue_cost(const Workload& workload);

// The fused element-wise steps of a GEMM, applied to its accumulator in place.
class FusedSteps {
 public:
  FusedSteps() = default;
  FusedSteps(const KernelRequest& request, const GemmProblem& problem, const Program& program,
             Launch& launch, BufferId accumulator);

  // `loads` counts the role's loads of the bias and the residual, which only go `with_terms`.
  void apply(RoleBuilder& role, const TilePlace& place, const Variable& loads,
             const Index& with_terms, const Index& slot = 0) const;

 private:
  struct Step {
    VectorId vector;
    bool adds_a_term;
  };

  void load_terms(RoleBuilder& role, const TilePlace& place, const Variable& loads) const;

  std::vector<Step> steps_;
  bool has_slots_ = false;
  CopyId load_bias_;
  CopyId load_residual_;
  BarrierId loaded_;
};

// The way of a finished tile from the accumulator to C, through the GEMM's fused steps.
class TileWriter {
 public:
  TileWriter() = default;
  TileWriter(const KernelRequest& request, const GemmProblem& problem, const Program& program,
             Launch& launch, BufferId accumulator, StoreStyle stores);

  // The rows of each of the slices in which a tile leaves.
  static Count slice_rows(const KernelRequest& request, Extent tile, const StoreStyle& stores);

  // Before the role's first tile.
  void start(RoleBuilder& role) const;
  // Where `adds` holds, the tile is added to C, which then has its bias and its residual already.
  void write(RoleBuilder& role, const TilePlace& place, const Index& adds = 0) const;

 private:
  FusedSteps fused_;
  Count rows_ = 0;
  Count slice_rows_ = 0;
  bool overlays_pipeline_ = false;
  bool is_one_matrix_ = false;
  VectorId prepare_;
  VectorId convert_;
  // The copy that adds comes next.
  CopyId store_;
  BarrierId stored_;
  // How many of each the role has started.
  Variable loads_{"term_loads"};
  Variable stores_{"stores"};
};

}  // namespace tilesim
