#include "kernels/gemm/tma_gemm.cuh"
#include "kernels/runtime/select.hpp"

namespace tilesim::gpu {
namespace {

template <GemmTile Tile, class Half>
TmaGemmKernel kernel_for(bool transpose_b) {
  return transpose_b ? tma_gemm<TmaConfig<Tile, Half, Major::K>>
                     : tma_gemm<TmaConfig<Tile, Half, Major::N>>;
}

}  // namespace

TmaGemmKernel tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile) {
  return select_compiled<kTmaTiles>(tile, [&]<GemmTile Tile>() {
    return shape.dtype == Dtype::F16 ? kernel_for<Tile, F16>(shape.transpose_b)
                                     : kernel_for<Tile, Bf16>(shape.transpose_b);
  });
}

}  // namespace tilesim::gpu
