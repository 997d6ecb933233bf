#pragma once

#include <cuda.h>

#include "kernels/gemm/gemm_grid.hpp"

namespace tilesim::gpu {

struct GemmTensors {
  GemmShape shape;
  void* a = nullptr;
  void* b = nullptr;
  void* c = nullptr;
};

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
  float* partials = nullptr;
  // One for each warp of each shared tile, or with Stream-K's workspace of each block.
  int* locks = nullptr;
  // A lock is set when it holds this, so that no launch has to clear the last one's.
  int launch_number = 0;
};

using AsyncGemmKernel = void (*)(AsyncGemmArguments);
using TmaGemmKernel = void (*)(TmaGemmArguments);

AsyncGemmKernel async_gemm_kernel(const GemmShape& shape, const GemmTile& tile);
TmaGemmKernel tma_gemm_kernel(const GemmShape& shape, const GemmTile& tile);

// The second kernel of split-K with a workspace: C becomes the sum of the partials.
void launch_sum_partials(const GemmTensors& tensors, const float* partials, int splits);

// The largest scaled error of C, against the product in f64.
double gemm_error(const GemmTensors& tensors);

}  // namespace tilesim::gpu
