#include "kernels/gemm/gemm_grid.hpp"

#include <gtest/gtest.h>

#include <map>
#include <tuple>

namespace tilesim::gpu {
namespace {

constexpr GemmTile kTile{128, 128, 64, 8};

// How often each step of each tile inside C is computed.
std::map<std::tuple<int, int, int, int>, int> steps_done(const GemmCase& gemm, int resident) {
  const GemmGrid grid = GemmGrid::make(gemm, resident);
  std::map<std::tuple<int, int, int, int>, int> done;
  for (int block = 0; block < grid.blocks(); ++block) {
    const int worker = block / grid.cluster_size();
    const int rank = block % grid.cluster_size();
    for (int index = 0; index < grid.partition.item_count(worker); ++index) {
      const WorkItem<int> item = grid.partition.item(worker, index);
      const TileOrigin at = grid.locate(item.tile, rank % grid.cluster_m, rank / grid.cluster_m);
      const bool inside = at.row < gemm.shape.m && at.column < gemm.shape.n;
      for (int step = item.steps.begin; inside && step < item.steps.end; ++step) {
        ++done[{at.matrix, at.row, at.column, step}];
      }
    }
  }
  return done;
}

TEST(GemmGrid, ComputesEveryStepOfEveryTileOnce) {
  // 3 matrices of 5 by 3 tiles, with 7 steps each: no cluster divides them.
  GemmCase gemm{.shape = {.m = 600, .n = 264, .k = 400, .batch = 3}, .tile = kTile, .group = 3};
  gemm.split_k = 3;
  for (const Schedule schedule :
       {Schedule::DataParallel, Schedule::Persistent, Schedule::SplitK, Schedule::StreamK}) {
    for (const auto& [cluster_m, cluster_n] : {std::pair{1, 1}, {2, 1}, {2, 4}}) {
      for (const int resident : {1, 7, 132}) {
        gemm.schedule = schedule;
        gemm.cluster_m = cluster_m;
        gemm.cluster_n = cluster_n;
        const auto done = steps_done(gemm, resident);
        EXPECT_EQ(done.size(), 3U * 5 * 3 * 7);
        EXPECT_TRUE(std::ranges::all_of(done, [](const auto& step) { return step.second == 1; }));
      }
    }
  }
}

TEST(GemmGrid, CountsGroupsInTilesAndPutsTheBatchLast) {
  const GemmGrid grid = GemmGrid::make({.shape = {.m = 1024, .n = 256, .k = 64, .batch = 2},
                                        .tile = kTile,
                                        .group = 4,
                                        .cluster_m = 2},
                                       66);
  const auto at = [&](int patch) {
    const TileOrigin origin = grid.locate(patch, 1, 0);
    return std::tuple(origin.matrix, origin.row, origin.column);
  };
  EXPECT_EQ(at(1), std::tuple(0, 384, 0));
  EXPECT_EQ(at(2), std::tuple(0, 128, 128));
  EXPECT_EQ(at(4), std::tuple(0, 640, 0));
  EXPECT_EQ(at(8), std::tuple(1, 128, 0));
}

TEST(GemmGrid, AGroupLargerThanTheMatrixCannotOverflow) {
  const GemmGrid grid = GemmGrid::make(
      {.shape = {.m = 256, .n = 32768, .k = 64}, .tile = kTile, .group = 1 << 24}, 1);
  EXPECT_EQ(grid.order.group, 2);
  EXPECT_EQ(grid.locate(511, 0, 0).column, 32640);
}

TEST(GemmGrid, KnowsHowManyWorkersShareATile) {
  GemmCase gemm{.shape = {.m = 1536, .n = 1536, .k = 8192}, .tile = kTile};
  EXPECT_EQ(GemmGrid::make(gemm, 132).most_parts(), 1);
  gemm.schedule = Schedule::StreamK;
  EXPECT_EQ(GemmGrid::make(gemm, 132).most_parts(), 2);
  gemm.shape = {.m = 128, .n = 128, .k = 64};
  EXPECT_EQ(GemmGrid::make(gemm, 132).most_parts(), 1);
  gemm.shape.k = 8192;
  EXPECT_EQ(GemmGrid::make(gemm, 132).most_parts(), 128);
}

}  // namespace
}  // namespace tilesim::gpu
