#include "kernels/gemm/split_k.cuh"

#include "kernels/ptx/half.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kThreads = 256;

// A thread takes four elements of C.
template <class Half>
__global__ void sum_partials(const float4* partials, int splits, std::int64_t quads, uint2* c) {
  const std::int64_t quad = grid_thread();
  if (quad >= quads) {
    return;
  }
  float4 sum{};
#pragma unroll 4
  for (int split = 0; split < splits; ++split) {
    const float4 part = __ldcg(partials + split * quads + quad);
    sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
  }
  c[quad] = {pack<Half>(sum.x, sum.y), pack<Half>(sum.z, sum.w)};
}

}  // namespace

void launch_sum_partials(const GemmTensors& tensors, const float* partials, int splits) {
  const std::int64_t quads = tensors.shape.c_elements() / 4;
  const auto blocks = static_cast<int>(ceil_div<std::int64_t>(quads, kThreads));
  launch(tensors.shape.dtype == Dtype::F16 ? sum_partials<F16> : sum_partials<Bf16>,
         {.blocks = blocks, .threads = kThreads}, reinterpret_cast<const float4*>(partials), splits,
         quads, static_cast<uint2*>(tensors.c));
}

}  // namespace tilesim::gpu
