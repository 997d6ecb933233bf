#include "sim/engine/engine.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

constexpr Count kMebibyte = Count{1} << 20;

Statistics copies(const Topology& topology, Count blocks, Count bytes,
                  CopyKind kind = CopyKind::Load) {
  return *run_engine(topology,
                     one_copy_program(topology, blocks, bytes, kind,
                                      kind == CopyKind::Load ? copy_and_wait : copy_and_leave));
}

// A style without fixed costs.
std::string bare_style(const Scratch& folder) {
  return "kernel: " +
         folder.write("bare.yaml", "lowering: gemm\nloads: {method: tma}\nstores: {method: tma}\n");
}

// Both are the formula of docs/accuracy.md.
TEST(ClosedForm, OnePeOneTileOneStep) {
  const Scratch folder;
  const Statistics result =
      run(plain_machine("launch.latency=50 ns"),
          bare_style(folder) +
              ", m: 64, n: 64, k: 64, tile_m: 64, tile_n: 64, tile_k: 64, stages: 2, warps: 4");
  const double load = 2 * 8192 / 64.0 + 100;
  const double mma = 2 * 64 * 64 * 64 / 4096.0;
  const double convert = 64 * 64 / 128.0;
  const double store = 8192 / 64.0 + 100;
  EXPECT_NEAR(nanoseconds(result.time), 50 + load + mma + convert + store, 0.01);
}

TEST(ClosedForm, OneTileOnTheChiplet) {
  const Statistics result =
      run(chiplet_in_small_tiles(),
          "m: 32, n: 32, k: 64, cubes_per_sip: 1, pes_per_cube: 1, resident: a");
  const double latency = 8 + 2 * 2 + 0.5;
  // The PCIe endpoint, three CPUs and the scheduler; a UCIe connection; routers 1, 2, 2, 1 and 0.
  const double launch = 23 + 16 + 5 * 2 + 4 * 0.03;
  EXPECT_NEAR(nanoseconds(result.time), launch + 2 * (16 + latency) + 16.384 + 4 + (8 + latency),
              0.01);
}

TEST(ClosedForm, ADeepPipelineRunsAtTheMatrixRateAndOneStageDoesNot) {
  const Scratch folder;
  const auto step_time = [&](int stages) {
    const auto time = [&](int steps) {
      return run(plain_machine(),
                 bare_style(folder) +
                     ", m: 256, n: 128, tile_m: 256, tile_n: 128, tile_k: 64, warps: 8, k: " +
                     std::to_string(64 * steps) + ", stages: " + std::to_string(stages))
          .time;
    };
    return nanoseconds(time(40) - time(20)) / 20;
  };
  const double mma = 2 * 256 * 128 * 64 / 4096.0;
  const double load = (256 + 128) * 64 * 2 / 64.0 + 100;
  EXPECT_NEAR(step_time(4), mma, 0.01);
  EXPECT_NEAR(step_time(1), mma + load, 0.01);
}

TEST(ClosedForm, AThreeGibibyteTransferTakesBytesOverBandwidth) {
  const Count bytes = 3072 * kMebibyte;
  const Statistics result = copies(plain_machine(), 1, bytes);
  EXPECT_NEAR(nanoseconds(result.time), static_cast<double>(bytes) / 64 + 100, 0.01);
  EXPECT_EQ(result.traffic.memory_read, Bytes(bytes));
}

TEST(ClosedForm, PesShareOneLink) {
  const Statistics result =
      copies(plain_machine("pe.count=64; cube.bandwidth=16 B/cycle"), 64, kMebibyte);
  EXPECT_NEAR(result.cycles.real(), 4'194'304 + 100, 0.01);
  EXPECT_LE(result.of(ResourceKind::Link).highest, 1);
  EXPECT_GT(result.of(ResourceKind::Link).highest, 0.999);
  EXPECT_EQ(result.of(ResourceKind::Link).busiest, "sip0.crossbar -> sip0.cube0");
}

TEST(ClosedForm, OverlappingTransfersInterleave) {
  // Were the first served whole before the second, its PE would be idle for half the run.
  EXPECT_LT(copies(plain_machine("pe.count=2"), 2, 16 * kMebibyte).time_in(PeState::Idle), 0.01);
}

TEST(ClosedForm, BytesInFlightLimitBandwidth) {
  const Statistics result =
      copies(plain_machine("pe.dma.chunk=1 KiB; pe.dma.in_flight=4 KiB; memory.latency=984 ns"), 1,
             kMebibyte);
  // Four pieces of 16 ns go round each microsecond.
  EXPECT_NEAR(nanoseconds(result.time), 256 * 1000 + 3 * 16, 0.01);
}

