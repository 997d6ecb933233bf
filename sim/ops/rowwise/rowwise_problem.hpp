#pragma once

#include <optional>

#include "sim/ops/rowwise/rowwise_keys.hpp"
#include "sim/ops/sharded_work.hpp"

namespace tilesim {

// A row function as the steps that a kernel takes, in this order.
struct RowSteps {
  bool adds_b = false;
  // Takes the whole row, and is followed by a weight for each column.
  std::optional<RowFunction> norm{};
  std::optional<RowFunction> activation{};
  bool multiplies_by_b = false;
  // It multiplies by the SiLU of B instead.
  bool gates = false;

  bool has_b() const { return adds_b || multiplies_by_b; }
};

RowSteps steps_of(RowFunction function);

// The row of A that row `row` of a gather takes: a fixed scatter, since tilesim has no tokens.
template <class Number>
Number gathered_row(const Number& row, Count rows_of_a) {
  // A prime above any number of rows, so that a gather repeats no row before it has taken all.
  constexpr Count kStride = 2654435761;
  return row * (kStride % rows_of_a) % rows_of_a;
}

// The matrices of A: the terms of a sum, or just one.
Count terms_of(const RowwiseKeys& keys);

// The columns that one block must have together: a whole row, a head, or just one.
Count columns_together(const RowwiseKeys& keys);

// The work follows C, or else an operand. Where that would part such columns, it is cut by rows.
ShardedWork rowwise_work_of(const KernelRequest& request, const PeSet& pes);

// The tensors of a row function, whatever kernel computes it. Those that it lacks have no id.
struct RowwiseProblem {
  // A kernel copies `tile` at a time. Throws Refusal if a key is missing or has no use.
  RowwiseProblem(const Workload& workload, Program& program, Extent tile);

  // Weights and tables lie beside the rows that need them.
  void place(const KernelRequest& request, Program& program) const;

  RowFunction function;
  RowSteps steps;
  Count m;
  Count n;
  Count k;
  Count terms;

  TensorId a;
  TensorId b;
  TensorId c;
  // A + B, which a fused norm keeps as the next residual.
  TensorId sum;
  // One row, for every row of A.
  TensorId scale;
  TensorId shift;
  // A few values for each row: a gather's index, rotary's angles, or the weights of a sum.
  TensorId table;
};

}  // namespace tilesim
