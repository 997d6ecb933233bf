#include <fmt/core.h>

#include <numeric>

#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/attention/flash_grid.hpp"
#include "sim/ops/verify.hpp"
#include "sim/program/cursor.hpp"
#include "sim/program/occupancy.hpp"
#include "sim/table/csv.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

const std::string one_head = "op: attention, q_heads: 1, clock_mhz: 1000, cache: warm, ";

Kernel kernel_of(const std::string& pairs) {
  return only_kernel(bundled("h100"), workload("op: attention, " + pairs));
}

// At 1 GHz, from two lengths.
double cycles_a_step(const std::string& pairs, Count tile_n) {
  const auto time = [&](Count steps) {
    const std::string keys = ", seq_kv: " + std::to_string(steps * tile_n);
    return nanoseconds(run(bundled("h100"), one_head + pairs + keys).time);
  };
  return (time(48) - time(16)) / 32;
}

TEST(TaskDeal, ABlockThatFinishesFirstTakesTheNextTask) {
  const std::vector<Count> steps{9, 1, 1, 1, 9, 1};
  const FlashGrid grid{GroupShares::even(1, std::ssize(steps)),
                       [&](RoleBuilder& /*role*/, const Index& task) {
                         return FlashTask{.steps = Lookup("steps", steps)[task]};
                       }};
  const Program program{};
  const auto tasks_of = [&](const TaskDeal& deal, Count block) {
    RoleBuilder role("block", 1);
    deal.loop(role, [&](const Index& task) { role.set_lock(task); });
    const Launch launch{.name = "deal", .roles = {std::move(role).finish()}};
    const LaunchCode code(program, launch, false);
    Cursor cursor(code, 0, {block});
    std::vector<Count> tasks;
    while (const Instruction* next = cursor.next()) {
      tasks.push_back(std::get<SetLock>(*next).lock);
    }
    return tasks;
  };
  TaskDeal deal(grid.tasks, GroupShares::even(1, 2));
  EXPECT_THAT(tasks_of(deal, 0), ::testing::ElementsAre(0, 2, 4));
  deal.balance(grid);
  EXPECT_THAT(tasks_of(deal, 0), ::testing::ElementsAre(0, 5));
  EXPECT_THAT(tasks_of(deal, 1), ::testing::ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(tasks_of({GroupShares::even(2, 6), GroupShares::even(2, 4)}, 2),
              ::testing::ElementsAre(3, 5));
}

// Nsight Compute counts just these bytes on an H200.
TEST(Attention, CudnnReadsItsInputsOnceWhileAHeadFitsInTheCache) {
  const Statistics causal = run(bundled("h200"),
                                "op: attention, kernel: cudnn, q_heads: 32, kv_heads: 32, seq_q: "
                                "16384, seq_kv: 16384, head_dim: 128, causal: 1");
  EXPECT_NEAR(causal.traffic.memory_read.real() / (3 * 32 * 16384 * 128 * 2), 1, 0.01);
}

TEST(Attention, ALibraryPicksItsTileByHeadDimAndMask) {
  const auto tile = [](const std::string& pairs) {
    const Tiling tiling = kernel_of("q_heads: 2, seq_q: 512, seq_kv: 512, " + pairs).tiling;
    return std::pair{*tiling.tile_m, *tiling.tile_n};
  };
  using Tile = std::pair<Count, Count>;
  EXPECT_EQ(tile("kernel: flash3, head_dim: 40"), Tile(192, 192));
  EXPECT_EQ(tile("kernel: flash3, head_dim: 128"), Tile(128, 176));
  EXPECT_EQ(tile("kernel: flash3, head_dim: 128, causal: 1"), Tile(128, 128));
  EXPECT_EQ(tile("kernel: flash2, head_dim: 256, causal: 1"), Tile(64, 64));
}

TEST(Attention, PersistentBlocksDoEveryStepOnce) {
  const std::string heads =
      "kernel: flash3, batch: 7, q_heads: 11, head_dim: 128, seq_q: 512, seq_kv: 512, causal: 1";
  EXPECT_EQ(kernel_of(heads).program.launches[0].blocks(), 132);
  const Count steps = Count{7} * 11 * (1 + 2 + 3 + 4);
  // Two warpgroups, each with a QK and a PV.
  EXPECT_EQ(run(bundled("h100"), "op: attention, " + heads).mmas, steps * 2 * 2);
}

TEST(Attention, EveryLoopComputesTheRightResult) {
  const Topology three_pes = bundled("h100", "pe.count=3; cube.count=1; cube.sizes=3");
  const std::string heads = "op: attention, batch: 2, q_heads: 6, kv_heads: 3, head_dim: 40, ";
  const std::string paged = "page_size: 16, tile_m: 128, tile_n: 32, stages: 1, warps: 8";
  for (const std::string& kernel : std::vector<std::string>{
           "flash3", "flash3, " + paged, "cudnn", "flash2", "cuda_attention, " + paged,
           "triton_attention, tile_m: 64, tile_n: 32, stages: 1, warps: 8",
           "triton_attention, tile_m: 32, tile_n: 32, stages: 1, warps: 4"}) {
    for (const char* shape : {"seq_q: 200, seq_kv: 410, causal: 1",
                              "seq_q: [150, 20], seq_kv: [300, 90], causal: 1, window: 70"}) {
      const std::string pairs = fmt::format("{}{}, kernel: {}", heads, shape, kernel);
      const Workload given = workload(pairs);
      const Verification result = verify(given, only_kernel(three_pes, given).program);
      EXPECT_TRUE(result.passed) << kernel << ", " << shape << ": " << result.worst;
      EXPECT_GT(run(three_pes, pairs).mmas, 0);
    }
  }
}

TEST(Attention, ValuesMayBeNarrowerThanKeysOrAPartOfThem) {
  const std::string heads =
      "op: attention, q_heads: 6, kv_heads: 2, head_dim: 128, v_head_dim: 64, ";
  const std::string prefill = ", seq_q: 150, seq_kv: 300, causal: 1";
  const std::string decoding = ", seq_q: 1, seq_kv: 300, partition: 128";
  const Topology two_pes = bundled("h100", "pe.count=2; cube.count=1; cube.sizes=2");
  for (const std::string& kernel :
       std::vector<std::string>{"flash3" + prefill, "flash2" + prefill,
                                "latent_decode, tile_m: 64, tile_n: 64" + decoding,
                                "triton_decode, tile_n: 32, stages: 1" + decoding,
                                "cuda_decode, tile_n: 32, warps: 2" + decoding}) {
    for (const char* latent : {"0", "1"}) {
      const std::string pairs = fmt::format("{}latent: {}, kernel: {}", heads, latent, kernel);
      const Workload given = workload(pairs);
      EXPECT_TRUE(verify(given, only_kernel(two_pes, given).program).passed) << pairs;
      EXPECT_GT(run(two_pes, pairs).mmas, 0);
    }
  }
}

TEST(Attention, CappedScoresAreRightUnderMasksAndCostATanhEach) {
  const std::string heads = "op: attention, q_heads: 4, kv_heads: 2, head_dim: 64, seq_kv: 300, ";
  const std::string masked = ", seq_q: 70, causal: 1, window: 100";
  for (const std::string& kernel :
       {"flash3" + masked, "triton_attention, tile_m: 32, tile_n: 32, stages: 1, warps: 4" + masked,
        std::string("cuda_decode, seq_q: 1, tile_n: 32, warps: 2, partition: 128")}) {
    const std::string plain = fmt::format("{}kernel: {}", heads, kernel);
    const Workload capped = workload(plain + ", soft_cap: 0.1");
    const Program program = only_kernel(bundled("h100"), capped).program;
    EXPECT_TRUE(verify(capped, program).passed) << kernel;
    EXPECT_FALSE(verify(workload(plain), program).passed) << kernel;
  }
  const std::string tiles =
      "kernel: cuda_attention, head_dim: 64, seq_q: 64, tile_m: 64, tile_n: 128, stages: 2, warps: "
      "4";
  // An SM has 16 special-function lanes.
  const double tanhs = 64.0 * 128 / 16;
  EXPECT_NEAR(cycles_a_step(tiles + ", soft_cap: 50", 128) - cycles_a_step(tiles, 128), tanhs,
              tanhs / 2);
}

TEST(Decoding, ALatentCacheIsLoadedOnce) {
  const std::string pairs =
      "op: attention, kernel: latent_decode, q_heads: 64, kv_heads: 1, head_dim: 576, v_head_dim: "
      "512, latent: 1, seq_q: 1, seq_kv: 1024, tile_m: 64, partition: 1024";
  // With Q, and a warp's worth of lengths.
  EXPECT_EQ(run(bundled("h100"), pairs).traffic.loaded, Bytes(2 * (1024 + 64) * 576 + 128));
  EXPECT_EQ(only_kernel(bundled("h100"), workload(pairs)).program.useful_flops,
            2 * 64 * 1024 * (576 + 512));
}

TEST(Decoding, AMergeInSlicesComputesTheRightResult) {
  const Workload given = workload(
      "op: attention, kernel: cuda_decode, q_heads: 6, kv_heads: 2, head_dim: 72, seq_q: 1, "
      "seq_kv: 1100, tile_m: 16, tile_n: 32, stages: 1, warps: 2, partition: 32");
  const Program program = only_kernel(bundled("h100"), given).program;
  EXPECT_EQ(program.launches[1].blocks(), 6 * 3);
  EXPECT_TRUE(verify(given, program).passed);
}

TEST(Attention, PingPongHidesMostOfTheSoftmax) {
  const std::string tiles =
      ", head_dim: 128, seq_q: 128, tile_m: 128, tile_n: 128, stages: 2, warps: 8";
  const double mmas = 4.0 * 128 * 128 * 128 / 4096;
  const double ping_pong = cycles_a_step("kernel: flash3" + tiles, 128);
  EXPECT_GE(ping_pong, mmas);
  EXPECT_LT(ping_pong - mmas, 0.6 * (cycles_a_step("kernel: cuda_attention" + tiles, 128) - mmas));
}

TEST(Attention, WarpgroupsThatShareRowsRepeatTheScores) {
  const auto mmas = [](const std::string& warps) {
    return run(bundled("h100"), one_head +
                                    "kernel: triton_attention, head_dim: 64, seq_q: 64, seq_kv: "
                                    "640, tile_m: 64, tile_n: 64, stages: 2, warps: " +
                                    warps)
        .mmas;
  };
  EXPECT_EQ(mmas("8") - mmas("4"), 10);
}

// What a block's spills add to its traffic in each of its four steps, in words a thread.
std::pair<Count, Count> spilled_to_l2(const Topology& topology, const std::string& tiles,
                                      Count spills) {
  const auto traffic = [&](Count words) {
    return run(topology, fmt::format("op: attention, kernel: triton_attention, q_heads: 1, seq_q: "
                                     "64, seq_kv: 256, head_dim: 256, tile_n: 64, warps: 4, "
                                     "registers: 255, spills: {}, {}",
                                     words, tiles))
        .traffic;
  };
  const Traffic with = traffic(spills);
  const Traffic without = traffic(0);
  const Count word_each_step = Count{4} * 128 * 4;
  return {(with.loaded - without.loaded).count() / word_each_step,
          (with.stored - without.stored).count() / word_each_step};
}

TEST(Attention, SpilledAddressesAreOnlyReadButSpilledSumsAreWrittenToo) {
  const Topology no_l1 = bundled("h100", "pe.scratchpad.with_cache=228 KiB");
  const std::string tiles = "tile_m: 64, stages: 3";
  // 13 words stay outside the loop and 64 are addresses. A step writes 56% of the rest.
  using Words = std::pair<Count, Count>;
  EXPECT_EQ(spilled_to_l2(no_l1, tiles, 13), Words(0, 0));
  EXPECT_EQ(spilled_to_l2(no_l1, tiles, 60), Words(47, 0));
  EXPECT_EQ(spilled_to_l2(no_l1, tiles, 124), Words(111, 26));
}

TEST(Attention, L1KeepsTheSpillsThatFitBesideSharedMemoryAndWritesThemThrough) {
  const Topology h100 = bundled("h100");
  using Words = std::pair<Count, Count>;
  // The spills and a tile take 88 KiB. Two stages leave 95 KiB, and three leave 31.
  EXPECT_EQ(spilled_to_l2(h100, "tile_m: 64, stages: 2", 124), Words(0, 26));
  EXPECT_EQ(spilled_to_l2(h100, "tile_m: 64, stages: 3", 124), Words(111, 26));
}

TEST(Attention, AStepWaitsForEachSpilledAddressEvenFromL1) {
  const std::string tiles =
      "kernel: triton_attention, head_dim: 256, seq_q: 64, tile_m: 64, tile_n: 64, stages: 2, "
      "warps: 4, registers: 255, spills: ";
  const double waits = 40 * attention_style(load_style("triton_attention")).reload.amount;
  EXPECT_NEAR(cycles_a_step(tiles + "53", 64) - cycles_a_step(tiles + "13", 64), waits, waits / 10);
}

TEST(Attention, AWarpWithNoRegisterToSpareWaitsForItsFragments) {
  const std::string tiles =
      "kernel: triton_attention, head_dim: 128, seq_q: 16, tile_m: 16, tile_n: 64, stages: 3, "
      "warps: 2, spills: 0, registers: ";
  // A warp loads all of Q and P, and half of K and V, in pairs of 16x16 fragments.
  const double pairs = (16 * (128 + 64) + 128 * 64) / 512.0;
  EXPECT_NEAR(cycles_a_step(tiles + "255", 64) - cycles_a_step(tiles + "248", 64),
              pairs * attention_style(load_style("triton_attention")).fragment_wait.amount, 5);
}

TEST(Decoding, WarpsTakeLongerToCombineMoreHeads) {
  const auto cycles = [](const std::string& heads) {
    return nanoseconds(run(bundled("h100"),
                           "op: attention, kernel: cuda_decode, clock_mhz: 1000, kv_heads: 1, "
                           "seq_q: 1, seq_kv: 64, head_dim: 256, tile_m: 16, tile_n: 16, stages: "
                           "2, warps: 1, partition: 64, q_heads: " +
                               heads)
                           .time);
  };
  // Each head is four rounds of three parts.
  const double part = attention_style(load_style("cuda_decode")).combine.amount;
  EXPECT_NEAR(cycles("16") - cycles("1"), 15 * 4 * 3 * part, 15 * part);
}

// The part of a table's kernels whose estimated footprint lets as many blocks share an SM as the
// compiler's does. Their shared memory must be exact.
double right_residency(const std::string& file) {
  const Topology h100 = bundled("h100");
  const Table table = read_csv(source_path("validation/data/") + file);
  std::vector<double> right;
  for (const TableRow& row : table.rows) {
    if (!table.cell(row, "kernel").starts_with("triton_")) {
      continue;
    }
    std::string pairs = "op: attention";
    for (const char* key : {"kernel", "q_heads", "kv_heads", "seq_q", "seq_kv", "head_dim",
                            "causal", "tile_m", "tile_n", "stages", "warps", "partition"}) {
      const std::string cell(table.cell(row, key));
      pairs += cell.empty() ? "" : ", " + std::string(key) + ": " + cell;
    }
    const Program program = only_kernel(h100, workload(pairs)).program;
    const Footprint estimated = program.launches[0].footprint;
    Footprint reported = estimated;
    reported.registers = std::stol(std::string(table.cell(row, "registers")));
    EXPECT_EQ(std::to_string(estimated.scratchpad.count()), table.cell(row, "smem_bytes")) << pairs;
    const auto blocks = [&](const Footprint& footprint) {
      return occupancy_of(h100.machine, program.pes, footprint, 1).blocks_per_pe;
    };
    right.push_back(blocks(estimated) == blocks(reported) ? 1 : 0);
  }
  return std::reduce(right.begin(), right.end()) / static_cast<double>(right.size());
}

TEST(Attention, EstimatedFootprintsGiveTheCompilersResidency) {
  EXPECT_GT(right_residency("h100_attention_more.csv"), 0.85);
  EXPECT_GT(right_residency("h100_attention_random.csv"), 0.85);
}

}  // namespace
}  // namespace tilesim::test
