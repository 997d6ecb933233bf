#pragma once

#include "kernels/cases/case.hpp"

namespace tilesim::gpu {

// The first element of a block's tile of C.
struct TileOrigin {
  int matrix = 0;
  int row = 0;
  int column = 0;
};

// Which block computes what. A worker is a cluster, and a tile of the order is its patch of tiles.
// The batch is the slowest part of a tile's number. Within a cluster, ranks run down m first.
struct GemmGrid {
  TileOrder<int> order;
  WorkPartition<int> partition;
  GemmTile tile;
  int cluster_m = 1;
  int cluster_n = 1;

  // `resident_workers` matters only to the persistent and Stream-K schedules.
  static constexpr GemmGrid make(const GemmCase& gemm, int resident_workers) {
    const bool along_m = gemm.group_axis == GroupAxis::M;
    TileOrder<int> order{.tiles_m = ceil_div(gemm.shape.m, gemm.tile.m * gemm.cluster_m),
                         .tiles_n = ceil_div(gemm.shape.n, gemm.tile.n * gemm.cluster_n),
                         .axis = gemm.group_axis};
    order.group = smaller(group_in_clusters(gemm.group, along_m ? gemm.cluster_m : gemm.cluster_n),
                          along_m ? order.tiles_m : order.tiles_n);
    const auto partition = WorkPartition<int>::make(gemm.schedule, gemm.shape.batch * order.size(),
                                                    ceil_div(gemm.shape.k, gemm.tile.k),
                                                    resident_workers, gemm.split_k);
    return {order, partition, gemm.tile, gemm.cluster_m, gemm.cluster_n};
  }

  TILESIM_HOST_DEVICE constexpr int cluster_size() const { return cluster_m * cluster_n; }
  TILESIM_HOST_DEVICE constexpr int blocks() const { return partition.workers * cluster_size(); }

  // At a ragged edge a cluster's patch can overhang, leaving a block wholly outside C.
  TILESIM_HOST_DEVICE constexpr TileOrigin locate(int patch, int rank_m, int rank_n) const {
    const TilePosition<int> position = order.at(patch % order.size());
    return {patch / order.size(), (position.m * cluster_m + rank_m) * tile.m,
            (position.n * cluster_n + rank_n) * tile.n};
  }

  // The most workers that share one tile.
  constexpr int most_parts() const {
    int most = partition.splits;
    for (int patch = 0; patch < partition.cooperative_tiles; ++patch) {
      most = std::max(most, partition.workers_of(patch).size());
    }
    return most;
  }
};

}  // namespace tilesim::gpu
