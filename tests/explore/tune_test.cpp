#include "sim/tune/tune.hpp"

#include <random>
#include <set>

#include "sim/explore/projection.hpp"
#include "sim/explore/race.hpp"
#include "sim/explore/time_bound.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

Exploration tuned(const std::string& name, const std::string& machine, const std::string& fixed,
                  const TuneOptions& options = {}, int processes = 1) {
  Machines machines(machine, {});
  return tune(WorkloadSubject(name, changes(fixed)), machines, options, {processes});
}

std::string of_winner(const Exploration& tuning, const std::string& column) {
  return std::string(tuning.table.cell(tuning.table.rows.front(), column));
}

TEST(Tune, EveryKindOfKernelHasASpaceToSearch) {
  const Scratch folder;
  for (const std::string keys :
       {"kernel: flaggems_streamk, m: 128, n: 128, k: 256",
        "op: rowwise, function: add, m: 8, n: 4096",
        "op: attention, kernel: flash3, q_heads: 1, seq_q: 256, seq_kv: 256, head_dim: 64",
        "op: atomic_reduce, m: 64, n: 64, k: 2"}) {
    const Exploration tuning = tuned(folder.write("w.yaml", "{" + keys + "}"), "h100", "");
    EXPECT_GE(tuning.table.rows.size(), 5U) << keys;
  }
}

TEST(TimeBound, NoKernelBeatsItAndALeastRemainderNeverGivesUpAWinner) {
  for (const auto& [machine, pairs] :
       {std::pair{"h100", "m: 1100, n: 1300, k: 520, kernel: triton_pointer"},
        {"h100", "m: 1024, n: 1024, k: 64, kernel: triton_tma, cache: warm"},
        {"h100", "m: 1024, n: 1024, k: 256, kernel: mosaic, stages: 2, group_n: 4"},
        {"h100", "m: 1024, n: 768, k: 1024, kernel: cuda_tma, duty: sustained"},
        {"h100", "m: 3, n: 2048, k: 1024, kernel: cublas, clock_mhz: 2500"},
        {"a100", "m: 500, n: 900, k: 333, dtype: f32, cache: warm"},
        {"h100", "op: attention, q_heads: 4, head_dim: 64, seq_q: 900, seq_kv: 900, causal: true"},
        {"bi_v100", "op: attention, q_heads: 2, head_dim: 64, seq_q: 512, seq_kv: 512, window: 99"},
        {"h100", "op: attention, q_heads: 8, head_dim: 128, seq_q: 1, seq_kv: 3000"}}) {
    const Topology topology = bundled(machine, "pe.count=16; cube.count=1");
    const Workload open = workload(pairs);
    for (const Kernel& kernel : legal_kernels(topology, open, styles())) {
      const Time time = simulate_best(topology, open, {kernel}).longest_pass;
      const Time least = TimeBound(topology, open, kernel).least();
      EXPECT_LE(least, time) << pairs;
      EXPECT_GT(least, time / 20) << pairs;
      EXPECT_TRUE(simulate_within(topology, open, {kernel}, time).has_value()) << pairs;
    }
  }
}

TEST(TimeBound, ASampleOfALargeLaunchStaysBelowTheWholeCount) {
  const Topology h100 = bundled("h100");
  for (const std::string pairs :
       {"m: 5000, n: 3001, k: 200, kernel: triton_pointer",
        "op: attention, kernel: cuda_attention, q_heads: 24, head_dim: 64, seq_q: 1500, seq_kv: "
        "1500, causal: true"}) {
    for (const Kernel& kernel : legal_kernels(h100, workload(pairs), styles())) {
      const TimeBound sampled(h100, workload(pairs), kernel);
      const TimeBound counted(h100, workload(pairs + ", exact: true"), kernel);
      EXPECT_LE(sampled.least(), counted.least()) << pairs;
      EXPECT_NEAR(ratio(sampled.likely(), counted.likely()), 1, 0.2) << pairs;
    }
  }
}

// Entrants whose times and projections are known.
struct MadeUpRace {
  std::vector<Entrant> entrants;
  std::vector<Time> times;
  std::vector<Time> projected;

  std::vector<Fate> fates(RaceRules rules, int processes = 1) const {
    const auto attempt = [&](std::size_t index, Time deadline, Projections projections) {
      const bool trusts = projections == Projections::Trusted;
      return times[index] > deadline || (trusts && projected[index] > deadline)
                 ? Attempt{Fate::GivenUp}
                 : Attempt{Fate::Finished, times[index], projected[index]};
    };
    std::vector<Fate> all;
    for (const Placing& placing : race(entrants, rules, {processes}, attempt)) {
      all.push_back(placing.fate);
    }
    return all;
  }
};

MadeUpRace random_race(unsigned seed) {
  std::mt19937 random(seed);
  MadeUpRace field;
  for (int index = 0; index < 60; ++index) {
    const Time time(100 + random() % 100);
    field.entrants.push_back(
        {time - Time(random() % 60), Time(random() % 100), random() % 3 == 0, random() % 4 == 0});
    field.times.push_back(time);
    field.projected.push_back(time + Time(random() % 8 == 0 ? random() % 50 : 0));
  }
  return field;
}

TEST(Race, StrictPlacingsDependNeitherOnTheWorkersNorOnTheGuesses) {
  MadeUpRace field = random_race(3);
  const std::vector<Fate> expected = field.fates({.places = 3});
  EXPECT_THAT(expected, ::testing::IsSupersetOf({Fate::RuledOut, Fate::GivenUp}));
  for (std::size_t index = 0; index < field.times.size(); ++index) {
    const Time time = field.times[index];
    const auto faster = std::ranges::count_if(field.times, [&](Time t) { return t < time; });
    EXPECT_TRUE(faster >= 3 || expected[index] == Fate::Finished);
    field.entrants[index].likely = time;
  }
  EXPECT_EQ(field.fates({.places = 3}), expected);
  EXPECT_EQ(field.fates({.places = 3}, 4), expected);
}

