#include "kernels/gemm/split_k.cuh"

#include "kernels/ptx/half.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kThreads = 256;

// A thread takes four elements of C. Without a `Half` they stay as wide as the sums.
template <class Sum, class Half = void>
__global__ void sum_partials(const void* partials, int splits, std::int64_t quads, void* c) {
  const std::int64_t quad = grid_thread();
  if (quad >= quads) {
    return;
  }
  Quad<Sum> sum{};
#pragma unroll 4
  for (int split = 0; split < splits; ++split) {
    const auto part = __ldcg(static_cast<const Quad<Sum>*>(partials) + split * quads + quad);
    sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
  }
  if constexpr (std::is_void_v<Half>) {
    static_cast<Quad<Sum>*>(c)[quad] = sum;
  } else {
    static_cast<uint2*>(c)[quad] = {pack<Half>(sum.x, sum.y), pack<Half>(sum.z, sum.w)};
  }
}

auto sum_kernel(Dtype result) {
  if (is_half(result)) {
    return result == Dtype::F16 ? sum_partials<float, F16> : sum_partials<float, Bf16>;
  }
  return result == Dtype::I32 ? sum_partials<int> : sum_partials<float>;
}

}  // namespace

void launch_sum_partials(const GemmTensors& tensors, const void* partials, int splits) {
  const std::int64_t quads = tensors.shape.c_elements() / 4;
  const auto blocks = static_cast<int>(ceil_div<std::int64_t>(quads, kThreads));
  launch(sum_kernel(tensors.shape.out_dtype), {.blocks = blocks, .threads = kThreads}, partials,
         splits, quads, tensors.c);
}

}  // namespace tilesim::gpu
