#pragma once

#include <type_traits>

#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

template <class Sum>
using Quad = std::conditional_t<std::is_same_v<Sum, int>, int4, float4>;

// Writes a warp's sums for 16 rows, starting at `origin`, into its split's layer of the partials.
// Of every 8 columns a thread holds two in one row, and the same two 8 rows further down.
template <class Sum, int Count>
__device__ void write_partials(const Sum (&sums)[Count], const GemmShape& shape, Sum* partials,
                               int split, TileOrigin origin) {
  using Pair = std::conditional_t<std::is_same_v<Sum, int>, int2, float2>;
  const int column = origin.column + lane_index() % 4 * 2;
  const std::int64_t layer = std::int64_t{split} * shape.batch + origin.matrix;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = origin.row + lane_index() / 4 + 8 * half;
    Sum* first = partials + (layer * shape.m + row) * shape.n + column;
#pragma unroll
    for (int group = 0; group < Count / 4; ++group) {
      if (row < shape.m && column + 8 * group < shape.n) {
        *reinterpret_cast<Pair*>(first + 8 * group) = {sums[4 * group + 2 * half],
                                                       sums[4 * group + 2 * half + 1]};
      }
    }
  }
}

// The same for the sums of a transposed product, whose 16 rows are columns of C.
template <class Sum, int Count>
__device__ void write_transposed_partials(const Sum (&sums)[Count], const GemmShape& shape,
                                          Sum* partials, int split, TileOrigin origin) {
  const int row = origin.row + lane_index() % 4 * 2;
  const int column = origin.column + lane_index() / 4;
  const std::int64_t layer = std::int64_t{split} * shape.batch + origin.matrix;
  Sum* first = partials + (layer * shape.m + row) * shape.n + column;
#pragma unroll
  for (int index = 0; index < Count; ++index) {
    const int down = index / 4 * 8 + index % 2;
    const int across = index / 2 % 2 * 8;
    if (row + down < shape.m && column + across < shape.n) {
      first[std::int64_t{down} * shape.n + across] = sums[index];
    }
  }
}

}  // namespace tilesim::gpu
