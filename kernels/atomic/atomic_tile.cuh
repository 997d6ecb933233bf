#pragma once

#include "kernels/atomic/atomic_kernels.hpp"
#include "kernels/ptx/async_copy.cuh"

namespace tilesim::gpu {

// A block's tile of one layer of the source. Row tiles come first, then column tiles, then layers.
class AtomicTile {
 public:
  __device__ explicit AtomicTile(const AtomicCase& atomic) : atomic_(atomic) {
    const unsigned tiles_m = ceil_div(atomic.m, atomic.tile_m);
    const unsigned tiles_n = ceil_div(atomic.n, atomic.tile_n);
    row_ = blockIdx.x % tiles_m * atomic.tile_m;
    column_ = blockIdx.x / tiles_m % tiles_n * atomic.tile_n;
    layer_ = blockIdx.x / tiles_m / tiles_n;
  }

  __device__ int row() const { return row_; }
  __device__ int column() const { return column_; }

  // Where this layer starts in a [k, m, n] tensor.
  template <class Piece>
  __device__ Piece* layer_of(Piece* tensor) const {
    return tensor + std::int64_t{layer_} * atomic_.m * pieces<Piece>(atomic_.n);
  }

  // Consecutive threads take consecutive pieces. Calls `visit(index in the tile, index in an [m, n]
  // matrix)` for this thread's pieces that are inside the matrix.
  template <class Piece, class Visit>
  __device__ void for_each(Visit visit) const {
    const int width = pieces<Piece>(atomic_.tile_n);
    const int pitch = pieces<Piece>(atomic_.n);
    const int live_width = pitch - pieces<Piece>(column_);
    const int end = width * min(atomic_.tile_m, atomic_.m - row_);
    const int column_step = blockDim.x % width;
    const std::int64_t step = std::int64_t{blockDim.x / width} * pitch + column_step;
    int column = threadIdx.x % width;
    std::int64_t in_matrix =
        std::int64_t{row_ + threadIdx.x / width} * pitch + pieces<Piece>(column_) + column;
#pragma unroll 4
    for (int in_tile = threadIdx.x; in_tile < end; in_tile += blockDim.x) {
      if (column < live_width) {
        visit(in_tile, in_matrix);
      }
      column += column_step;
      in_matrix += step;
      if (column >= width) {
        column -= width;
        in_matrix += pitch - width;
      }
    }
  }

  // This thread's copies have landed when it returns.
  __device__ void copy_to_smem(const void* source) const {
    const uint4* layer = layer_of(static_cast<const uint4*>(source));
    for_each<uint4>([&](int in_tile, std::int64_t in_matrix) {
      copy_chunk_async(smem_address(dynamic_smem()) + in_tile * kChunkBytes, layer + in_matrix);
    });
    commit_copies();
    wait_copies<0>();
  }

 private:
  template <class Piece>
  __device__ int pieces(unsigned elements) const {
    return elements * bytes_of(atomic_.dtype) / sizeof(Piece);
  }

  const AtomicCase& atomic_;
  int row_;
  int column_;
  int layer_;
};

}  // namespace tilesim::gpu
