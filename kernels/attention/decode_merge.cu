// The second kernel of cuda_decode: it weighs the partitions' outputs together.

#include "kernels/attention/attention_kernels.hpp"
#include "kernels/attention/softmax.cuh"
#include "kernels/ptx/half.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kWarps = 8;
constexpr int kInFlight = 4;

// A weighted mean whose weights are kept relative to 2^top.
struct RunningMean {
  float top;
  float total;
  float sum;

  __device__ void add(const RunningMean& other) {
    const float new_top = fmaxf(top, other.top);
    const float own_scale = fast_exp2(top - new_top);
    const float other_scale = fast_exp2(other.top - new_top);
    top = new_top;
    total = total * own_scale + other.total * other_scale;
    sum = sum * own_scale + other.sum * other_scale;
  }
};

// A block takes 32 columns of one head, and its warps take the partitions in turn.
__global__ void merge_partitions(const __grid_constant__ DecodeArguments arguments) {
  __shared__ RunningMean by_warp[kWarps][kWarpSize];
  constexpr RunningMean kNothing{OnlineSoftmax::kLowestTop, 0, 0};
  const AttentionShape& shape = arguments.decode.shape;
  const int partitions = arguments.decode.partitions();
  const unsigned blocks_per_head = shape.head_dim / kWarpSize;
  const std::int64_t head = blockIdx.x / blocks_per_head;
  const int column = blockIdx.x % blocks_per_head * kWarpSize + lane_index();
  const int warp = warp_index();

  RunningMean mean = kNothing;
  for (int first = warp; first < partitions; first += kInFlight * kWarps) {
    RunningMean parts[kInFlight];
#pragma unroll
    for (int index = 0; index < kInFlight; ++index) {
      const int partition = first + index * kWarps;
      const std::int64_t slot = head * partitions + partition;
      parts[index] = partition < partitions
                         ? RunningMean{arguments.log_weights[slot], 1,
                                       arguments.partials[slot * shape.head_dim + column]}
                         : kNothing;
    }
    for (const RunningMean& part : parts) {
      mean.add(part);
    }
  }
  by_warp[warp][lane_index()] = mean;
  __syncthreads();
  if (warp == 0) {
    for (int other = 1; other < kWarps; ++other) {
      mean.add(by_warp[other][lane_index()]);
    }
    const std::uint32_t pair = shape.dtype == Dtype::F16 ? pack<F16>(mean.sum / mean.total, 0)
                                                         : pack<Bf16>(mean.sum / mean.total, 0);
    static_cast<std::uint16_t*>(arguments.out)[head * shape.head_dim + column] = pair;
  }
}

}  // namespace

void launch_merge(const DecodeArguments& arguments) {
  const auto blocks = static_cast<int>(arguments.decode.shape.q_elements() / kWarpSize);
  launch(merge_partitions, {.blocks = blocks, .threads = kWarps * kWarpSize}, arguments);
}

}  // namespace tilesim::gpu
