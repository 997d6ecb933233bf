#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "sim/ops/rowwise/rowwise_operation.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

using Row = std::vector<double>;

template <class Function>
Row combined(Row a, const Row& b, Function function) {
  std::ranges::transform(a, b, a.begin(), function);
  return a;
}

using Activation = double (*)(double);

Row activated(Row row, Activation activation) {
  std::ranges::transform(row, row.begin(), activation);
  return row;
}

Row normalised(Row row, bool centred) {
  const auto size = static_cast<double>(row.size());
  const double mean = centred ? std::reduce(row.begin(), row.end()) / size : 0;
  const double variance =
      std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0) / size - mean * mean;
  std::ranges::transform(row, row.begin(),
                         [&](double x) { return (x - mean) / std::sqrt(variance + kNormEpsilon); });
  return row;
}

Row rotated(const Row& row, const Row& angles) {
  const std::size_t half = angles.size() / 2;
  Row result;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const double partner = column % angles.size() < half ? -row[column + half] : row[column - half];
    result.push_back(row[column] * angles[column % half] + partner * angles[half + column % half]);
  }
  return result;
}

Row likeliest(Row row, Count kept) {
  std::ranges::transform(row, row.begin(), [](double x) { return std::exp(x); });
  const double total = std::reduce(row.begin(), row.end());
  std::ranges::sort(row, std::greater<>());
  row.resize(static_cast<std::size_t>(kept));
  std::ranges::transform(row, row.begin(), [&](double weight) { return weight / total; });
  return row;
}

class RowReference {
 public:
  RowReference(const RowwiseKeys& keys, const Program& program, const TensorValues& values)
      : keys_(keys), program_(program), values_(values) {}

  Row sum(Count row) const { return combined(of("A", row), of("B", row), std::plus<>()); }

  Row result(Count row, Count matrix) const {
    switch (*keys_.function) {
      case RowFunction::Copy:
        return of("A", row);
      case RowFunction::Gather:
        return of("A", gathered_row(row, *keys_.k));
      case RowFunction::Add:
        return sum(row);
      case RowFunction::RmsNorm:
        return norm(of("A", row), false);
      case RowFunction::LayerNorm:
        return norm(of("A", row), true);
      case RowFunction::AddRmsNorm:
        return norm(sum(row), false);
      case RowFunction::AddLayerNorm:
        return norm(sum(row), true);
      case RowFunction::Rotary:
        return rotated(of("A", row), of("table", row));
      case RowFunction::Relu:
        return activated(of("A", row), [](double x) { return std::max(x, 0.0); });
      case RowFunction::Gelu:
        return activated(of("A", row), exact_gelu);
      case RowFunction::Silu:
        return activated(of("A", row), exact_silu);
      case RowFunction::GatedGelu:
        return gated(row, exact_gelu);
      case RowFunction::GatedSilu:
        return gated(row, exact_silu);
      case RowFunction::TopK:
        return likeliest(of("A", row), *keys_.k);
      case RowFunction::Multiply:
        return gated(row, [](double x) { return x; });
      case RowFunction::GatedRmsNorm:
        return combined(norm(of("A", row), false), activated(of("B", row), exact_silu),
                        std::multiplies<>());
      case RowFunction::Mix:
        return weighted_sum(row, matrix * (*keys_.k + 1), *keys_.k + 1);
      case RowFunction::WeightedSum:
        break;
    }
    return weighted_sum(row, 0, *keys_.k);
  }

 private:
  Row of(std::string_view name, Count row, Count matrix = 0) const {
    const TensorId tensor = program_.tensor_named(name);
    std::vector<float> read(static_cast<std::size_t>(program_.tensors[tensor].extent.columns));
    values_.read_row(tensor, matrix, {row, 0}, std::ssize(read), read.data());
    return {read.begin(), read.end()};
  }

  Row norm(const Row& row, bool centred) const {
    const Row scaled = combined(normalised(row, centred), of("scale", 0), std::multiplies<>());
    return centred ? combined(scaled, of("shift", 0), std::plus<>()) : scaled;
  }

  Row gated(Count row, Activation activation) const {
    return combined(activated(of("A", row), activation), of("B", row), std::multiplies<>());
  }

  // With so many weights of the table, from `first` on. After those of A comes that of B.
  Row weighted_sum(Count row, Count first, Count terms) const {
    Row total(static_cast<std::size_t>(*keys_.n));
    const Row weights = of("table", row);
    for (Count term = 0; term < terms; ++term) {
      const double weight = weights[static_cast<std::size_t>(first + term)];
      total = combined(total, term < *keys_.k ? of("A", row, term) : of("B", row),
                       [&](double so_far, double x) { return so_far + weight * x; });
    }
    return total;
  }

  const RowwiseKeys& keys_;
  const Program& program_;
  const TensorValues& values_;
};

}  // namespace

Tolerance expect_rowwise(const Workload& workload, const Program& program,
                         const TensorValues& values, const Expect& expect) {
  const RowwiseKeys& keys = rowwise_keys(workload);
  const RowReference reference(keys, program, values);
  const auto expect_row = [&](std::string_view name, Count matrix, Count row, const Row& right) {
    const TensorId tensor = program.tensor_named(name);
    Count column = 0;
    for (const double value : right) {
      expect(tensor, matrix, {row, column++}, value);
    }
  };
  const bool keeps_sum =
      keys.function == RowFunction::AddRmsNorm || keys.function == RowFunction::AddLayerNorm;
  for (Count row = 0; row < *keys.m; ++row) {
    for (Count matrix = 0; matrix < program.tensors[program.tensor_named("C")].batch; ++matrix) {
      expect_row("C", matrix, row, reference.result(row, matrix));
    }
    if (keeps_sum) {
      expect_row("sum", 0, row, reference.sum(row));
    }
  }
  return {.terms = keys.k.value_or(*keys.n)};
}

}  // namespace tilesim
