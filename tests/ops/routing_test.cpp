#include "sim/ops/experts/routing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "sim/schedule/shares.hpp"

namespace tilesim::test {
namespace {

TEST(Routing, EveryTokenGoesToAsManyExpertsAsItChooses) {
  std::mt19937 random(1);
  const auto up_to = [&](Count most) {
    return std::uniform_int_distribution<Count>(1, most)(random);
  };
  for (int trial = 0; trial < 300; ++trial) {
    RoutedBatch batch{.tokens = up_to(Count{1} << up_to(20)), .experts = up_to(300)};
    batch.chosen = up_to(batch.experts);
    batch.routing.kind = static_cast<RoutingKind>(trial % 3);
    const std::vector<Count> loads = expert_loads(batch);
    const Count rows = batch.tokens * batch.chosen;
    ASSERT_EQ(std::reduce(loads.begin(), loads.end()), rows);
    ASSERT_LE(std::ssize(loads), batch.experts);
    ASSERT_GE(loads.back(), 1);
    ASSERT_LE(loads.front(), batch.tokens);

    const Count devices = up_to(batch.experts);
    const ExpertShare share = fullest_share(batch, devices);
    ASSERT_GE(share.rows(), ceil_div(rows, devices));
    ASSERT_LE(std::ssize(share.loads), share.experts);
    ASSERT_GE(share.tokens, share.loads.front());
    ASSERT_LE(share.tokens, std::min(share.rows(), batch.tokens));
  }
}

TEST(Routing, AsManyExpertsWorkAsChanceWouldChoose) {
  EXPECT_EQ(expert_loads({1, 128, 8}), std::vector<Count>(8, 1));
  for (const Count tokens : {2, 8, 32, 128}) {
    const double expected = 128 * (1 - std::pow(1 - 8.0 / 128, real(tokens)));
    EXPECT_NEAR(real(std::ssize(expert_loads({tokens, 128, 8}))), expected, 1.5) << tokens;
  }
}

TEST(Routing, TheFullestDeviceGetsMoreAsRoutingGetsLessEven) {
  const auto rows = [](RoutingKind kind) {
    return fullest_share({1024, 256, 8, {kind}}, 8).rows();
  };
  EXPECT_EQ(rows(RoutingKind::Even), 1024);
  EXPECT_GT(rows(RoutingKind::Random), 1024);
  EXPECT_GT(rows(RoutingKind::Skewed), rows(RoutingKind::Random));
}

}  // namespace
}  // namespace tilesim::test
