// Equal SIPs, cubes and PEs are simulated once, which must change nothing but the time it takes.
#include <fmt/format.h>
#include <rapidcheck.h>

#include "sim/base/errors.hpp"
#include "sim/engine/engine.hpp"
#include "tests/steps/programs.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random.hpp"

namespace tilesim::test {
namespace {

// All that a run says but for its critical path, which a long run only samples.
std::map<std::string, double> figures_of_run(const Statistics& run) {
  const Traffic& traffic = run.traffic;
  std::map<std::string, double> all{{"cycles", run.cycles.real()},
                                    {"flops", run.issued_flops},
                                    {"mmas", real(run.mmas)},
                                    {"loaded", traffic.loaded.real()},
                                    {"stored", traffic.stored.real()},
                                    {"cache_read", traffic.cache_read.real()},
                                    {"missed", traffic.missed.real()},
                                    {"memory_read", traffic.memory_read.real()},
                                    {"memory_written", traffic.memory_written.real()},
                                    {"scratchpad", traffic.scratchpad.real()},
                                    {"sram", traffic.sram.real()}};
  for (std::size_t launch = 0; launch < run.launch_times.size(); ++launch) {
    all[fmt::format("launch {}", launch)] = real(run.launch_times[launch].count());
  }
  for (std::size_t state = 0; state < kPeStateCount; ++state) {
    all[fmt::format("time in {}", names_of(PeState{})[state])] = run.pe_time[state];
  }
  for (std::size_t kind = 0; kind < kResourceKindCount; ++kind) {
    const Utilisation& use = run.utilisation[kind];
    all[fmt::format("{} {}", names_of(ResourceKind{})[kind], use.busiest)] = use.highest;
    all[fmt::format("mean {}", names_of(ResourceKind{})[kind])] = use.mean;
  }
  for (const auto& [cause, full] : run.fullness) {
    all[fmt::format("fullness {}", static_cast<int>(cause))] = full;
  }
  for (const LinkUse& link : run.links) {
    all[link.name] = link.bytes.real();
  }
  for (const SourceTime& source : run.sources) {
    all[fmt::format("{} {} {}", source.launch, source.role, source.source)] =
        std::ranges::max(source.shares);
  }
  return all;
}

struct BothWays {
  BothWays(const Topology& topology, const Program& program, RunOptions options = {})
      : quick(run_engine(topology, program, options).value()) {
    options.exact = true;
    exact = run_engine(topology, program, options).value();
  }

  // Empty if there are none.
  std::string differences() const {
    std::map<std::string, double> found = figures_of_run(quick);
    const std::map<std::string, double> wanted = figures_of_run(exact);
    std::string text;
    for (const auto& [name, value] : wanted) {
      // A part of the time may be rounded to another picosecond.
      if (std::abs(found[name] - value) > std::max(1e-9 * value, 1e-5)) {
        text += fmt::format("{} is {}, not {}. ", name, found[name], value);
      }
    }
    return found.size() == wanted.size() ? text : text + "There are more links.";
  }
  double saving() const { return real(exact.activations) / real(quick.activations); }

