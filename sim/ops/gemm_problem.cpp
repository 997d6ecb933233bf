#include "sim/ops/gemm_problem.hpp"

#include <algorithm>
#include <numeric>

#include "sim/base/errors.hpp"

namespace tilesim {

GemmProblem::GemmProblem(const Workload& workload, Program& program, Extent a_granule,
                         Extent b_granule, Extent c_granule)
    : batch(workload.batch_size()),
      m(workload.groups.empty() ? *workload.m : std::ranges::max(workload.groups)),
      n(*workload.n),
      k(*workload.k),
      groups(workload.groups),
      transpose_a(workload.transpose_a),
      transpose_b(workload.transpose_b),
      broadcast_a(workload.broadcast_a),
      compute_dtype(common_dtype(workload.dtype, workload.dtype_of_b())) {
  Tensor left{"A",
              workload.dtype,
              broadcast_a ? 1 : batch,
              stored<Extent>(m, k, transpose_a),
              Contents::Input,
              a_granule};
  Tensor result{"C", workload.dtype_of_output(), batch, {m, n}, Contents::Undefined, c_granule};
  for (const Count rows : groups) {
    left.ragged.push_back(stored<Extent>(rows, k, transpose_a));
    result.ragged.push_back({rows, n});
  }
  a = program.tensors.add(std::move(left));
  b = program.tensors.add({"B", workload.dtype_of_b(), batch, stored<Extent>(k, n, transpose_b),
                           Contents::Input, b_granule});
  c = program.tensors.add(std::move(result));
  if (std::ranges::count(workload.epilogue, EpilogueStep::Bias) > 0) {
    bias = program.tensors.add({"bias",
                                workload.dtype_of_output(),
                                batch,
                                {1, n},
                                Contents::Input,
                                {1, c_granule.columns}});
  }
  const Count rows = groups.empty() ? batch * m : std::reduce(groups.begin(), groups.end());
  program.useful_flops = checked_product({2, rows, n, k}, "the number of FLOPs");
  program.compute_dtype = compute_dtype;
}

}  // namespace tilesim
