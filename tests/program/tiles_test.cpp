#include <fmt/core.h>

#include <random>
#include <regex>

#include "sim/base/catalog.hpp"
#include "sim/ops/tiles/tiles_operation.hpp"
#include "sim/ops/verify.hpp"
#include "sim/program/text/text.hpp"
#include "sim/report/run_report.hpp"
#include "tests/fuzz/parsers.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

constexpr const char* kSmallTiledGemm =
    "m: 256, n: 256, k: 256, kernel: cuda_tma, tile_m: 128, tile_n: 128, tile_k: 64, stages: 3";

Workload tiles_workload(const std::string& text, const std::string& assignments = "") {
  const Scratch scratch;
  return load_workload(scratch.write("k.tiles", text), changes(assignments));
}

Result run_tiles(const Topology& topology, const std::string& text) {
  return simulate(topology, tiles_workload(text), styles());
}

std::string lowered_text(const Topology& topology, const Workload& one) {
  return tiles_text(topology, one, legal_kernels(topology, one, styles()).front().program);
}

std::string edited(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string seed_program(const std::string& name) {
  return read_file(source_path("tests/fuzz/corpus/tiles/good_" + name));
}

void expect_same_time_as_text(const Topology& topology, const Workload& one) {
  const Kernel kernel = legal_kernels(topology, one, styles()).front();
  const std::string text = tiles_text(topology, one, kernel.program);
  const Statistics direct = simulate_best(topology, one, {kernel}).statistics;
  const Statistics read = run_tiles(topology, text).statistics;
  EXPECT_EQ(read.time, direct.time) << text;
  EXPECT_EQ(read.skipped, direct.skipped);
  EXPECT_EQ(read.traffic.memory_read, direct.traffic.memory_read);
}

TEST(TilesFiles, EveryBundledWorkloadTakesTheSameTimeAsText) {
  for (const std::string& name : bundled_names(FileKind::Workload)) {
    SCOPED_TRACE(name);
    const Workload one = load_workload(name);
    expect_same_time_as_text(bundled(one.program ? "chiplet" : "h100", "sip.count=2"), one);
  }
}

TEST(TilesFiles, EveryKindOfKernelTakesTheSameTimeAsText) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"h100", "m: 700, n: 520, k: 904, kernel: cuda_tma, schedule: stream_k"},
      {"h100", "m: 512, n: 512, k: 512, kernel: mosaic, cluster_m: 2, cache: warm"},
      {"h100", "m: 90, n: 100, k: 3000, split_k: 4, epilogue: [bias, gelu], duty: sustained"},
      {"h100", "m: 640, n: 640, k: 999, kernel: flaggems_streamk, clock_mhz: 1234.5"},
      {"a100", "groups: [5, 300, 0, 77], n: 200, k: 64, target_pes: [1, 5, 9]"},
      {"dgx_h100", "m: 512, n: 512, k: 128, sips: 4, placement_a: row_wise"},
      {"dgx_h100", "op: all_reduce, device: sip, devices: 8, bytes: 3 MB"},
      {"dgx_h100", "op: all_to_all, device: sip, devices: 3, bytes: 96 kB"},
      {"chiplet", "op: all_gather, device: pe, devices: 12, bytes: 96 kB"},
      {"chiplet", "m: 100, n: 300, k: 200, cubes_per_sip: 2, pes_per_cube: 3"},
      {"h100",
       "op: attention, q_heads: 4, seq_q: [300, 70], seq_kv: [300, 900], head_dim: 64, "
       "causal: 1, window: 200"},
      {"h100",
       "op: attention, q_heads: 8, seq_q: 900, seq_kv: 900, head_dim: 128, causal: 1, "
       "kernel: flash3"},
      {"h100", "op: attention, q_heads: 8, kv_heads: 2, seq_q: 1, seq_kv: 5000, head_dim: 64"},
      {"bi_v100", "op: rowwise, function: rms_norm, m: 100, n: 1000"},
      {"h100", "op: atomic_reduce, m: 100, n: 520, k: 7, dtype: f32"}};
  for (const auto& [machine, pairs] : cases) {
    SCOPED_TRACE(pairs);
    expect_same_time_as_text(bundled(machine), workload(pairs));
  }
}

TEST(TilesFiles, AGemmIsAPageWhateverItsSize) {
  const auto lines = [](Count side) {
    const std::string text = lowered_text(
        bundled("h100"), workload(fmt::format("m: {0}, n: {0}, k: {0}, kernel: cuda_tma", side)));
    return std::ranges::count(text, '\n');
  };
  EXPECT_LE(lines(65536), lines(4096));
  EXPECT_LT(lines(4096), 80);
}