TEST(ClosedForm, TheEndIncludesTheLastStore) {
  const Statistics result =
      copies(plain_machine("memory.latency=10000 cycles"), 1, 1024, CopyKind::Store);
  EXPECT_NEAR(result.cycles.real(), 10'000 + 16, 0.01);
}

TEST(ClosedForm, LongLatencyCostsNoMoreEventsAndIsNoDeadlock) {
  const std::string gemm =
      "m: 512, n: 512, k: 4096, tile_m: 128, tile_n: 128, tile_k: 64, stages: 2, warps: 8";
  const Statistics fast = run(bundled("h100", "memory.latency=100 cycles"), gemm);
  const Statistics slow = run(bundled("h100", "memory.latency=1000000 cycles"), gemm);
  EXPECT_GT(slow.cycles.real(), 25e6);
  EXPECT_LT(slow.activations, 2 * fast.activations);
}

TEST(Engine, ReportsProgressAsItGoes) {
  const Topology h100 = bundled("h100");
  const Kernel kernel = only_kernel(
      h100,
      workload(
          "m: 2048, n: 2048, k: 8192, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8"));
  std::vector<double> reports;
  run_engine(h100, kernel.program, {.progress = [&](double done) { reports.push_back(done); }});
  ASSERT_GT(reports.size(), 10U);
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_NEAR(reports.back(), 1, 0.1);
}

TEST(ClosedForm, AMatrixVectorProductFollowsMemoryBandwidth) {
  const std::string gemv = "m: 1, n: 8192, k: 8192";
  EXPECT_NEAR(ratio(run(bundled("h100", "memory.bandwidth=x0.5"), gemv).time,
                    run(bundled("h100"), gemv).time),
              2, 0.12);
}

TEST(ClosedForm, APinnedClockHoldsAndAFreeOneFallsUnderLoad) {
  const std::string gemm =
      "m: 4096, n: 4096, k: 2048, tile_m: 128, tile_n: 256, tile_k: 64, stages: 4, warps: 8";
  const auto megahertz = [](const Statistics& one) {
    return one.cycles.real() / microseconds(one.time);
  };
  EXPECT_NEAR(megahertz(run(bundled("h100"), gemm + ", clock_mhz: 1500")), 1500, 0.01);
  EXPECT_LT(megahertz(run(bundled("h100"), gemm)), 1750);
  EXPECT_NEAR(megahertz(run(bundled("h100"), "op: atomic_reduce, m: 512, n: 512, k: 8")), 1980, 1);
}

TEST(ClosedForm, GptProjectionsOnTheChiplet) {
  const Workload qkv =
      load_workload("gpt3_qkv", changes("tile_m=32; tile_n=32; tile_k=64; stages=4"));
  const Statistics held = simulate(bundled("chiplet"), qkv, styles()).statistics;
  // A DMA engine that is held for each round trip: 1,728 tiles of 16 ns and 12 ns of latency.
  // The launch takes up to 0.3 us to reach the furthest PE.
  EXPECT_NEAR(microseconds(held.time), 0.3 + 3.072 + 1728 * 0.028, 0.1);
  EXPECT_EQ(held.traffic.memory_read, Bytes(Count{2} * 12288 * (3 * 12288 + 128 * 32)));
  const Statistics free =
      simulate(bundled("chiplet", "pe.dma.transfers="), qkv, styles()).statistics;
  EXPECT_GT(microseconds(free.time), 31.3);
  EXPECT_LT(microseconds(free.time), 31.9);
}

TEST(ClosedForm, RemoteShardsCrossTheMesh) {
  const std::string gemm =
      "m: 32, n: 1024, k: 1024, cubes_per_sip: 4, split: columns, resident: a, placement_b: ";
  const Statistics local = run(chiplet_in_small_tiles(), gemm + "column_wise");
  const Statistics remote = run(chiplet_in_small_tiles(), gemm + "row_wise");
  EXPECT_EQ(remote.traffic.loaded, local.traffic.loaded);
  EXPECT_GT(remote.time, 2 * local.time);
}

TEST(ClosedForm, SharingOneSlotSerialisesGemmAndMath) {
  const std::string gemm =
      "m: 32, n: 512, k: 64, cubes_per_sip: 1, pes_per_cube: 1, epilogue: gelu";
  const std::string machine = "pe.dma.transfers=; pe.matrix.shares_vector_slot=";
  const Time apart = run(bundled("chiplet", machine + "false"), gemm).time;
  const Time shared = run(bundled("chiplet", machine + "true"), gemm).time;
  // All but the first of 16 MMAs would have run under MATH.
  EXPECT_NEAR(nanoseconds(shared - apart), 15 * 16.384, 20);
}

}  // namespace
}  // namespace tilesim::test
