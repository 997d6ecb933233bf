#include <fmt/core.h>

#include "sim/engine/engine.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

// A small GPU makes many waves out of few steps.
Topology quarter_h100() {
  return bundled("h100", "pe.count=32; cube.count=2; cache.capacity=x0.25");
}

double memory_bytes(const Statistics& run) {
  return (run.traffic.memory_read + run.traffic.memory_written).real();
}

void expect_within_budget(const Statistics& quick, const Statistics& exact) {
  EXPECT_EQ(exact.skipped, Time::zero());
  EXPECT_NEAR(ratio(quick.time, exact.time), 1, 0.005);
  EXPECT_NEAR(memory_bytes(quick) / memory_bytes(exact), 1, 0.01);
  EXPECT_NEAR(quick.traffic.loaded.real() / exact.traffic.loaded.real(), 1, 0.01);
  EXPECT_NEAR(quick.of(ResourceKind::Memory).mean, exact.of(ResourceKind::Memory).mean, 0.02);
  EXPECT_NEAR(quick.time_in(PeState::Matrix), exact.time_in(PeState::Matrix), 0.02);
  EXPECT_NEAR(quick.issued_flops, exact.issued_flops, 1e-3 * exact.issued_flops);
}

// Returns the part of the time that was left out.
double run_within_budget(const Topology& machine, const std::string& pairs) {
  const Statistics quick = run(machine, pairs);
  expect_within_budget(quick, run(machine, pairs + ", exact: 1"));
  return ratio(quick.skipped, quick.time);
}

class Sampling : public ::testing::TestWithParam<const char*> {};

TEST_P(Sampling, LeavesMuchOutAndStaysWithinItsBudget) {
  const Statistics quick = run(quarter_h100(), GetParam());
  const Statistics exact = run(quarter_h100(), fmt::format("{}, exact: 1", GetParam()));
  EXPECT_GT(ratio(quick.skipped, quick.time), 0.4);
  EXPECT_LT(quick.activations, exact.activations * 3 / 5);
  expect_within_budget(quick, exact);
}

INSTANTIATE_TEST_SUITE_P(
    Repeats, Sampling,
    ::testing::Values(
        // Waves of blocks, and of a persistent block's tiles.
        "kernel: triton_tma, m: 131072, n: 4096, k: 2048, tile_m: 128, tile_n: 128, tile_k: 64, "
        "stages: 4, warps: 4, group_m: 4",
        "kernel: cuda_tma, m: 262144, n: 4096, k: 2048, tile_m: 128, tile_n: 256, tile_k: 64, "
        "stages: 4, warps: 8, group_m: 8, cluster_m: 2, schedule: persistent",
        // The rounds of one long loop.
        "kernel: triton_tma, m: 512, n: 2048, k: 1048576, tile_m: 128, tile_n: 256, tile_k: 64, "
        "stages: 4, warps: 8, group_m: 4",
        // Blocks that wait for the locks of blocks that were left out.
        "kernel: cuda_tma, m: 131072, n: 4096, k: 4096, tile_m: 128, tile_n: 256, tile_k: 64, "
        "stages: 4, warps: 8, group_m: 2, schedule: split_k, split_k: 2, fixup: atomic",
        // Periods of blocks of many lengths.
        "op: attention, kernel: triton_attention, batch: 96, q_heads: 32, kv_heads: 32, seq_q: "
        "2048, seq_kv: 2048, head_dim: 128, causal: 1, tile_m: 128, tile_n: 64, stages: 2, warps: "
        "8",
        // The same as rounds on demand.
        "op: attention, kernel: cudnn, batch: 8, q_heads: 32, kv_heads: 32, seq_q: 8192, seq_kv: "
        "8192, head_dim: 128, causal: 1",
        "op: rowwise, function: add, m: 65536, n: 4096, tile_m: 1, tile_n: 1024, warps: 4, "
        "cache: warm"));

TEST(SampledWork, WhatOnlyLooksSteadyStaysWithinTheBudget) {
  const std::string gemm =
      "kernel: cuda_tma, m: 131200, tile_m: 128, tile_n: 256, tile_k: 64, stages: 4, warps: 8, "
      "schedule: stream_k, ";
  // Its DRAM bytes vary by a percent from window to window, and a gap would be 1.6% off.
  const std::string restless = gemm + "n: 4352, k: 2048, group_m: 5";
  run_within_budget(quarter_h100(), restless);
  // These blocks start far apart, and drift so slowly that a hundred waves look steady.
  const std::string drifting = gemm + "n: 8448, k: 4096, group_m: 8";
  run_within_budget(bundled("h100"), drifting);
}

TEST(SampledWork, LanesOfUnequalSpeedsEndWhenTheyWould) {
  // The last wave leaves some cubes fuller than others, and its loops take several gaps.
  const Topology machine = bundled("b200",
                                   "pe.count=24; cube.count=2; cache.capacity=6 MiB; "
                                   "cache.bandwidth=x0.3; memory.bandwidth=x3");
  const std::string gemm =
      "kernel: generic_gemm_async, batch: 16, m: 768, n: 128, k: 1818560, tile_m: 128, tile_n: "
      "128, tile_k: 64, stages: 2, warps: 4, schedule: data_parallel";
  EXPECT_GT(run_within_budget(machine, gemm), 0.3);
}

