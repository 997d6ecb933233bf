#include <fmt/core.h>

#include "sim/base/catalog.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

Workload experts_layer(const std::string& pairs) {
  return workload("op: experts, " + pairs);
}

void expect_right_experts(const Topology& topology, const std::string& pairs) {
  const Workload layer = experts_layer(pairs);
  for (const Kernel& kernel : legal_kernels(topology, layer, styles())) {
    const Verification check = verify(layer, kernel.program);
    EXPECT_TRUE(check.passed) << topology.machine.name << ", " << pairs << ": " << check.worst
                              << check.hazard;
  }
}

// The third expert's tokens wrap round, and half of the slots are another device's.
const std::string few_tokens = "m: 21, k: 64, n: 32, top_k: 4, groups: [17, 0, 20, 1, 4], ";

TEST(Experts, AreRightInEveryFormatAndStyle) {
  const Topology h100 = bundled("h100");
  for (const char* kernel : {"triton_experts", "cutlass_experts", "marlin_experts"}) {
    for (const char* types :
         {"dtype: bf16, experts: 9", "dtype: fp8, epilogue: [dequantize, bias], function: relu",
          "dtype: fp8, a_scale_k: 32, b_scale_k: 32, b_scale_n: 32", "dtype: i8, a_scale_k: 32",
          "b_dtype: i4, b_scale_k: 32, zero_points: 1", "b_dtype: mxfp4, function: gated_gelu",
          "dtype: nvfp4"}) {
      expect_right_experts(h100, fmt::format("{}kernel: {}, {}", few_tokens, kernel, types));
    }
  }
}

TEST(Experts, AreRightOnEveryBundledMachineAndForOddSizes) {
  for (const std::string& name : bundled_names(FileKind::Topology)) {
    expect_right_experts(bundled(name), few_tokens + "dtype: f16");
  }
  expect_right_experts(bundled("h100"), "m: 1, k: 77, n: 3, experts: 1, top_k: 1");
  expect_right_experts(bundled("h100"), "m: 150, k: 9, n: 51, experts: 7, top_k: 3, ep: 2");
  expect_right_experts(bundled("dgx_h100"), few_tokens + "sips: 2");
}

TEST(Experts, VerifyingCatchesAWrongGather) {
  const Topology h100 = bundled("h100");
  const Program other =
      only_kernel(h100, experts_layer("m: 21, k: 64, n: 32, top_k: 2, groups: [20, 17]")).program;
  EXPECT_FALSE(
      verify(experts_layer("m: 21, k: 64, n: 32, top_k: 2, groups: [19, 18]"), other).passed);
}

TEST(Experts, PadEachExpertToWholeTilesAndReadOnlyTheBusyOnes) {
  const Topology h100 = bundled("h100");
  const std::string layer = "m: 40, k: 1024, n: 512, top_k: 2, groups: [33, 0, 1], tile_m: 32";
  const Program program = only_kernel(h100, experts_layer(layer)).program;
  const Count weights = Count{3} * 1024 * 512;
  EXPECT_EQ(program.useful_flops, 2 * 34 * weights);
  EXPECT_EQ(program.padded_flops, real(2 * 96 * weights));
  const double read = run(h100, "op: experts, " + layer).traffic.memory_read.real();
  EXPECT_NEAR(read, real(2 * (2 * weights + 34 * 1024)), 4096);
}

TEST(Experts, TheTileFollowsTheLoads) {
  const auto tile_m = [](Count tokens) {
    const Workload layer = experts_layer(
        fmt::format("m: {}, k: 256, n: 128, experts: 16, top_k: 2, routing: even", tokens));
    return *only_kernel(bundled("h100"), layer).tiling.tile_m;
  };
  EXPECT_EQ(tile_m(8), 16);
  EXPECT_EQ(tile_m(512), 64);
  EXPECT_EQ(tile_m(8192), 128);
}

TEST(Experts, KeysThatDoNotGoTogetherAreNamed) {
  const auto error = [](const std::string& pairs) {
    return error_of([&] { run(bundled("h100"), "op: experts, m: 8, k: 64, n: 64, " + pairs); });
  };
  EXPECT_THAT(error("top_k: 2"), HasSubstr("experts is missing"));
  EXPECT_THAT(error("top_k: 5, experts: 4"), HasSubstr("top_k must be at most experts, 4"));
  EXPECT_THAT(error("top_k: 2, groups: [9]"), HasSubstr("must each be at most m, 8"));
  EXPECT_THAT(error("top_k: 2, groups: [1], ep: 2"), HasSubstr("cannot go with ep"));
  EXPECT_THAT(error("top_k: 2, experts: 4, skew: 2"), HasSubstr("needs routing: skewed"));
  EXPECT_THAT(error("top_k: 2, experts: 4, function: add"), HasSubstr("must be relu"));
  EXPECT_THAT(error("top_k: 2, experts: 4, split_k: 2"), HasSubstr("split"));
}

}  // namespace
}  // namespace tilesim::test
