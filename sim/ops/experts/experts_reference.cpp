#include <algorithm>

#include "sim/numerics/rounding.hpp"
#include "sim/ops/experts/experts_operation.hpp"
#include "sim/ops/gemm/dequantisation.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

using TokenRow = std::vector<double>;

// One matrix of one expert. It rounds where the kernels must, since that is much of the result in
// narrow types.
class ExpertMatrix {
 public:
  ExpertMatrix(const Workload& gemm, const Program& program, const TensorValues& values,
               const std::string& name, Count expert)
      : gemm_(gemm),
        program_(program),
        values_(values),
        name_(name),
        expert_(expert),
        weights_(real_values(gemm, program, values, name, expert, {},
                             {*gemm_keys(gemm).k, *gemm_keys(gemm).n})) {}

  TokenRow times(TokenRow input, Count slot) const {
    const Count group = scales_of(gemm_).front().depth;
    const TensorId scales = group > 0 ? program_.tensor_named(name_ + "_input_scales") : TensorId{};
    Count column = 0;
    for (double& x : input) {
      const double scale = scales ? values_.get(scales, 0, column++ / group, slot) : 1;
      x = held(x / scale, element_of(gemm_.dtype)) * scale;
    }
    TokenRow output = weights_.weighted_sum(input.data(), 0, std::ssize(input));
    column = 0;
    for (double& y : output) {
      for (const EpilogueStep step : gemm_keys(gemm_).epilogue) {
        y = step == EpilogueStep::Bias
                ? y + values_.get(program_.tensor_named(name_ + "_bias"), expert_, 0, column)
                : y * kEpilogueScale;
      }
      y = held(y, gemm_.dtype_of_output());
      ++column;
    }
    return output;
  }

 private:
  double held(double value, Dtype dtype) const {
    return values_.held_as(static_cast<float>(value), dtype);
  }

  const Workload& gemm_;
  const Program& program_;
  const TensorValues& values_;
  std::string name_;
  Count expert_;
  ExactMatrix weights_;
};

TokenRow after_activation(const Workload& workload, const TensorValues& values, TokenRow wide) {
  const RowSteps steps = steps_of(experts_keys(workload).function);
  const auto width = static_cast<std::size_t>(*experts_keys(workload).gemm.n);
  const double gain = activation_gain(workload);
  for (std::size_t column = 0; column < width; ++column) {
    const double x = wide[column] * gain;
    const double y = steps.activation == RowFunction::Relu   ? std::max(x, 0.0)
                     : steps.activation == RowFunction::Gelu ? exact_gelu(x)
                                                             : exact_silu(x);
    const double gated = steps.multiplies_by_b ? y * wide[width + column] * gain : y;
    wide[column] = values.held_as(static_cast<float>(gated), workload.dtype_of_output());
  }
  wide.resize(width);
  return wide;
}

}  // namespace

Tolerance expect_experts(const Workload& workload, const Program& program,
                         const TensorValues& values, const Expect& expect) {
  const GemmKeys& layer = experts_keys(workload).gemm;
  const Extent tokens{*layer.m, *layer.k};
  const ExactMatrix x(values, program.tensor_named("X"), 0, {}, tokens);
  const TensorId weights = program.tensor_named("weights");
  const Workload up_gemm = up_projection(workload);
  const Workload down_gemm = down_projection(workload);
  std::vector<double> sums(static_cast<std::size_t>(tokens.area()));
  Count slot = 0;
  for (Count expert = 0; expert < std::ssize(layer.groups); ++expert) {
    const Count end = slot + layer.groups[static_cast<std::size_t>(expert)];
    if (slot == end) {
      continue;
    }
    const ExpertMatrix up(up_gemm, program, values, "up", expert);
    const ExpertMatrix down(down_gemm, program, values, "down", expert);
    for (; slot < end; ++slot) {
      const Count token = slot % tokens.rows;
      const TokenRow wide = up.times({x.row(token), x.row(token) + tokens.columns}, slot);
      const double weight = values.get(weights, 0, token, slot / tokens.rows);
      auto sum = sums.begin() + token * tokens.columns;
      for (const double y : down.times(after_activation(workload, values, wide), slot)) {
        *sum++ += weight * y;
      }
    }
  }
  const TensorId y = program.tensor_named("Y");
  for (Count index = 0; index < tokens.area(); ++index) {
    expect(y, 0, {index / tokens.columns, index % tokens.columns},
           sums[static_cast<std::size_t>(index)]);
  }
  // A sum in f32 may round the other way, and so may what is made of it.
  return {.terms = std::max(*layer.k, *layer.n),
          .roundings = 4,
          .relative = unit_roundoff(element_of(workload.dtype)) / 2,
          .exact_in_integers = false};
}

}  // namespace tilesim
