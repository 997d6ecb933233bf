#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "sim/schedule/tile_order.hpp"
#include "sim/schedule/work_partition.hpp"

namespace tilesim {
namespace {

TEST(TileOrder, GroupsWalkDownEachColumn) {
  const TileOrder<int> order{3, 2, 2, GroupAxis::M};
  const std::vector<std::pair<int, int>> expected{{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 0}, {2, 1}};
  for (int tile = 0; tile < order.size(); ++tile) {
    EXPECT_EQ(std::pair(order.at(tile).m, order.at(tile).n), expected[static_cast<unsigned>(tile)]);
  }
}

TEST(TileOrder, VisitsEveryTileOnce) {
  for (int shape = 0; shape < 7 * 7 * 9 * 2; ++shape) {
    const TileOrder<int> order{shape % 7 + 1, shape / 7 % 7 + 1, shape / 49 % 9 + 1,
                               shape < 441 ? GroupAxis::M : GroupAxis::N};
    std::set<std::pair<int, int>> seen;
    for (int tile = 0; tile < order.size(); ++tile) {
      const TilePosition<int> at = order.at(tile);
      ASSERT_TRUE(at.m >= 0 && at.m < order.tiles_m && at.n >= 0 && at.n < order.tiles_n);
      seen.emplace(at.m, at.n);
    }
    ASSERT_EQ(std::ssize(seen), order.size());
  }
}

TEST(StreamK, SplitsTheTilesThatWouldLeaveAWaveMostlyEmpty) {
  EXPECT_EQ(cooperative_tile_count(20, 132), 20);
  EXPECT_EQ(cooperative_tile_count(144, 132), 144);
  EXPECT_EQ(cooperative_tile_count(1024, 132), 100);
  EXPECT_EQ(cooperative_tile_count(132 + 106, 132), 0);
}

// The workers that do each step of each tile.
std::map<std::pair<int, int>, std::vector<int>> doers(const WorkPartition<int>& partition) {
  std::map<std::pair<int, int>, std::vector<int>> done;
  for (int worker = 0; worker < partition.workers; ++worker) {
    for (int index = 0; index < partition.item_count(worker); ++index) {
      const WorkItem<int> item = partition.item(worker, index);
      EXPECT_GT(item.steps.size(), 0);
      for (int step = item.steps.begin; step < item.steps.end; ++step) {
        done[{item.tile, step}].push_back(worker);
      }
    }
  }
  return done;
}

void expect_each_step_once(const WorkPartition<int>& partition) {
  const auto done = doers(partition);
  ASSERT_EQ(std::ssize(done), partition.tiles * partition.steps_per_tile);
  std::map<int, std::set<int>> holders;
  for (const auto& [step, workers] : done) {
    ASSERT_EQ(workers.size(), 1U);
    ASSERT_TRUE(step.first < partition.tiles && step.second < partition.steps_per_tile);
    holders[step.first].insert(workers[0]);
  }
  // A fix-up waits for exactly these workers, so none of them may have an empty share.
  for (int tile = 0; tile < partition.cooperative_tiles; ++tile) {
    ASSERT_EQ(partition.workers_of(tile).begin, *holders[tile].begin());
    ASSERT_EQ(partition.workers_of(tile).size(), std::ssize(holders[tile]));
  }
}

TEST(WorkPartition, EveryScheduleDoesEachStepOnce) {
  std::mt19937 random(1);
  const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
  for (int trial = 0; trial < 400; ++trial) {
    const int tiles = up_to(60);
    const int steps = up_to(12);
    const int resident = up_to(40);
    expect_each_step_once(WorkPartition<int>::make(static_cast<Schedule>(trial % 4), tiles, steps,
                                                   resident, up_to(16)));
  }
}

TEST(WorkPartition, StreamKOnAThinGemm) {
  // 16x2560x8192 in 128x128x64 tiles.
  expect_each_step_once(WorkPartition<int>::make(Schedule::StreamK, 20, 128, 132, 1));
}

}  // namespace
}  // namespace tilesim
