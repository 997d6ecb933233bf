#pragma once

#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// Writes a warp's sums for 16 rows, starting at `origin`, into its split's layer of the partials.
// Of every 8 columns a thread holds two in one row, and the same two 8 rows further down.
template <int Count>
__device__ void write_partials(const float (&sums)[Count], const GemmShape& shape, float* partials,
                               int split, TileOrigin origin) {
  const int column = origin.column + lane_index() % 4 * 2;
  const std::int64_t layer = std::int64_t{split} * shape.batch + origin.matrix;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = origin.row + lane_index() / 4 + 8 * half;
    float* first = partials + (layer * shape.m + row) * shape.n + column;
#pragma unroll
    for (int group = 0; group < Count / 4; ++group) {
      if (row < shape.m && column + 8 * group < shape.n) {
        *reinterpret_cast<float2*>(first + 8 * group) = {sums[4 * group + 2 * half],
                                                         sums[4 * group + 2 * half + 1]};
      }
    }
  }
}

}  // namespace tilesim::gpu