TEST(TilesFiles, TheManualsExampleDoesItsGemmsWork) {
  const std::string page = read_file(source_path("docs/tiles.md"));
  const std::size_t begin = page.find("tiles 1\n");
  const Result result =
      run_tiles(bundled("h100"), page.substr(begin, page.find("```", begin) - begin));
  EXPECT_EQ(result.kernel.program.useful_flops, 2 * 1024 * 1024 * 512);
  EXPECT_EQ(result.statistics.traffic.memory_read, Bytes(2 * 2 * 1024 * 512));
  EXPECT_EQ(result.statistics.traffic.stored, Bytes(2 * 1024 * 1024));
}

TEST(TilesFiles, AFileCutAnywhereIsRefused) {
  const std::string text = lowered_text(bundled("h100"), workload(kSmallTiledGemm));
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    // Without its checksum, the program is whole.
    if (!trimmed(text.substr(0, size)).ends_with("\nend")) {
      EXPECT_THROW(read_tiles(text.substr(0, size), "k.tiles"), InputError) << size;
    }
  }
}

TEST(TilesFiles, SavingItAnotherWayChangesNothing) {
  const Topology topology = bundled("h100", "pe.count=32; cube.count=2; cache.capacity=x0.25");
  const std::string text = lowered_text(
      topology, workload("kernel: mosaic, m: 4096, n: 65536, k: 2048, tile_m: 128, tile_n: 128, "
                         "tile_k: 64, stages: 4, cluster_m: 1, cluster_n: 1, group_n: 4"));
  const Statistics clean = run_tiles(topology, text).statistics;
  ASSERT_GT(clean.skipped, Time::zero());
  const auto with = [&](const char* from, const char* to) {
    return std::regex_replace(text, std::regex(from), to);
  };
  for (const std::string& saved : {"\xEF\xBB\xBF" + with("\n", "\r\n"), with("  ", "\t"),
                                   with("\n", "  # why\n\n"), with(", ", " ,")}) {
    const Statistics read = run_tiles(topology, saved).statistics;
    EXPECT_EQ(read.time, clean.time);
    EXPECT_EQ(read.skipped, clean.skipped);
  }
}

TEST(TilesFiles, AnEditedProgramCountsItsOwnFlops) {
  const Topology topology = bundled("h100");
  const std::string text = lowered_text(topology, workload(kSmallTiledGemm));
  EXPECT_EQ(
      run_tiles(topology, edited(text, "clusters=4", "clusters=2")).kernel.program.useful_flops,
      256 * 256 * 256);
}

TEST(TilesFiles, TheCommandLineOverridesTheWorkloadLine) {
  const std::string text = seed_program("gather_and_mutex");
  EXPECT_EQ(tiles_workload(text).name, "pages");
  EXPECT_EQ(tiles_workload(text).cache, CacheState::Warm);
  EXPECT_EQ(tiles_workload(text, "cache=cold").cache, CacheState::Cold);
}

TEST(TilesFiles, AnEditedProgramIsVerifiedAgainstItsOperation) {
  const Topology topology = bundled("h100");
  const std::string text = lowered_text(topology, workload(kSmallTiledGemm));
  const auto verified = [&](const std::string& changed) {
    const Workload one = tiles_workload(changed);
    return verify(one, only_kernel(topology, one).program);
  };
  EXPECT_TRUE(verified(text).passed);
  EXPECT_FALSE(verified(edited(text, "accumulate=step > 0", "accumulate=step > 1")).passed);
  EXPECT_THAT(verified(edited(text, "wait_mma 0", "wait_mma 2")).hazard, HasSubstr("accumulator"));
  EXPECT_THAT(
      error_of([&] { check_verifiable(tiles_workload(edited(text, "(256, 256)", "(512, 256)"))); }),
      HasSubstr("tensors unchanged"));
}

// The declarations end on line 7.
std::string one_role(const std::string& statements, const std::string& element = "dtype=f16") {
  return fmt::format(R"(tiles 1
tensor T: {0}, extent=(64, 64), granule=(32, 64)
table t: 5, 2
launch k: clusters=1
  buffer b: {0}, extent=(32, 64), slots=2
  barrier done: slots=2
  copy get: tensor=T, buffer=b, box=(32, 64)
  role worker: warps=1
    {1}
end
)",
                     element, std::regex_replace(statements, std::regex("\n"), "\n    "));
}

