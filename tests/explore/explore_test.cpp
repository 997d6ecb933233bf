#include <unistd.h>

#include "sim/base/catalog.hpp"
#include "sim/engine/engine.hpp"
#include "sim/explore/cases.hpp"
#include "sim/ops/verify.hpp"
#include "sim/table/csv.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

TEST(Workers, EveryJobIsAnsweredOnceEvenWhenAWorkerDies) {
  std::vector<std::string> answers(20);
  run_jobs(
      {3}, answers.size(),
      [](std::size_t index) {
        if (index == 7) {
          _exit(1);
        }
        return std::string(index * 50'000, 'x');
      },
      [&](std::size_t index, const std::optional<std::string>& answer) {
        answers[index] += answer ? std::to_string(answer->size()) : "died";
      });
  for (std::size_t index = 0; index < answers.size(); ++index) {
    EXPECT_EQ(answers[index], index == 7 ? "died" : std::to_string(index * 50'000));
  }
}

// What the work tells must rise from near 0 to near 1, and never leap.
void expect_steady_progress(const std::function<void(const Progress&)>& work) {
  double last = 0;
  work([&](double done) {
    EXPECT_GE(done, last);
    EXPECT_LT(done, last + 0.35);
    last = done;
  });
  EXPECT_NEAR(last, 1, 0.1);
}

TEST(Progress, MovesWithinAJobAndWithoutMmas) {
  const Topology h100 = bundled("h100");
  for (const char* pairs : {"op: rowwise, function: add, m: 8192, n: 2048, exact: true",
                            "m: 2048, n: 2048, k: 2048, cache: warm, exact: true"}) {
    std::vector<Kernel> kernels = legal_kernels(h100, workload(pairs), styles());
    kernels.resize(1);
    const auto job = [&](std::size_t /*index*/) {
      return simulate_best(h100, workload(pairs), kernels).kernel.style->name;
    };
    expect_steady_progress([&](const Progress& progress) {
      run_jobs({1, progress}, 2, job, [](std::size_t, const std::optional<std::string>&) {});
    });
  }
}

TEST(Progress, FollowsVerifying) {
  const Workload small = workload(
      "m: 256, n: 256, k: 256, kernel: triton_pointer, tile_m: 16, tile_n: 16, tile_k: 16");
  const Program program = legal_kernels(bundled("h100"), small, styles()).front().program;
  expect_steady_progress([&](const Progress& progress) { verify(small, program, progress); });
}

TEST(Predict, EqualRowsAreOneJobAndEachRefusalNamesItsOwnLine) {
  const Scratch folder;
  const Table table = read_csv(folder.write(
      "t.csv", "name,m,n,k\na,64,64,64\nb,0,64,64\nc,64,64,64\nd,0,64,64\ne,64,64,64\n"));
  const Topology h100 = bundled("h100");
  std::vector<Case> cases;
  cases.reserve(table.rows.size());
  for (const TableRow& row : table.rows) {
    cases.push_back({&table, &row, &h100});
  }
  std::vector<double> told;
  const auto rows = predict(cases, {}, {1, [&](double done) { told.push_back(done); }});
  EXPECT_THAT(told, ::testing::Contains(0.5));
  EXPECT_EQ(rows[4].status, Status::Ok);
  EXPECT_EQ(rows[4].time, rows[0].time);
  EXPECT_THAT(rows[1].reason, HasSubstr("t.csv:3"));
  EXPECT_THAT(rows[3].reason, HasSubstr("t.csv:5"));
}

TEST(Search, GivingUpEarlyNeverLosesTheBestCandidate) {
  const Topology h100 = bundled("h100");
  for (const char* pairs :
       {"m: 1536, n: 1536, k: 1024, kernel: cublas", "m: 7, n: 4096, k: 2048, cache: warm"}) {
    const Workload open = workload(pairs);
    Time best = kNever;
    for (const Kernel& kernel : legal_kernels(h100, open, styles())) {
      best =
          std::min(best, run_engine(h100, kernel.program, {open.cache == CacheState::Warm})->time);
    }
    const Result alone = simulate(h100, open, styles());
    const Result shared = simulate(h100, open, styles(), {3});
    EXPECT_EQ(alone.statistics.time, best);
    EXPECT_EQ(shared.statistics.time, best);
    EXPECT_TRUE(alone.kernel.tiling == shared.kernel.tiling);
  }
}

TEST(Bundled, EveryWorkloadHasALegalKernelWhereItShouldRun) {
  for (const std::string& machine : bundled_names(FileKind::Topology)) {
    const Topology topology = bundled(machine);
    for (const std::string& name : bundled_names(FileKind::Workload)) {
      const bool needs_hopper =
          name == "mosaic_matmul" && !machine.ends_with("h100") && !machine.ends_with("200");
      const bool outgrows_48_kib = name == "sharded_gqa" && machine == "bi_v100";
      if (!needs_hopper && !outgrows_48_kib) {
        EXPECT_NO_THROW(legal_kernels(topology, load_workload(name), styles()))
            << name << " on " << machine;
      }
    }
  }
}

}  // namespace
}  // namespace tilesim::test
