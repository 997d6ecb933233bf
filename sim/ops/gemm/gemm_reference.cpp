#include <algorithm>

#include "sim/numerics/rounding.hpp"
#include "sim/ops/gemm/dequantisation.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"

namespace tilesim {
namespace {

// B is taken this many columns at a time, which bounds memory and suits the host's cache.
constexpr Count kPanel = 64;

double after_step(EpilogueStep step, double x, double bias) {
  switch (step) {
    case EpilogueStep::Bias:
    case EpilogueStep::Residual:
      return x + bias;
    case EpilogueStep::Scale:
    case EpilogueStep::Dequantize:
      return x * kEpilogueScale;
    case EpilogueStep::Relu:
      return std::max(x, 0.0);
    case EpilogueStep::Gelu:
      return exact_gelu(x);
    case EpilogueStep::Silu:
      return exact_silu(x);
    case EpilogueStep::None:
      break;
  }
  return x;
}

}  // namespace

ExactMatrix real_values(const Workload& workload, const Program& program,
                        const TensorValues& values, const std::string& name, Count matrix,
                        Offset origin, Extent extent) {
  const bool is_a = name == "A";
  const GemmKeys& gemm = gemm_keys(workload);
  ExactMatrix window(values, program.tensor_named(name), matrix, origin, extent,
                     is_a ? gemm.transpose_a : gemm.transpose_b);
  const Scales scales = scales_of(workload)[is_a ? 0 : 1];
  if (!scales) {
    return window;
  }
  const TensorId table = program.tensor_named(name + "_scales");
  const TensorId zeros = scales.zero_points ? program.tensor_named(name + "_zeros") : TensorId{};
  for (Count row = 0; row < extent.rows; ++row) {
    for (Count column = 0; column < extent.columns; ++column) {
      const auto [k, across] =
          swapped_if(is_a, std::pair{origin.row + row, origin.column + column});
      const auto entry = [&, group = k / scales.depth, block = across / scales.width](TensorId id) {
        return id ? values.get(id, matrix, group, block) : 0.0F;
      };
      double& value = window.at(row, column);
      value = (value - entry(zeros)) * entry(table);
    }
  }
  return window;
}

double after_epilogue(const std::vector<EpilogueStep>& steps, const Program& program,
                      const TensorValues& values, Count matrix, Offset at, double sum) {
  for (const EpilogueStep step : steps) {
    const bool adds = step == EpilogueStep::Bias || step == EpilogueStep::Residual;
    const Count row = step == EpilogueStep::Bias ? 0 : at.row;
    sum = after_step(
        step, sum,
        adds ? values.get(program.tensor_named(name_of(step)), matrix, row, at.column) : 0);
  }
  return sum;
}

Tolerance expect_gemm(const Workload& workload, const Program& program, const TensorValues& values,
                      const Expect& expect) {
  const auto& gemm = workload.own<GemmKeys>();
  const Count n = *gemm.n;
  const Count k = *gemm.k;
  const TensorId c = program.tensor_named("C");
  for (Count matrix = 0; matrix < gemm.batch_size(); ++matrix) {
    const Count m = gemm.groups.empty() ? *gemm.m : gemm.groups[static_cast<std::size_t>(matrix)];
    const ExactMatrix a =
        real_values(workload, program, values, "A", gemm.broadcast_a ? 0 : matrix, {}, {m, k});
    for (Count first = 0; first < n && m > 0; first += kPanel) {
      const ExactMatrix b = real_values(workload, program, values, "B", matrix, {0, first},
                                        {k, std::min(kPanel, n - first)});
      for (Count row = 0; row < m; ++row) {
        Count column = first;
        for (const double sum : b.weighted_sum(a.row(row), 0, k)) {
          const Offset at{row, column++};
          expect(c, matrix, at, after_epilogue(gemm.epilogue, program, values, matrix, at, sum));
        }
      }
    }
  }
  // An element that is scaled as it is unpacked is rounded to the type of the MMAs.
  double rounding = 0;
  for (const Buffer& buffer : program.launches.front().buffers) {
    const bool rounds = has_scales(workload) && buffer.name.ends_with("_unpacked");
    rounding += rounds ? unit_roundoff(buffer.dtype) : 0;
  }
  return {.terms = k,
          .relative = rounding,
          .exact_in_integers = gemm.epilogue.empty() && !has_scales(workload)};
}

}  // namespace tilesim
