#pragma once

#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/ptx/barrier.cuh"
#include "kernels/ptx/wgmma.cuh"

namespace tilesim::gpu {

// What one instance of cuda_tma is compiled for.
template <GemmTile Tile, class HalfType, Major BMajor>
struct TmaConfig {
  using Half = HalfType;
  static constexpr Major kBMajor = BMajor;
  static constexpr int kM = Tile.m;
  static constexpr int kN = Tile.n;
  static constexpr int kK = Tile.k;
  static constexpr int kWarps = Tile.warps;
  static constexpr int kThreads = (kWarps + 1) * kWarpSize;

  // A warpgroup takes one or more bands of 64 rows, across the whole tile.
  static constexpr int kBands = kM / (kWarps * kWarpRows);
  using Sums = float[kBands][kN / 2];

  // A and B are each stored as panels with rows of 128 B.
  static constexpr int kRowBytes = kPanelColumns * kHalfBytes;
  static constexpr int kAPanels = kK / kPanelColumns;
  static constexpr int kBPanels = (BMajor == Major::K ? kK : kN) / kPanelColumns;
  static constexpr int kBPanelRows = BMajor == Major::K ? kN : kK;
  static constexpr int kAPanelBytes = kM * kRowBytes;
  static constexpr int kBPanelBytes = kBPanelRows * kRowBytes;
  static constexpr int kStageBytes = Tile.stage_bytes();

  static_assert(kWarps % 4 == 0 && kBands * kWarps * kWarpRows == kM, "64 rows a warpgroup");
  static_assert(kN % kPanelColumns == 0 && kK % kPanelColumns == 0, "whole panels");
  static_assert(kRingBarrierBytes == kMostStages * RingBarriers::kBytesPerStage);
};

// Shared memory holds the warps' staging buffers, the stages, and then the barriers.
template <class Config>
struct TmaSmem {
  SmemAddress base;
  int stages;

  __device__ SmemAddress staging(int warp) const { return base + warp * kStagingBytesPerWarp; }
  __device__ SmemAddress a(int slot) const {
    return staging(Config::kWarps) + slot * Config::kStageBytes;
  }
  __device__ SmemAddress b(int slot) const {
    return a(slot) + Config::kAPanels * Config::kAPanelBytes;
  }
  __device__ RingBarriers barriers() const { return {a(stages)}; }
};

// A block's place in the grid and in its cluster. Both sides of a cluster are powers of two.
struct ClusterSeat {
  int worker;
  int rank;
  int rank_m;
  int rank_n;

  __device__ explicit ClusterSeat(const GemmGrid& grid) {
    worker = blockIdx.x >> (__ffs(grid.cluster_size()) - 1);
    rank = blockIdx.x & (grid.cluster_size() - 1);
    rank_m = rank & (grid.cluster_m - 1);
    rank_n = rank >> (__ffs(grid.cluster_m) - 1);
  }

  // The blocks of this one's row of the patch, as a mask of ranks.
  __device__ std::uint16_t sharing_a(const GemmGrid& grid) const {
    unsigned ranks = 0;
    for (int peer = rank_m; peer < grid.cluster_size(); peer += grid.cluster_m) {
      ranks |= 1U << peer;
    }
    return ranks;
  }

  __device__ std::uint16_t sharing_b(const GemmGrid& grid) const {
    return ((1U << grid.cluster_m) - 1) << (rank - rank_m);
  }
};

}  // namespace tilesim::gpu
