#pragma once

#include <cuda.h>

#include "kernels/cases/tma_footprint.hpp"
#include "kernels/gemm/gemm_grid.hpp"

namespace tilesim::gpu {

// A 4-bit weight is stored as a number from 0 to 15, less its zero point, or else less this.
inline constexpr int kSymmetricZero = 8;

// Within a 16 B chunk of 4-bit weights, the order is the one in which a warp unpacks them: word w
// holds k = 2w, 8 + 2w, 16 + 2w and 24 + 2w, and then the four that follow those.
struct GemmTensors {
  GemmShape shape;
  void* a = nullptr;
  void* b = nullptr;
  void* c = nullptr;
};

// As `scale_tables` describes them.
using ScaleTensors = std::array<void*, 2>;

// The one parameter of cuda_async.
struct AsyncGemmArguments {
  GemmTensors tensors;
  GemmGrid grid;
  int stages = 0;
  // With split-K, [splits, batch, m, n].
  float* partials = nullptr;
};

// The one parameter of cuda_tma.
struct TmaGemmArguments {
  CUtensorMap a{};
  CUtensorMap b{};
  CUtensorMap c{};
  GemmShape shape;
  GemmGrid grid;
  int stages = 0;
  Schedule schedule = Schedule::DataParallel;
  Fixup fixup = Fixup::Workspace;
  // With split-K, [splits, batch, m, n]; with Stream-K, a tile for each block.
  void* partials = nullptr;
  // One for each warp of each shared tile, or with Stream-K's workspace of each block.
  int* locks = nullptr;
  // A lock is set when it holds this, so that no launch has to clear the last one's.
  int launch_number = 0;
  std::array<ScaleTable, 2> tables{};
  std::array<CUtensorMap, 2> table_maps{};
};

using AsyncGemmKernel = void (*)(AsyncGemmArguments);
using TmaGemmKernel = void (*)(TmaGemmArguments);

AsyncGemmKernel async_gemm_kernel(const GemmShape& shape, const GemmTile& tile);
// For plain 16-bit factors, for plain ones of other types, and for those with scales.
TmaGemmKernel tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile);
TmaGemmKernel narrow_tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile);
TmaGemmKernel scaled_tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile);

// The second kernel of split-K with a workspace: C becomes the sum of the partials.
void launch_sum_partials(const GemmTensors& tensors, const void* partials, int splits);

// The largest scaled error of C, against the product in f64. `typical` is the size of an element.
double gemm_error(const GemmTensors& tensors, const ScaleTensors& scales, double typical);

}  // namespace tilesim::gpu