TEST(SampledWork, NoGapDecidesWhichBlocksOfALastWaveShareAPe) {
  const Topology machine = bundled("b200",
                                   "pe.count=7; cube.count=1; cache.capacity=1 MiB; "
                                   "cache.bandwidth=x0.3; memory.bandwidth=x3");
  const std::string gemm =
      "kernel: generic_gemm_async, m: 1024, n: 1280, k: 241376, tile_m: 256, tile_n: 128, tile_k: "
      "32, stages: 2, warps: 8, schedule: data_parallel";
  run_within_budget(machine, gemm);
}

TEST(SampledWork, TenTimesTheProblemCostsLessThanTwice) {
  const auto activations = [](Count rows) {
    return run(quarter_h100(), fmt::format("kernel: triton_tma, m: {}, n: 4096, k: 2048, tile_m: "
                                           "128, tile_n: 128, tile_k: 64, stages: 4, warps: 4",
                                           rows))
        .activations;
  };
  EXPECT_LT(activations(655360), 2 * activations(65536));
}

TEST(SampledWork, AShortRunIsSimulatedWhole) {
  const std::string gemm =
      "kernel: triton_tma, m: 16384, n: 2048, k: 2048, tile_m: 128, tile_n: 128, tile_k: 64, "
      "stages: 4, warps: 8";
  EXPECT_EQ(run(quarter_h100(), gemm).time, run(quarter_h100(), gemm + ", exact: 1").time);
}

// Blocks that stream through a matrix, with two roles of these bodies.
std::string streaming(Count blocks, const std::string& loader, const std::string& worker,
                      const std::string& tables = "") {
  return fmt::format(R"(tiles 1
tensor A: dtype=f16, extent=(1048576, 4194304), granule=(32, 32)
{}
launch stream: clusters={}, registers=32
  buffer a: dtype=f16, extent=(32, 32), slots=2
  barrier full: slots=2
  barrier empty: slots=2, awaited=role
  copy load: tensor=A, buffer=a, box=(32, 32)
  vector work: stall=400
  role loader: warps=1
{}
  role worker: warps=4
{}
end
)",
                     tables, blocks, loader, worker);
}

std::string loads(const std::string& rounds) {
  return fmt::format(R"(    for k in range({}):
      wait empty[k % 2], phases=k // 2
      copy load, at=(cluster * 32, k * 32), slot=k % 2, arrive=full[k % 2])",
                     rounds);
}

std::string works(const std::string& rounds, const std::string& more = "") {
  return fmt::format(R"(    for k in range({}):
      wait full[k % 2], phases=k // 2 + 1
      vector work
      arrive empty[k % 2]
{})",
                     rounds, more);
}

// Returns the part of the time that was left out.
double sampled_within_budget(const std::string& tiles) {
  const Topology topology = bundled(
      "h100", "pe.count=4; cube.count=1; pe.blocks=2; memory.capacity=x200; cache.capacity=1 MiB");
  const Scratch scratch;
  const Program program =
      only_kernel(topology, load_workload(scratch.write("k.tiles", tiles))).program;
  const Statistics quick = run_engine(topology, program).value();
  expect_within_budget(quick, run_engine(topology, program, {.exact = true}).value());
  return ratio(quick.skipped, quick.time);
}

TEST(SampledWork, BlocksThatGrowSteadilyAreInterpolated) {
  const std::string rounds = "cluster // 128 + 1";
  EXPECT_GT(sampled_within_budget(streaming(24576, loads(rounds), works(rounds))), 0.4);
}

TEST(SampledWork, ARareLongBlockIsNotLeftOut) {
  std::string lengths = "table long: 0";
  for (int block = 1; block < 32768; ++block) {
    lengths += block == 25001 ? ", 1" : ", 0";
  }
  const auto left_out = [&](const char* is_long) {
    SCOPED_TRACE(is_long);
    const std::string more =
        fmt::format("    if {}:\n      for more in range(40000):\n        vector work", is_long);
    return sampled_within_budget(streaming(32768, loads("32"), works("32", more), lengths));
  };
  EXPECT_GT(left_out("cluster == 25001"), 0.2);
  EXPECT_GT(left_out("cluster % 25013 == 25000"), 0.2);
  // Work that a table decides has no trend to follow.
  EXPECT_EQ(left_out("long[cluster]"), 0);
}

TEST(SampledWork, ARareLongRoundIsNotLeftOut) {
  const std::string more =
      "      if k == 100001:\n        for more in range(9000):\n          vector work";
  EXPECT_GT(sampled_within_budget(streaming(8, loads("120000"), works("120000", more))), 0.3);
}

TEST(SampledWork, ACarriedAddressMovesOnWithItsLoop) {
  const std::string loader = R"(    let column = 0
    let slot = 0
    let laps = 0
    for k in range(120000):
      wait empty[slot], phases=laps
      copy load, at=(cluster * 32, column), slot=slot, arrive=full[slot]
      column = column + 32
      laps = laps + slot
      slot = 1 - slot)";
  EXPECT_GT(sampled_within_budget(streaming(8, loader, works("120000"))), 0.4);
}

TEST(SampledWork, RolesWhoseLoopsDoNotMatchStillEnd) {
  const std::string nested = R"(    for outer in range(600):
      for inner in range(200):
        let k = outer * 200 + inner
        wait full[k % 2], phases=k // 2 + 1
        vector work
        arrive empty[k % 2])";
  sampled_within_budget(streaming(8, loads("120000"), nested));
  // After the loop, it waits for phases that a leap leaves out.
  sampled_within_budget(
      streaming(8, loads("120000"), works("120000", "    wait empty[0], phases=60000")));
}

}  // namespace
}  // namespace tilesim::test
