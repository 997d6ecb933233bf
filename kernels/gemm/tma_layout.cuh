#pragma once

#include "kernels/gemm/gemm_kernels.hpp"
#include "kernels/ptx/barrier.cuh"
#include "kernels/ptx/wgmma.cuh"

namespace tilesim::gpu {

// What one instance of cuda_tma is compiled for. `MmaType` is the type of A.
template <GemmTile Tile, class MmaType, Major BMajor = Major::K, Scaling Scales = Scaling::None>
struct TmaConfig {
  using Type = MmaType;
  using Sum = typename Type::Sum;
  static constexpr Major kBMajor = BMajor;
  static constexpr Scaling kScaling = Scales;
  static constexpr Dtype kBDtype = Scales == Scaling::WeightGroups ? Dtype::I4 : Type::kDtype;
  static constexpr int kM = Tile.m;
  static constexpr int kN = Tile.n;
  static constexpr int kK = Tile.k;
  static constexpr int kWarps = Tile.warps;
  static constexpr int kThreads = (kWarps + 1) * kWarpSize;

  // A warpgroup takes one or more bands of the product's rows, across all its columns.
  static constexpr bool kSwapped = is_swapped(Scales, Tile);
  static constexpr int kRows = kSwapped ? kN : kM;
  static constexpr int kColumns = kSwapped ? kM : kN;
  static constexpr int kBands = kRows / (kWarps * kWarpRows);
  using Sums = Sum[kBands][kColumns / 2];

  // A and B are each stored as panels with rows of 128 B. Weights of 4 bits may fill only half.
  static constexpr int kPanelWidth = kPanelRowBytes / bytes_of(Type::kDtype);
  static constexpr int kAPanels = kK / kPanelWidth;
  static constexpr int kAPanelBytes = kM * kPanelRowBytes;
  static constexpr int kBLineBytes = bytes_of(kBDtype, BMajor == Major::K ? kK : kN);
  static constexpr int kBRowBytes = std::min(kBLineBytes, kPanelRowBytes);
  static constexpr int kBPanels = kBLineBytes / kBRowBytes;
  static constexpr int kBPanelRows = BMajor == Major::K ? kN : kK;
  static constexpr int kBPanelBytes = kBPanelRows * kBRowBytes;
  static constexpr int kStageBytes = Tile.stage_bytes(Type::kDtype, kBDtype);

  __device__ static int first_row_of_group(int warp) { return warp / 4 * kBands * kBandRows; }
  __device__ static int first_row_of(int warp) {
    return first_row_of_group(warp) + warp % 4 * kWarpRows;
  }

  static_assert(kWarps % 4 == 0 && kBands * kWarps * kWarpRows == kRows, "64 rows a warpgroup");
  static_assert(kN % kPanelColumns == 0 && kK % kPanelWidth == 0, "whole panels");
  static_assert(kRingBarrierBytes == kMostStages * RingBarriers::kBytesPerStage);
};

// Shared memory holds the warps' staging buffers, the stages, the barriers, and then each stage's
// part of the tables of scales.
template <class Config>
struct TmaSmem {
  SmemAddress base;
  int stages;
  std::array<int, 2> table_bytes;

  __device__ SmemAddress staging(int warp) const { return base + warp * kStagingBytesPerWarp; }
  __device__ SmemAddress a(int slot) const {
    return staging(Config::kWarps) + slot * Config::kStageBytes;
  }
  __device__ SmemAddress b(int slot) const {
    return a(slot) + Config::kAPanels * Config::kAPanelBytes;
  }
  __device__ RingBarriers barriers() const { return {a(stages)}; }
  __device__ SmemAddress table(int slot, int index) const {
    return a(stages) + kRingBarrierBytes + slot * (table_bytes[0] + table_bytes[1]) +
           index * table_bytes[0];
  }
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