  Statistics quick;
  Statistics exact;
};

BothWays both_ways(const Topology& topology, const Workload& one) {
  return {topology, legal_kernels(topology, one, styles()).back().program, options_of(one)};
}

// Its cubes are equally large.
Topology machine_of_equal_sips() {
  const std::string name = pick_one_of("chiplet|chiplet|chiplet|h100|h100|a100|wormhole");
  std::string changed = filled_in("sip.count={2..4}; sip.link_bandwidth=50 GB/s; ");
  if (name == "chiplet") {
    changed += filled_in(
        "cube.count={1..4}; network.mesh.cube_columns={1|2}; pe.count={1..4}; "
        "{pe.blocks=1|pe.blocks=2|launch.jitter=20 ns|memory.loaded_latency=50 ns|"
        "memory.channels=3|network.multicast=true|network.host.sends_launches=false}");
  } else {
    changed +=
        filled_in(name == "wormhole"
                      ? "pe.count={2|6}; memory.controllers={1|5}"
                      : "pe.count={2|4}; cube.count={1|2}; cache.capacity={0 B|128 KiB|4 MiB}");
  }
  RC_LOG() << name << " with " << changed << '\n';
  return bundled(name, changed);
}

// Block i works on matrix i. `twist` goes into its loop, where `sip` has `n` of `all` blocks.
std::string launch_text(const std::string& grid, Count per_sip, Count sips,
                        const std::string& twist) {
  return fmt::format(R"(
launch work: clusters={}, {}
  buffer tile: dtype=f16, extent=(64, 64)
  buffer sum: space=registers, dtype=f32, extent=(64, 64)
  barrier done
  barrier heard
  queue ring: slots=8, slot=1024, home=scratchpad
  copy load: method=plain, tensor=data, buffer=tile, box=(16, 64)
  copy store: kind=store, method=plain, tensor=data, buffer=tile, box=(16, 64)
  mma square: method=warp, dtype=f16, a=tile, b=tile, target=sum, m=64, n=64, k=64
  vector pause: stall=70
  role worker: warps=4
    let n = {}
    let all = {}
    let sip = cluster // n
    let loads = 0
    for i in range(6):
      copy load, matrix=cluster, at=(i % 4 * 16, i // 4 * 64), arrive=done
      loads = loads + 1
      wait done, phases=loads
      mma square
      {}
    copy store, matrix=cluster, at=(48, 64)
)",
                     per_sip * sips, grid, per_sip, per_sip * sips, twist);
}

BothWays tiles_both_ways(const Topology& topology, const std::string& placement, Count matrices,
                         const std::string& launches, const RunOptions& options = {}) {
  const Scratch scratch;
  const std::string text = fmt::format(
      "tiles 1\nworkload sips={}\ntensor data: dtype=f16, batch={}, extent=(64, 128), "
      "granule=(16, 64){}\n{}end\n",
      topology.machine.sip.count, matrices, placement, launches);
  return {topology,
          only_kernel(topology, load_workload(scratch.write("p.tiles", text), {})).program,
          options};
}

constexpr const char* kOwnMatrices = ", placement=(batch_wise, batch_wise, batch_wise)";

std::string any_twist(bool is_pinned) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): some take several lines.
  const std::vector<std::string> twists{
      "",
      "",
      "if cluster == all - {1..2} and i == {0..5}:\n        vector pause",
      "for more in range({sip % 2|sip // 3|cluster % 2|cluster % n|sip}):\n        vector pause",
      "if cluster == {0|all - 1} and i == 5:\n        copy load, matrix=(cluster + {1|n}) % all",
      "copy load, matrix={sip * n|sip * n + (cluster + i) % n|0|cluster}, at=(0, {0|3|sip|70})",
      "copy load, matrix=cluster, limit=({5|sip + 1|i}, 64)",
      "let old = update add, word={0|sip|cluster|sip + i|sip * 6 + i}, value=1\n"
      "      if old % 2:\n        vector pause",
      "if cluster % n == 0:\n        set_lock {sip * 6 + i|sip * 6 + 5 - i}\n"
      "      if i == 5:\n        wait_lock {sip * 6|0}",
      "loads = loads - {0|sip % 2|i % 2}",
      "if i == {sip|2|cluster % n}:\n        return",
      "send ring, peer=sip * n + (cluster + 1) % n, buffer=tile, box=(8, 64)\n"
      "      receive ring, peer=sip * n + (cluster - 1) % n, buffer=tile, box=(8, 64), "
      "arrive=heard",
      "send ring, peer=(cluster + 1) % all, buffer=tile, box=(8, 64)\n"
      "      receive ring, peer=(cluster - 1) % all, buffer=tile, box=(8, 64), arrive=heard"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  const Count last = std::ssize(twists) - (is_pinned ? 1 : 3);
  return filled_in(twists[static_cast<std::size_t>(pick_between(0, last))]);
}

TEST(Symmetry, TileProgramsThatAreNearlySymmetricGiveWhatExactGives) {
  int saved = 0;
  check_property(150, [&] {
    const Topology topology = machine_of_equal_sips();
    const Count sips = topology.machine.sip.count;
    const Count pes = std::ssize(topology.floorplan.pes);
    const std::string placement =
        pick_one_of(fmt::format("{0}|{0}|{0}{1}|, placement=(batch_wise, interleaved, interleaved)|"
                                ", placement=(replicate, replicate, replicate)| ",
                                kOwnMatrices, ", home=scratchpad"));
    std::string launches;
    for (Count launch = pick_between(1, 3); launch > 0; --launch) {
      const std::string grid = pick_one_of(
          fmt::format("pinned=true|pinned=true|by_sip=[{}]|by_pe=[{}]",
                      fmt::join(std::vector(static_cast<std::size_t>(sips), pes / sips), ", "),
                      fmt::join(std::vector(static_cast<std::size_t>(pes), 1), ", ")));
      launches += launch_text(grid + pick_one_of(" | | |, host_writes=[data]|, host_reads=[data]"),
                              pes / sips, sips, any_twist(grid == "pinned=true"));
    }
    RC_LOG() << placement << launches;
    const BothWays runs =
        tiles_both_ways(topology, placement, pes, launches, {.warm = pick_between(0, 3) == 0});
    RC_ASSERT(runs.differences() == "");
    saved += runs.saving() > 1.2 ? 1 : 0;
  });
  EXPECT_GT(saved, 30);
}

TEST(Symmetry, BundledOperationsGiveWhatExactGives) {
  int saved = 0;
  check_property(40, [&] {
    const Topology topology = machine_of_equal_sips();
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): some take two lines.
    const std::vector<std::string> shapes{
        "m: {64|100|256}, n: {768|770|1536}, k: {64|200}, {split_k: 1|split_k: 2|batch: 2}",
        "m: 256, n: 768, k: 256, kernel: generic_gemm, tile_m: 64, tile_n: 64, tile_k: 32, "
        "stages: 2, warps: 4, schedule: {persistent|stream_k}",
        "op: attention, batch: {1|3|12}, q_heads: 4, kv_heads: {1|4}, seq_q: {1|130}, "
        "seq_kv: {130|300}, head_dim: 32, causal: {0|1}",
        "op: rowwise, function: {add|rms_norm}, m: {96|100|1200}, n: {64|1000}",
        "op: atomic_reduce, m: {192|200}, n: 64, k: 3, dtype: f32"};
    // NOLINTEND(bugprone-suspicious-missing-comma)
    const std::string pairs = filled_in(
        shapes[static_cast<std::size_t>(pick_between(0, std::ssize(shapes) - 1))] +
        ", {cache: cold|cache: warm|duty: sustained}, sips: " + print(topology.machine.sip.count));
    RC_LOG() << pairs << '\n';
    try {
      const BothWays runs = both_ways(topology, workload(pairs));
      RC_PRE(runs.quick.skipped == Time::zero());
      RC_ASSERT(runs.differences() == "");
      saved += runs.saving() > 1.2 ? 1 : 0;
    } catch (const InputError& refusal) {
      RC_DISCARD(refusal.what());
    }
  });
  EXPECT_GT(saved, 10);
}

