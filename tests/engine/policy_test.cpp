#include <deque>
#include <random>

#include "sim/engine/block_placer.hpp"
#include "sim/engine/memory/tile_cache.hpp"
#include "sim/engine/pe/role_queue.hpp"
#include "sim/engine/pe/short_queue.hpp"
#include "sim/engine/pe/time_ledger.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

using ::testing::ElementsAre;

// Returns the dirty bytes that it evicts.
Count put(TileCache& cache, std::uint64_t key, bool dirty = false) {
  TileCache::Tile& tile = cache.touch(key);
  tile.held = Bytes(1000);
  tile.dirty = dirty;
  return cache.resize_newest(tile.held).count();
}

TEST(TileCache, EvictsTheLeastRecentlyUsedAndWritesBackOnlyDirtyTiles) {
  TileCache cache(Bytes(3000));
  put(cache, 1);
  put(cache, 2, true);
  put(cache, 3);
  cache.touch(1);
  EXPECT_EQ(put(cache, 4), 1000);
  EXPECT_EQ(put(cache, 5), 0);
  EXPECT_EQ(cache.touch(1).held, Bytes(1000));
  EXPECT_EQ(cache.touch(3).held, Bytes(0));
}

TEST(TileCache, KeepsEverythingThatFitsAsItGrows) {
  TileCache cache(Bytes(5'000'000));
  for (std::uint64_t key = 0; key < 6000; ++key) {
    put(cache, key * 4096);
  }
  for (std::uint64_t key = 1000; key < 6000; ++key) {
    ASSERT_EQ(cache.touch(key * 4096).held, Bytes(1000));
  }
  EXPECT_EQ(cache.touch(std::uint64_t{999} * 4096).held, Bytes(0));
}

TEST(Cache, SeesTheOrderOfTiles) {
  const Topology h100 = bundled("h100");
  const std::string gemm =
      "kernel: triton_tma, m: 2048, n: 16384, k: 2048, tile_m: 128, tile_n: 256, tile_k: 64, "
      "stages: 4, warps: 8, group_m: ";
  const Bytes operands(Count{2} * 2048 * (2048 + 16384));
  EXPECT_LT(run(h100, gemm + "16").traffic.memory_read.real(), 1.3 * operands.real());
  EXPECT_GT(run(h100, gemm + "1").traffic.memory_read.real(), 5 * operands.real());
}

TEST(Cache, AWarmRunReadsNothingThatFits) {
  const std::string gemm =
      "m: 1024, n: 1024, k: 1024, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8, "
      "cache: ";
  EXPECT_EQ(run(bundled("h100"), gemm + "cold").traffic.memory_read, Bytes(4 << 20));
  EXPECT_EQ(run(bundled("h100"), gemm + "warm").traffic.memory_read, Bytes(0));
}

TEST(Multicast, FetchesEachSharedTileOnce) {
  const std::string gemm =
      "m: 1024, n: 1024, k: 512, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8";
  EXPECT_EQ(run(bundled("h100"), gemm + ", cluster_m: 2, cluster_n: 2").traffic.loaded * 2,
            run(bundled("h100"), gemm).traffic.loaded);
}

std::vector<int> place_all(BlockPlacer& placer, std::size_t most) {
  std::vector<int> order;
  for (std::vector<int> members; order.size() < most && placer.place(members);) {
    order.insert(order.end(), members.begin(), members.end());
  }
  return order;
}

TEST(BlockPlacer, SpreadsBlocksOverCubesAndNumbersThemCubeByCube) {
  BlockPlacer placer({{0, 3}, {3, 6}}, 2, 1, 10);
  EXPECT_THAT(place_all(placer, 10), ElementsAre(0, 1, 2, 3, 4, 5, 0, 1, 3, 4));
}

TEST(BlockPlacer, StartsEachRoundWithThePesThatGoFirst) {
  BlockPlacer placer({{0, 3}, {3, 6}}, 2, 1, 9, {5});
  EXPECT_THAT(place_all(placer, 9), ElementsAre(5, 0, 1, 2, 3, 4, 5, 0, 3));
}

TEST(BlockPlacer, KeepsAClusterOnDistinctPesOfOneCube) {
  BlockPlacer placer({{0, 3}, {3, 7}}, 1, 2, 100);
  EXPECT_THAT(place_all(placer, 100), ElementsAre(0, 1, 3, 4, 5, 6));
  placer.release(4);
  EXPECT_THAT(place_all(placer, 100), ElementsAre());
  placer.release(0);
  EXPECT_THAT(place_all(placer, 100), ElementsAre(2, 0));
}

TEST(RoleQueue, GivesRolesByTimeAndThenSeniorityEvenIfTheyArePutOff) {
  const RoleCode code({}, false);
  std::vector<RoleRun> roles;
  for (const int time : {30, 10, 20, 10, 30}) {
    roles.push_back({.time = Time(time), .seniority = std::ssize(roles), .cursor = {code, {}}});
  }
  RoleQueue queue;
  for (const std::size_t role : {4U, 3U, 0U, 1U, 2U}) {
    queue.push(roles[role]);
  }
  roles[2].time = Time(30);
  std::vector<Count> order;
  while (queue.first_time() != kNever) {
    order.push_back(queue.pop().seniority);
  }
  EXPECT_THAT(order, ElementsAre(1, 3, 0, 2, 4));
}

TEST(ShortQueue, KeepsItsOrderWhetherOrNotItRunsEmpty) {
  std::mt19937 random(1);
  ShortQueue<int> queue;
  std::deque<int> expected;
  for (int item = 0; item < 4000; ++item) {
    // It grows and shrinks by turns.
    if (expected.empty() || random() % 5 < (item / 500 % 2 == 0 ? 3U : 2U)) {
      expected.push_back(queue.push_back() = item);
    } else {
      ASSERT_EQ(queue.front(), expected.front());
      queue.pop_front();
      expected.pop_front();
    }
    ASSERT_EQ(queue.empty(), expected.empty());
  }
}

TEST(TimeLedger, OverlappingStatesGoToTheFirstListed) {
  TimeLedger ledger;
  ledger.open(PeState::DataWait, Time(10));
  ledger.mark(PeState::Vector, Time(20), Time(50));
  ledger.mark(PeState::Matrix, Time(30), Time(40));
  ledger.close(PeState::DataWait, Time(70));
  ledger.mark(PeState::Vector, Time(80), Time(90));
  ledger.settle(Time(100));
  EXPECT_EQ(ledger.total(PeState::Matrix), Time(10));
  EXPECT_EQ(ledger.total(PeState::Vector), Time(30));
  EXPECT_EQ(ledger.total(PeState::DataWait), Time(30));
  EXPECT_EQ(ledger.total(PeState::Idle), Time(30));
}

}  // namespace
}  // namespace tilesim::test