TEST(TilesFiles, AnElementTakesItsBits) {
  for (const int bits : {1, 4, 16, 64}) {
    const std::string text = one_role("copy get", fmt::format("dtype=i8, bits={}", bits));
    EXPECT_EQ(run_tiles(bundled("h100"), text).statistics.traffic.memory_read,
              Bytes(32 * 8) * bits);
  }
}

TEST(TilesFiles, TwoViewsOfTheSameBytesMeetInTheCache) {
  const Traffic traffic = run_tiles(bundled("h100"), one_role(R"(copy get, at=(16, 0)
copy get, slot=1:
  for row in range(32):
    run row * 128, length=32, to=row * 64)"))
                              .statistics.traffic;
  EXPECT_EQ(traffic.loaded, Bytes(2 * (32 * 64 + 32 * 32)));
  // Half of the gathered rows lie in the box.
  EXPECT_EQ(traffic.memory_read, Bytes(2 * (32 * 64 + 16 * 32)));
}

TEST(TilesFiles, RunsThatLieEndToEndAreAskedForTogether) {
  const auto time_of = [](const char* runs) {
    return run_tiles(bundled("h100"), one_role(std::string("copy get:\n") + runs)).statistics.time;
  };
  EXPECT_EQ(time_of("  for i in range(2048):\n    run i, length=1, to=i"),
            time_of("  run 0, length=2048, to=0"));
}

TEST(TilesFiles, GatheredRowsTravelTogetherAsThoseOfABoxDo) {
  const auto run_of = [](const char* statements) {
    const std::string text = std::regex_replace(
        one_role(statements), std::regex(R"(granule=\(32, 64\))"), "granule=(1, 64)");
    return run_tiles(bundled("h100"), text).statistics;
  };
  const Statistics gathered =
      run_of("copy get:\n  for row in range(32):\n    run row * 128, length=64, to=row * 64");
  const Statistics box = run_tiles(bundled("h100"), one_role("copy get")).statistics;
  EXPECT_EQ(gathered.traffic.memory_read, box.traffic.memory_read);
  EXPECT_NEAR(ratio(gathered.time, box.time), 1, 0.03);
}

TEST(TilesFiles, ALoadOfNarrowRowsBringsInTheirSectors) {
  const std::string text =
      std::regex_replace(one_role("copy get\ncopy get, at=(0, 15)"),
                         std::regex(R"(box=\(32, 64\))"), "box=(32, 1), by_sector=true");
  EXPECT_EQ(run_tiles(bundled("h100"), text).statistics.traffic.memory_read, Bytes(32 * 32));
}

TEST(TilesFiles, ARoundOnDemandGoesToTheClusterThatIsReady) {
  const auto rounds_of_work = [](const char* loop) {
    const std::string text = fmt::format(R"(tiles 1
table length: 9, 1, 1, 1, 9, 1
launch k: clusters=2
  barrier done: slots=1
  vector work: stall=10000
  role leader: warps=1
    for task in {0}(cluster, 6, 2):
      for step in range(length[task]):
        vector work
        arrive done
  role follower: warps=1
    let steps = 0
    for task in {0}(cluster, 6, 2):
      steps = steps + length[task]
      wait done, phases=steps
end
)",
                                         loop);
    return nanoseconds(run_tiles(plain_machine("pe.count=2"), text).statistics.time) / 10000;
  };
  EXPECT_NEAR(rounds_of_work("range"), 9 + 1 + 9, 0.1);
  // The second cluster takes three short tasks and a long one.
  EXPECT_NEAR(rounds_of_work("on_demand"), 1 + 1 + 1 + 9, 0.1);
}

TEST(TilesFiles, TheEndOfADirtyTensorStartsInTheCache) {
  const auto missed = [](const char* statement) {
    const std::string text =
        std::regex_replace(one_role(statement), std::regex(R"(extent=\(64, 64\))"),
                           "extent=(1048576, 64), dirty=true");
    return run_tiles(bundled("h100"), text).statistics.traffic.memory_read;
  };
  EXPECT_EQ(missed("copy get, at=(1048544, 0)"), Bytes(0));
  EXPECT_EQ(missed("copy get"), Bytes(2 * 32 * 64));
}

