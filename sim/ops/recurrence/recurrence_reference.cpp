#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/numerics/rounding.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"

namespace tilesim {
namespace {

// A result passes through about so many rounded factors.
constexpr double kRoundedFactors = 4;

// One head, taken token by token.
class ExactHead {
 public:
  ExactHead(const Recurrence& shape, const Program& program, const TensorValues& values, Count head)
      : shape_(shape),
        program_(program),
        values_(values),
        head_(head),
        state_(values, program.tensor_named("S"), head, {}, {shape.key_dim, shape.value_dim}) {
    // The program has overwritten the state.
    std::vector<float> first(static_cast<std::size_t>(shape.value_dim));
    for (Count row = 0; row < shape.key_dim; ++row) {
      if (shape.resumes) {
        values.read_first_row(program.tensor_named("S"), head, {row, 0}, shape.value_dim,
                              first.data());
      }
      std::ranges::copy(first, &state_.at(row, 0));
    }
  }

  double state(Count row, Count column) const { return state_.row(row)[column]; }

  std::vector<double> take(Count token) {
    const std::vector<double> query = key_row("Q", token);
    const std::vector<double> key = key_row("K", token);
    for (Count row = 0; row < shape_.key_dim; ++row) {
      const double kept = std::exp2(-kDecayRate * step(token, row));
      for (Count column = 0; column < shape_.value_dim; ++column) {
        state_.at(row, column) *= kept;
      }
    }
    const std::vector<double> held = state_.weighted_sum(key.data(), 0, shape_.key_dim);
    for (Count column = 0; column < shape_.value_dim; ++column) {
      double added = input("V", token, column) * (shape_.is_mamba ? step(token, 0) : 1);
      if (shape_.delta) {
        added = (added - held[static_cast<std::size_t>(column)]) /
                (1 + std::exp(-input("B", 0, token)));
      }
      for (Count row = 0; row < shape_.key_dim; ++row) {
        state_.at(row, column) += key[static_cast<std::size_t>(row)] * added;
      }
    }
    std::vector<double> output = state_.weighted_sum(query.data(), 0, shape_.key_dim);
    Count column = 0;
    for (double& value : output) {
      value = shape_.is_mamba ? value + input("V", token, column++)
                              : value / std::sqrt(real(shape_.key_dim));
    }
    return output;
  }

 private:
  double input(const char* name, Count row, Count column) const {
    return values_.get(program_.tensor_named(name), head_, row, column);
  }

  std::vector<double> key_row(const char* name, Count token) const {
    const ExactMatrix exact(values_, program_.tensor_named(name), head_ / shape_.group(),
                            {token, 0}, {1, shape_.key_dim});
    std::vector<double> row(exact.row(0), exact.row(1));
    const double square = std::inner_product(row.begin(), row.end(), row.begin(), kLengthEpsilon);
    for (double& value : row) {
      value /= shape_.delta ? std::sqrt(square) : 1;
    }
    return row;
  }

  double step(Count token, Count channel) const {
    if (shape_.decay == Decay::None) {
      return 0;
    }
    return std::log1p(std::exp(shape_.decay == Decay::Channel
                                   ? input("G", token, channel)
                                   : input("G", 0, shape_.decay == Decay::Token ? token : 0)));
  }

  const Recurrence& shape_;
  const Program& program_;
  const TensorValues& values_;
  Count head_;
  ExactMatrix state_;
};

}  // namespace

Tolerance expect_recurrence(const Workload& workload, const Program& program,
                            const TensorValues& values, const Expect& expect) {
  const Recurrence shape(workload);
  const TensorId o = program.tensor_named("O");
  const TensorId state = program.tensor_named("S");
  for (Count head = 0; head < shape.heads; ++head) {
    ExactHead exact(shape, program, values, head);
    for (Count token = 0; token < shape.tokens; ++token) {
      Count column = 0;
      for (const double value : exact.take(token)) {
        expect(o, head, {token, column++}, value);
      }
    }
    for (Count index = 0; index < shape.key_dim * shape.value_dim; ++index) {
      const Offset at{index / shape.value_dim, index % shape.value_dim};
      expect(state, head, at, exact.state(at.row, at.column));
    }
  }
  return {.terms = shape.tokens + shape.key_dim,
          .relative = kRoundedFactors * unit_roundoff(shape.widest_ranged()) +
                      unit_roundoff(program.tensors[state].dtype),
          .exact_in_integers = false};
}

}  // namespace tilesim
