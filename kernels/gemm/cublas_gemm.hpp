#pragma once

#include "kernels/gemm/gemm_kernels.hpp"

namespace tilesim::gpu {

// With f32 accumulation, and whichever kernels the library chooses.
void launch_cublas_gemm(const GemmTensors& tensors);

}  // namespace tilesim::gpu