TEST(TilesFiles, AMistakeIsNamedWithItsLine) {
  const std::vector<std::pair<const char*, const char*>> mistakes{
      {"copy get, at=(64, 0)", "outside the tensor T"},
      {"copy get, slot=2", "the slot of b is 2"},
      {"copy get, in_buffer=(1, 0)", "outside the buffer b"},
      {"copy get:\n  run 4090, length=8, to=0", "outside the tensor T"},
      {"wait done[2]", "from 0 to 1"},
      {"wait done[t[2]]", "t[2] is outside t"},
      {"wait done[1 // cluster]", "divides by zero"},
      {"wait done[search(t, 1)]", "never fall"},
      {"while 1:\n  wait_mma 0", "may never end"},
      {"for i in range(0, 5, cluster):\n  fence", "would never end"},
      {"for i in on_demand(5):\n  fence", "on_demand(first, end, clusters)"},
      {"for i in on_demand(0, 5, 2):\n  fence", "must be on_demand(0, 5, 1)"},
      {"for i in on_demand(0, 5, 1):\n  return", "without a 'return'"},
      {"cluster = 1", "cannot be assigned to"},
      {"wait done[x]", "'x', which is not known"},
      {"wiat done", "Did you mean 'wait'?"},
      {"copy get, slots=1", "Did you mean 'slot'?"},
      {"wait done[1 / 2]", "only + - * // and %"},
      {"run 0, length=1, to=0", "stands nowhere else"},
      {"else:", "follows no 'if'"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT(error_of([&] { run_tiles(bundled("h100"), one_role(mistake.first)); }),
                AllOf(HasSubstr("k.tiles:9"), HasSubstr(mistake.second)));
  }
  EXPECT_THAT(
      error_of([] { run_tiles(bundled("h100"), one_role("for i in range(inf):\n  fence")); }),
      AllOf(HasSubstr("k.tiles:9"), HasSubstr("2^32")));
  EXPECT_THAT(error_of([] { run_tiles(bundled("a100"), one_role("copy get")); }),
              AllOf(HasSubstr("k.tiles:4"), HasSubstr("a100 has no copies with method=tma")));
  EXPECT_THAT(error_of([] { tiles_workload("tiles 2\nend\n"); }), HasSubstr("not format 1"));
}

TEST(TilesFiles, ADeadlockNamesItsLine) {
  for (const char* stuck : {"wait done",
                            "let held = update load, word=3\nwhile held == 0:\n"
                            "  held = update load, word=3"}) {
    EXPECT_THAT(
        [&] {
          run_tiles(bundled("h100"), one_role("source \"mine.py:4\"\n" + std::string(stuck)));
        },
        ::testing::ThrowsMessage<Deadlock>(AllOf(HasSubstr("k.tiles:1"), HasSubstr("mine.py:4"))));
  }
}

TEST(TilesFiles, TimeIsSharedOutAmongTheSourceLines) {
  const Topology topology = bundled("h100");
  const std::string text = edited(
      one_role(
          "source \"a.py:1\"\nvector pause\nsource \"a.py:2\"\nfor i in range(3):\n  vector pause"),
      "  role", "  vector pause: stall=1000\n  role");
  const Workload one = tiles_workload(text);
  const Json lines =
      run_report(topology.machine, one, simulate(topology, one, styles()), {}).json["lines"];
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0]["source"], "a.py:2");
  EXPECT_NEAR(lines[0]["share"], 0.75, 1e-3);
  EXPECT_EQ(lines[1]["doing"]["vector"], 1.0);
}

// Any end but acceptance or a clean refusal throws.
TEST(TilesFiles, NoNumberBreaksTheReaderOrTheEngine) {
  constexpr std::array kNumbers{"0",  "1",     "-1",         "3",
                                "33", "65535", "2147483647", "9223372036854775807"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  const std::regex number(R"(\b\d+\b)");
  int accepted = 0;
  for (const char* name : {"pipeline", "gather_and_mutex", "messages"}) {
    const std::string text = seed_program(name);
    for (auto found = std::sregex_iterator(text.begin(), text.end(), number);
         found != std::sregex_iterator(); ++found) {
      const std::string changed =
          found->prefix().first == text.begin()
              ? text
              : text.substr(0, static_cast<std::size_t>(found->position())) +
                    kNumbers[random() % kNumbers.size()] + found->suffix().str();
      accepted += parser_accepts("tiles", changed) ? 1 : 0;
    }
  }
  EXPECT_GT(accepted, 30);
}

}  // namespace
}  // namespace tilesim::test
