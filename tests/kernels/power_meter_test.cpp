#include "kernels/runtime/power_meter.hpp"

#include <gtest/gtest.h>

namespace tilesim::gpu {
namespace {

using namespace std::chrono_literals;

TEST(PowerMeter, ReadsTheLimitAndTheInstantPowerInWatts) {
  const PowerMeter meter("0000:01:00.0", TILESIM_FAKE_NVML);
  EXPECT_EQ(meter.limit_watts(), 700);
  EXPECT_EQ(meter.watts(), 101);
}

TEST(PowerMeter, AveragesOneReadingAfterEachPieceOfWork) {
  const PowerMeter meter("0000:01:00.0", TILESIM_FAKE_NVML);
  double pieces = 0;
  const std::optional<double> watts = meter.mean_watts(0ms, 1ms, [&] { ++pieces; });
  EXPECT_NEAR(watts.value_or(0), 100 + (pieces + 1) / 2, 1e-6);
}

TEST(PowerMeter, WithoutTheLibraryTheBoardOrASensorTheWorkStillRuns) {
  for (const auto& [board, library] :
       {std::pair{"0000:01:00.0", TILESIM_FAKE_NVML ".missing"},
        std::pair{"elsewhere", TILESIM_FAKE_NVML}, std::pair{"no sensor", TILESIM_FAKE_NVML}}) {
    int pieces = 0;
    EXPECT_EQ(PowerMeter(board, library).mean_watts(0ms, 0ms, [&] { ++pieces; }), std::nullopt);
    EXPECT_EQ(pieces, 1) << board;
  }
}

}  // namespace
}  // namespace tilesim::gpu
