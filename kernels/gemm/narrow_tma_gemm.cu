#include "kernels/gemm/tma_gemm.cuh"
#include "kernels/runtime/select.hpp"

namespace tilesim::gpu {
namespace {

template <class Type>
TmaGemmKernel kernel_for(const GemmTile& tile) {
  return select_compiled<kTmaTilesIn<bits_of(Type::kDtype)>>(
      tile, [&]<GemmTile Tile>() -> TmaGemmKernel { return tma_gemm<TmaConfig<Tile, Type>>; });
}

}  // namespace

TmaGemmKernel narrow_tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile) {
  if (shape.dtype == Dtype::Tf32) {
    return kernel_for<Tf32>(tile);
  }
  return shape.dtype == Dtype::Fp8 ? kernel_for<Fp8>(tile) : kernel_for<I8>(tile);
}

}  // namespace tilesim::gpu