TEST(Race, WrongProjectionsDoNotMakePlacingsDependOnTheWorkers) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const MadeUpRace field = random_race(seed);
    const RaceRules rules{.places = 3, .projections = Projections::Checked};
    EXPECT_EQ(field.fates(rules, 7), field.fates(rules)) << seed;
  }
}

TEST(Race, AProjectionThatProvesTooHighBringsBackThoseThatWereGivenUp) {
  const MadeUpRace field{{{}, {}}, {Time(120), Time(100)}, {Time(130), Time(170)}};
  EXPECT_THAT(field.fates({.projections = Projections::Trusted}),
              ::testing::ElementsAre(Fate::Finished, Fate::GivenUp));
  EXPECT_THAT(field.fates({.projections = Projections::Checked}),
              ::testing::ElementsAre(Fate::GivenUp, Fate::Finished));
}

TEST(TimeProjection, FindsALoserEarlyAndStaysBelowItsTime) {
  const Topology topology = bundled("h100", "pe.count=16; cube.count=1");
  const std::string tiles = "kernel: cuda_tma, tile_m: 128, tile_n: 128, tile_k: 64, stages: 3, ";
  for (const std::string& pairs :
       {tiles + "m: 65536, n: 4096, k: 2048",
        // The first groups wait for memory, and the last does not.
        tiles + "n: 16384, k: 8192, groups: [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 2000]",
        std::string("op: rowwise, function: rms_norm, m: 65536, n: 4096")}) {
    const Program program = legal_kernels(topology, workload(pairs), styles()).front().program;
    TimeProjection projection(topology, program, false);
    Time early{};
    Time highest{};
    const auto follow = [&](const Milestone& at) {
      highest = std::max(highest, at.now + projection.left_of_launch(at));
      early = at.done < 0.2 ? highest : early;
      return false;
    };
    const Time time = run_engine(topology, program, {.gives_up = follow, .exact = true})->time;
    EXPECT_LE(ratio(highest, time), 1.003) << pairs;
    EXPECT_GT(ratio(early, time), 0.6) << pairs;
  }
}

TEST(Tune, PruningKeepsTheFastestAndTheSameRowsForAnyWorkers) {
  const std::string shape = "m=2048; n=2048; k=256; group_n=4";
  const Table all = tuned("mosaic_matmul", "h100", shape, {.places = kMostTunedPoints}).table;
  const Table alone = tuned("mosaic_matmul", "h100", shape, {.places = 3}).table;
  const Table shared = tuned("mosaic_matmul", "h100", shape, {.places = 3}, 3).table;
  ASSERT_EQ(alone.rows.size(), 48);
  EXPECT_EQ(alone.cell(alone.rows.back(), "status"), "pruned");
  for (std::size_t row = 0; row < alone.rows.size(); ++row) {
    EXPECT_EQ(alone.rows[row].cells, shared.rows[row].cells);
    EXPECT_TRUE(row >= 3 || alone.rows[row].cells == all.rows[row].cells);
  }
}

TEST(Tune, SplitsTheSumOnlyWhereTilesAreTooFew) {
  const auto schedules = [](const std::string& shape) {
    return tuned("streamk_gemm", "h100",
                 "kernel=generic_gemm; schedule=; tile_m=128; tile_n=128; " + shape);
  };
  const Exploration deep = schedules("m=256; n=256; k=16384");
  EXPECT_THAT(of_winner(deep, "schedule"), ::testing::AnyOf("split_k", "stream_k"));
  EXPECT_THAT(joined(deep.notes), HasSubstr("wins: it is"));
  const Exploration even = schedules("m=1536; n=1408; k=256");
  EXPECT_EQ(of_winner(even, "schedule"), "data_parallel");
  EXPECT_THAT(joined(even.notes), HasSubstr("No other schedule beats data_parallel"));
}

TEST(Tune, PartitionsALongDecodeToFillTheMachine) {
  const Exploration tuning = tuned("qwen_decode", "h100", "seq_kv=16384");
  EXPECT_LE(std::stoi(of_winner(tuning, "partition")), 1024);
  EXPECT_THAT(joined(tuning.notes), HasSubstr("Decoding: partitions of"));
}

TEST(Tune, CoversTheWholeSpaceOfTheBiV100WithAReasonForEachRefusal) {
  const Exploration tuning = tuned("qwen_attention", "bi_v100", "seq_q=128; seq_kv=128");
  const Table& table = tuning.table;
  std::set<std::vector<std::string_view>> points;
  for (const TableRow& row : table.rows) {
    points.insert({table.cell(row, "tile_m"), table.cell(row, "tile_n"), table.cell(row, "warps"),
                   table.cell(row, "stages"), table.cell(row, "pre_load_v")});
    if (table.cell(row, "status") == "refused") {
      EXPECT_THAT(std::string(table.cell(row, "reason")), HasSubstr("bi_v100"));
    } else {
      EXPECT_LE(std::stoi(std::string(table.cell(row, "predicted_smem_bytes"))), 48 * 1024);
    }
  }
  EXPECT_EQ(table.rows.size(), 4 * 4 * 3 * 2 * 2);
  EXPECT_EQ(points.size(), table.rows.size());
  EXPECT_THAT(joined(tuning.notes), HasSubstr("Prefill blocks"));
}

}  // namespace
}  // namespace tilesim::test