TEST(Symmetry, StepsGiveWhatExactGivesAndTheRightValues) {
  check_property(30, [] {
    const Topology topology = chiplet_in_small_tiles(
        filled_in("sip.count=3; cube.count={1|2|4}; network.mesh.cube_columns=2; pe.count={1..4}"));
    const std::string changed = filled_in(
        "m={1|32}; n={7|96|100|1536}; k={64|70}; across_sips={replicate|column_wise}; "
        "{sips=2|sips=3|target_pes=[0, 2]|sips=3; pes_per_cube=1}; {m=16|"
        "tensors.X.placement=[row_wise, replicate, replicate]; steps.0.load=X[:, :]|"
        "steps.1.ref=Wq[:, Wq.column : Wq.column + Wq.columns]}");
    RC_LOG() << changed << '\n';
    const Workload qkv = load_workload("gpt3_qkv", changes(changed));
    RC_ASSERT(both_ways(topology, qkv).differences() == "");
    RC_ASSERT(checked(qkv, topology).passed);
  });
}

TEST(Symmetry, ActivationsDoNotGrowWithEqualSips) {
  const auto activations = [](const std::string& machine, const std::string& name,
                              const std::string& changed, Count sips) {
    const Topology topology = bundled(machine, fmt::format("sip.count={}", sips));
    const Workload one = load_workload(name, changes(fmt::format("sips={}; {}", sips, changed)));
    return simulate(topology, one, styles()).statistics.activations;
  };
  const std::string tiles = "tile_m=32; tile_n=32; tile_k=64; stages=4; k=128; ";
  EXPECT_EQ(activations("chiplet", "gpt3_qkv", tiles + "across_sips=replicate", 16),
            activations("chiplet", "gpt3_qkv", tiles + "across_sips=replicate", 1));
  const auto attention = [&](Count sips) {
    return activations("dgx_h100", "qwen_attention",
                       fmt::format("batch={}; seq_q=256; seq_kv=256; tile_m=128", sips), sips);
  };
  EXPECT_EQ(attention(8), attention(2));
}

