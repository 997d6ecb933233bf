#pragma once

#include "kernels/ptx/mma.cuh"

namespace tilesim::gpu {

// A tile in shared memory whose 16 B chunks are permuted within each row, so that the same chunk of
// eight rows falls in different banks. With rows of 128 B this is the layout of TMA and WGMMA.
template <int RowBytes>
struct SwizzledTile {
  static constexpr int kChunksPerRow = RowBytes / 16;

  SmemAddress base;

  __device__ SmemAddress chunk(int row, int index) const {
    const int pattern = RowBytes >= 128 ? row % 8u : row / 2u % 4u;
    return base + row * RowBytes + (index ^ pattern) * 16;
  }

  // This lane's part in a 16x16 block whose four matrices go down first, as those of A do.
  __device__ SmemAddress down_first(int row, int column) const {
    return chunk(row + lane_index() % 16u, column / 8 + lane_index() / 16u);
  }

  __device__ SmemAddress across_first(int row, int column) const {
    const unsigned lane = lane_index();
    return chunk(row + lane % 8 + lane / 16 * 8, column / 8 + lane / 8 % 2);
  }

  // Operands of mma_16x16x16.
  __device__ Fragment load_a(int m, int k) const { return load_fragment(down_first(m, k)); }
  __device__ Fragment load_b_stored_n_by_k(int n, int k) const {
    return load_fragment(across_first(n, k));
  }
  __device__ Fragment load_b_stored_k_by_n(int k, int n) const {
    return load_fragment_transposed(down_first(k, n));
  }
};

// Rounds a warp's sums for 16 rows by 64 columns, and lays them out for a TMA store.
template <class Half>
__device__ void stage_panel(SmemAddress panel, const float* sums) {
#pragma unroll
  for (int column = 0; column < 64; column += 16) {
    store_fragment(SwizzledTile<128>{panel}.down_first(0, column),
                   pack_fragment<Half>(sums + column / 2));
  }
}

// The same for 32 columns of sums that stay 32 bits wide.
template <class Sum>
__device__ void stage_words(SmemAddress panel, const Sum* sums) {
  struct alignas(8) Pair {
    Sum first;
    Sum second;
  };
  const unsigned lane = lane_index();
#pragma unroll
  for (int pair = 0; pair < 8; ++pair) {
    const SmemAddress chunk =
        SwizzledTile<128>{panel}.chunk(lane / 4 + pair % 2 * 8, pair / 2 * 2 + lane % 4 / 2);
    in_smem<Pair>(chunk + lane % 2 * sizeof(Pair)) = {sums[2 * pair], sums[2 * pair + 1]};
  }
}

// A warp's sums for 16 rows of a transposed product, as `Columns` unswizzled rows of C.
template <class Half, int Columns>
__device__ void stage_transposed(SmemAddress buffer, const float* sums) {
  const unsigned lane = lane_index();
#pragma unroll
  for (int column = 0; column < Columns; column += 16) {
    store_fragment_transposed(buffer + (column + lane % 8 + lane / 16 * 8) * 32 + lane / 8 % 2 * 16,
                              pack_fragment<Half>(sums + column / 2));
  }
}

template <int Columns, class Sum>
__device__ void stage_words_transposed(SmemAddress buffer, const Sum* sums) {
  Sum* first = &in_smem<Sum>(buffer) + lane_index() % 4 * 2 * 16 + lane_index() / 4;
#pragma unroll
  for (int index = 0; index < Columns / 2; ++index) {
    first[(index / 4 * 8 + index % 2) * 16 + index / 2 % 2 * 8] = sums[index];
  }
}

}  // namespace tilesim::gpu
