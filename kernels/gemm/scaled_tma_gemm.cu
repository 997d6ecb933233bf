#include "kernels/gemm/tma_gemm.cuh"
#include "kernels/runtime/select.hpp"

namespace tilesim::gpu {
namespace {

template <const auto& Tiles, class Type, Scaling Scales>
TmaGemmKernel kernel_for(const GemmTile& tile) {
  return select_compiled<Tiles>(tile, [&]<GemmTile Tile>() -> TmaGemmKernel {
    return tma_gemm<TmaConfig<Tile, Type, Major::K, Scales>>;
  });
}

}  // namespace

TmaGemmKernel scaled_tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile) {
  if (shape.scaling == Scaling::Blocks) {
    return kernel_for<kBlockScaledTiles, Fp8, Scaling::Blocks>(tile);
  }
  return shape.dtype == Dtype::F16 ? kernel_for<kI4Tiles, F16, Scaling::WeightGroups>(tile)
                                   : kernel_for<kI4Tiles, Bf16, Scaling::WeightGroups>(tile);
}

}  // namespace tilesim::gpu
