#include "kernels/runtime/statistics.hpp"

#include <gtest/gtest.h>

namespace tilesim::gpu {
namespace {

TEST(LaunchStatistics, OneSlowLaunchMovesNeitherTheMedianNorTheSpread) {
  const std::vector<double> times{101, 99, 5000, 100, 98};
  EXPECT_DOUBLE_EQ(median(times), 100);
  EXPECT_DOUBLE_EQ(spread(times), 0.02);
}

TEST(LaunchStatistics, AnEvenCountIsInterpolatedAndOneLaunchIsEnough) {
  EXPECT_DOUBLE_EQ(median({1, 2, 4, 8}), 3);
  EXPECT_DOUBLE_EQ(median({7}), 7);
  EXPECT_DOUBLE_EQ(spread({7}), 0);
}

TEST(Statistics, ATrimmedMeanFollowsASwingButNotOneStall) {
  std::vector<double> samples(30, 100);
  samples.resize(39, 120);
  samples.push_back(5000);
  EXPECT_DOUBLE_EQ(trimmed_mean(samples), (28 * 100 + 8 * 120) / 36.0);
  EXPECT_DOUBLE_EQ(trimmed_mean({7}), 7);
}

}  // namespace
}  // namespace tilesim::gpu
