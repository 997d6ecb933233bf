// Attention in f64 on the dense tensors, compared with the output as it is computed.

#include "kernels/attention/attention_kernels.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/elements.cuh"
#include "kernels/runtime/launch.hpp"
#include "kernels/runtime/worst_error.cuh"

namespace tilesim::gpu {
namespace {

constexpr int kMostPerLane = 256 / kWarpSize;
constexpr int kWarps = 8;

__device__ double warp_sum(double value) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// A block takes a query, and its warps take the keys in turn. Scores of normal inputs are far too
// small to overflow an f64, so no maximum is subtracted.
__global__ void compare_attention(AttentionTensors tensors, float* worst) {
  __shared__ double warp_sums[kWarps][kMostPerLane][kWarpSize];
  __shared__ double warp_totals[kWarps];
  const AttentionShape& shape = tensors.shape;
  const std::int64_t query = blockIdx.x;
  const std::int64_t first_key = query / shape.seq_q / shape.group() * shape.seq_kv;
  const int keys =
      shape.causal ? shape.seq_kv - shape.seq_q + query % shape.seq_q + 1 : shape.seq_kv;
  const int warp = threadIdx.x / kWarpSize;
  const auto element = [&](const void* tensor, std::int64_t row, int part) -> double {
    const Dtype dtype = tensor == tensors.k || tensor == tensors.v ? shape.kv_dtype : shape.dtype;
    const int column = part * kWarpSize + lane_index();
    return column < shape.head_dim ? read_element(tensor, dtype, row * shape.head_dim + column) : 0;
  };

  double q[kMostPerLane];
  double sums[kMostPerLane] = {};
  double total = 0;
  for (int part = 0; part < kMostPerLane; ++part) {
    q[part] = element(tensors.q, query, part) / sqrt(static_cast<double>(shape.head_dim));
  }
  for (int key = warp; key < keys; key += kWarps) {
    double score = 0;
    for (int part = 0; part < kMostPerLane; ++part) {
      score += q[part] * element(tensors.k, first_key + key, part);
    }
    const double weight = exp(warp_sum(score));
    total += weight;
    for (int part = 0; part < kMostPerLane; ++part) {
      sums[part] += weight * element(tensors.v, first_key + key, part);
    }
  }
  for (int part = 0; part < kMostPerLane; ++part) {
    warp_sums[warp][part][lane_index()] = sums[part];
  }
  if (lane_index() == 0) {
    warp_totals[warp] = total;
  }
  __syncthreads();
  if (warp != 0) {
    return;
  }

  for (int other = 1; other < kWarps; ++other) {
    total += warp_totals[other];
    for (int part = 0; part < kMostPerLane; ++part) {
      sums[part] += warp_sums[other][part][lane_index()];
    }
  }
  double squares = 0;
  for (double& sum : sums) {
    sum /= total;
    squares += sum * sum;
  }
  const double typical = sqrt(warp_sum(squares) / shape.head_dim);
  float error = 0;
  for (int part = 0; part < kMostPerLane; ++part) {
    error = fmaxf(error, scaled_error(element(tensors.out, query, part), sums[part], typical));
  }
  keep_worst(worst, error);
}

}  // namespace

double attention_error(const AttentionTensors& tensors) {
  const Buffer worst(sizeof(float));
  const auto queries = static_cast<int>(tensors.shape.q_elements() / tensors.shape.head_dim);
  launch(compare_attention, {.blocks = queries, .threads = kWarps * kWarpSize}, tensors,
         worst.data<float>());
  return worst.read<float>().front();
}

}  // namespace tilesim::gpu
