#include "sim/engine/memory/request_merger.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

using namespace std::chrono_literals;

class Merging : public ::testing::Test {
 protected:
  // Returns the part that merged. The data is in the cache from `present` on.
  double ask(Time at, Time present = {}, std::size_t cube = 0, std::uint64_t key = 7) {
    RequestMerger::Group& group = merger_.latest_group(cube, key);
    const double merged = merger_.merged_part(group, key, at);
    merger_.record(group, key, merged, {at, present, at, at});
    return merged;
  }

 private:
  RequestMerger merger_{plain_machine("cube.share_window=80 ns; cube.share_saving=0.75").machine,
                        2};
};

TEST_F(Merging, AtMostFourRequestsShareAnAnswer) {
  for (int request = 0; request < 12; ++request) {
    EXPECT_EQ(ask(1us), request % 4 == 0 ? 0 : 1) << request;
  }
}

TEST_F(Merging, TheWindowRunsFromTheFirstRequestAndFades) {
  EXPECT_EQ(ask(1000ns), 0);
  EXPECT_EQ(ask(1040ns), 1);
  EXPECT_NEAR(ask(1050ns), 0.75, 1e-3);
  EXPECT_EQ(ask(1090ns), 0);
}

TEST_F(Merging, AMissStaysOpenUntilItIsFilled) {
  EXPECT_EQ(ask(1000ns, 1500ns), 0);
  EXPECT_EQ(ask(1500ns), 1);
  EXPECT_EQ(ask(1600ns), 0);
}

TEST_F(Merging, OnlyOneCubesRequestsForOneTileMerge) {
  EXPECT_EQ(ask(1us, {}, 0, 7), 0);
  EXPECT_EQ(ask(1us, {}, 1, 7), 0);
  EXPECT_EQ(ask(1us, {}, 0, 8), 0);
}

TEST(Drift, BlocksThatStartOutOfStepShareLess) {
  const std::string gemm =
      "kernel: triton_tma, m: 1536, n: 1408, k: 1024, tile_m: 128, tile_n: 128, tile_k: 64, "
      "stages: 4, warps: 8, cache: warm";
  const Traffic in_step = run(bundled("h100", "launch.jitter=0 ns"), gemm).traffic;
  const Traffic drifting = run(bundled("h100", "launch.jitter=2 us"), gemm).traffic;
  EXPECT_EQ(drifting.loaded, in_step.loaded);
  EXPECT_GE(in_step.cache_read * 4, in_step.loaded);
  EXPECT_GT(drifting.cache_read.real(), 1.3 * in_step.cache_read.real());
}

TEST(Drift, UnevenWaitsMakeBlocksMergeLess) {
  const std::string gemm =
      "kernel: triton_tma, m: 1024, n: 2112, k: 4096, tile_m: 64, tile_n: 64, tile_k: 64, "
      "stages: 3, warps: 4, cache: warm";
  const std::string even = "cube.unfairness=0; cache.latency_spread=0";
  const Traffic in_step = run(bundled("h100", even), gemm).traffic;
  for (const std::string uneven : {"; cube.unfairness=0.5", "; cache.latency_spread=1"}) {
    const Traffic drifting = run(bundled("h100", even + uneven), gemm).traffic;
    EXPECT_EQ(drifting.loaded, in_step.loaded);
    EXPECT_GT(drifting.cache_read.real(), 1.03 * in_step.cache_read.real()) << uneven;
  }
}

TEST(Drift, LoadsMixAtAPortOnlyWithThoseOfOtherBlocks) {
  const auto slowdown = [](const std::string& n) {
    const std::string gemm =
        "kernel: triton_tma, m: 64, k: 2048, tile_m: 64, tile_n: 64, "
        "tile_k: 64, stages: 2, warps: 4, cache: warm, n: " +
        n;
    return ratio(run(bundled("h100", "pe.dma.interleaving=1"), gemm).time,
                 run(bundled("h100", "pe.dma.interleaving=0"), gemm).time);
  };
  EXPECT_EQ(slowdown("8448"), 1);
  EXPECT_GT(slowdown("8512"), 1.03);
}

TEST(Padding, ABandOfAMulticastAsksTheCacheEvenIfAllOfItIsOutOfBounds) {
  // Each block of a pair loads 64 of A's rows, and only the first band has any inside the tensor.
  const std::string gemm =
      "kernel: cuda_tma, m: 1, n: 8192, k: 2048, tile_m: 128, tile_n: 64, tile_k: 64, stages: 4, "
      "warps: 8, cluster_n: 2, cache: warm";
  const Topology slow = bundled("h100", "cache.padding_cost=100; cache.padding_wait=1 s");
  // Every pair asks for a line of 127 rows in each step.
  const double asked = 64.0 * 32 * 127 * 128;
  const double least =
      asked * 100 / slow.machine.cache.bandwidth->per_second(slow.machine.pe.clock);
  EXPECT_NEAR(seconds(run(slow, gemm).time) / least, 1, 0.15);
}

TEST(Padding, EachBoxOfAWideTileStraddlesLinesByItself) {
  const auto step = [](const std::string& n) {
    const auto time = [&](const std::string& k) {
      return run(bundled("h100", "pe.dma.bandwidth=16 B/cycle"),
                 "kernel: cuda_tma, m: 64, tile_m: 64, tile_n: 256, tile_k: 64, stages: 4, "
                 "warps: 4, cache: warm, n: " +
                     n + ", k: " + k)
          .time;
    };
    return time("4096") - time("2048");
  };
  // 64 lines of A and 256 of B, of which seven in eight become two.
  EXPECT_NEAR(ratio(step("264"), step("256")), (64 + 256 * 1.875) / (64 + 256), 0.02);
}

}  // namespace
}  // namespace tilesim::test