TEST(Symmetry, OnePeStandsForThoseThatTheLaunchReachesSooner) {
  const Topology machine = bundled("chiplet", "sip.count=2; cube.count=8");
  const BothWays runs =
      tiles_both_ways(machine, kOwnMatrices, 128, launch_text("pinned=true", 64, 2, ""));
  EXPECT_EQ(runs.differences(), "");
  EXPECT_GT(runs.saving(), 50);
  EXPECT_EQ(runs.quick.critical_path.size(), runs.exact.critical_path.size());
  for (const auto& [cause, share] : runs.exact.critical_path) {
    EXPECT_NEAR(runs.quick.critical_path.at(cause), share, 1e-6);
  }
}

TEST(Symmetry, OneCubeStandsForAllWhosePesMeetOnlyEachOther) {
  const BothWays runs = tiles_both_ways(
      bundled("chiplet", "sip.count=1; cube.count=8"), kOwnMatrices, 64,
      launch_text("pinned=true", 64, 1, "copy load, matrix=cluster // 8 * 8, at=(0, 0)"));
  EXPECT_EQ(runs.differences(), "");
  EXPECT_GT(runs.saving(), 3);
}

TEST(Symmetry, ALaunchInWhichSipsMeetDoesNotSpoilThoseBeforeIt) {
  const Topology node = bundled("dgx_h100", "pe.count=4; cube.count=2");
  const std::string grid = "pinned=true";
  const BothWays runs = tiles_both_ways(
      node, kOwnMatrices, 32,
      launch_text(grid, 4, 8, "for more in range(20):\n        copy load, matrix=cluster") +
          launch_text(grid, 4, 8, "if sip == 7:\n        vector pause") +
          launch_text(grid, 4, 8, "if i == 5:\n        copy load, matrix=(cluster + n) % all"));
  EXPECT_EQ(runs.differences(), "");
  EXPECT_GT(runs.saving(), 2);
}

TEST(Symmetry, ADeadlockNamesThePesThatWereNotSimulatedToo) {
  const Topology machine = bundled("chiplet", "sip.count=2; cube.count=1; pe.count=2");
  EXPECT_THAT(
      [&] {
        tiles_both_ways(machine, kOwnMatrices, 4, launch_text("pinned=true", 2, 2, "wait heard"));
      },
      ::testing::ThrowsMessage<Deadlock>(
          AllOf(HasSubstr("on sip0.cube0.pe0"), HasSubstr("on sip1.cube0.pe1"))));
}

TEST(Symmetry, IdlePesAreCountedThoughNotSimulated) {
  const auto run_on = [](Count pes) {
    const Topology machine = plain_machine(fmt::format("pe.count={}", pes));
    return *run_engine(machine, one_copy_program(machine, 2, 4096, CopyKind::Load, copy_and_wait));
  };
  const Statistics small = run_on(2);
  const Statistics large = run_on(2000);
  EXPECT_EQ(large.time, small.time);
  EXPECT_NEAR(1 - large.time_in(PeState::Idle), (1 - small.time_in(PeState::Idle)) / 1000, 1e-9);
  EXPECT_NEAR(large.of(ResourceKind::LoadPort).mean, small.of(ResourceKind::LoadPort).mean / 1000,
              1e-9);
}

}  // namespace
}  // namespace tilesim::test
