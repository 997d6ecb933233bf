#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/numerics/rounding.hpp"
#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_operation.hpp"

namespace tilesim {

std::vector<double> attend(const double* query, const ExactMatrix& keys, const ExactMatrix& values,
                           const AttentionKeys& shape, Count first, Count last) {
  std::vector<double> weights;
  for (Count key = first; key < last; ++key) {
    const double score = std::transform_reduce(query, query + *shape.head_dim, keys.row(key), 0.0) /
                         std::sqrt(real(*shape.head_dim));
    weights.push_back(shape.soft_cap ? *shape.soft_cap * std::tanh(score / *shape.soft_cap)
                                     : score);
  }
  const double top = std::ranges::max(weights);
  std::ranges::transform(weights, weights.begin(),
                         [&](double score) { return std::exp(score - top); });
  const double total = std::reduce(weights.begin(), weights.end());
  std::ranges::transform(weights, weights.begin(), [&](double weight) { return weight / total; });
  return values.weighted_sum(weights.data(), first, last);
}

Tolerance attention_tolerance(const AttentionKeys& shape, const Program& program) {
  // Probabilities are rounded to the operands' type, or to f16.
  const Dtype weights = program.compute_dtype == Dtype::Bf16 ? Dtype::Bf16 : Dtype::F16;
  return {.terms = std::ranges::max(shape.seq_kv),
          .relative = 2 * unit_roundoff(weights),
          .exact_in_integers = false};
}

Tolerance expect_attention(const Workload& workload, const Program& program,
                           const TensorValues& values, const Expect& expect) {
  const auto& shape = workload.own<AttentionKeys>();
  const TensorId q = program.tensor_named("Q");
  const TensorId o = program.tensor_named("O");
  const Count head_dim = *shape.head_dim;
  const Count kv_heads = shape.kv_heads.value_or(*shape.q_heads);
  const Count group = *shape.q_heads / kv_heads;
  // Decoding kernels keep the heads that share a KV head as the rows of one matrix.
  const bool heads_are_rows = program.tensors[q].batch != shape.batch_size() * *shape.q_heads;
  for (Count kv_matrix = 0; kv_matrix < shape.batch_size() * kv_heads; ++kv_matrix) {
    const auto sequence = static_cast<std::size_t>(kv_matrix / kv_heads);
    const Count queries = shape.seq_q[sequence % shape.seq_q.size()];
    const Count tokens = shape.seq_kv[sequence % shape.seq_kv.size()];
    const ExactMatrix keys(values, program.tensor_named("K"), kv_matrix, {}, {tokens, head_dim});
    const ExactMatrix rows(values, program.tensor_named(shape.latent ? "K" : "V"), kv_matrix, {},
                           {tokens, shape.value_dim()});
    for (Count index = 0; index < group * queries; ++index) {
      const Count position = tokens - queries + index / group;
      const Count matrix = heads_are_rows ? kv_matrix : kv_matrix * group + index % group;
      const Count row = heads_are_rows ? index : index / group;
      const ExactMatrix query(values, q, matrix, {row, 0}, {1, head_dim});
      const Count first = shape.window ? std::max<Count>(position + 1 - *shape.window, 0) : 0;
      Count column = 0;
      for (const double value :
           attend(query.row(0), keys, rows, shape, first, shape.causal ? position + 1 : tokens)) {
        expect(o, matrix, {row, column++}, value);
      }
    }
  }
  return attention_tolerance(shape, program);
}

}  // namespace tilesim
