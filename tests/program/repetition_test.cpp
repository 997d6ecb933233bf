#include "sim/program/repeats/repetition.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/schedule/tile_order.hpp"

namespace tilesim::test {
namespace {

using ::testing::FieldsAre;

std::uint64_t digest_of(Count a, Count b) {
  return static_cast<std::uint64_t>(a) * 0x9E3779B97F4A7C15 +
         static_cast<std::uint64_t>(b) * 0xC2B2AE3D27D4EB4F;
}

TEST(Repetitions, AGroupedOrderRepeatsByColumnsAndByGroups) {
  // The last group is narrower than the others.
  const TileOrder<Count> order{100, 37, 8};
  const Digests tiles = [&](Count tile) { return digest_of(order.at(tile).m, order.at(tile).n); };
  const std::vector<Repetition> found = find_repetitions(tiles, {11, order.size()});
  ASSERT_GE(found.size(), 3U);
  EXPECT_THAT(found[1], FieldsAre(8, 8 * 37));
  EXPECT_EQ(found[2].period, 8 * 37);
  EXPECT_NEAR(real(found[2].end), 96 * 37, 8);
}

TEST(Repetitions, LengthsThatGrowByAFractionHaveItsDenominatorAsTheirPeriod) {
  const Digests lengths = [](Count block) {
    return digest_of(block, ceil_div(block * 3, Count{7}));
  };
  const Repetition outermost = find_repetitions(lengths, {5, 10000}).back();
  EXPECT_EQ(outermost.period % 7, 0);
  EXPECT_EQ(outermost.end, 10000);
}

TEST(Repetitions, OnlyALookAtEveryItemFindsOneThatLeavesNoTrace) {
  const Digests items = [](Count item) { return digest_of(item, item == 7001 ? 1 : 0); };
  EXPECT_EQ(end_of_repetition(items, {0, 10000}, 4, 16), 10000);
  EXPECT_EQ(end_of_repetition(items, {0, 10000}, 4, 10000), 7001);
}

}  // namespace
}  // namespace tilesim::test
