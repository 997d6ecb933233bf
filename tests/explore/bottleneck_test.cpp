// The critical path, the bottleneck, and whether its advice helps.
#include <fmt/core.h>
#include <rapidcheck.h>

#include "sim/sweep/sensitivity.hpp"
#include "tests/support/random.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

using ::testing::IsSupersetOf;
using ::testing::Not;

struct Advised {
  Bottleneck bottleneck;
  std::vector<std::string> keys;
  // The part of the time that following the advice saves.
  double saving = 0;
};

Advised advised(const Topology& topology, const Workload& one, const Result& result) {
  Advised found{find_bottleneck(topology.machine, one, result), {}};
  for (const Change& change : found.bottleneck.changes) {
    found.keys.push_back(change.key);
  }
  const LeverTrial trial =
      try_changes(topology, one, result, found.bottleneck.changes, true, styles());
  found.saving = 1 - ratio(trial.time.value_or(result.statistics.time), result.statistics.time);
  return found;
}

Advised advised(const Topology& topology, const std::string& pairs) {
  const Workload one = workload(pairs);
  return advised(topology, one, simulate(topology, one, styles()));
}

Topology small_chiplet(const std::string& more) {
  return bundled("chiplet", "cube.count=2; pe.count=2; " + more);
}

TEST(CriticalPath, OfOneTileIsTheSumThatItsTimeIs) {
  const Statistics one = run(bundled("chiplet"),
                             "m: 32, n: 32, k: 64, tile_m: 32, tile_n: 32, tile_k: 64, stages: 2, "
                             "cubes_per_sip: 1, pes_per_cube: 1");
  const auto taken = [&](Cause cause) { return on_path(one, cause) * nanoseconds(one.time); };
  // A and B take 16 ns each and C takes 8, and each makes a round trip.
  EXPECT_NEAR(taken(Cause::Memory), 16 + 16 + 8, 0.01);
  EXPECT_NEAR(taken(Cause::MemoryTrip), 3 * 8, 0.01);
  EXPECT_NEAR(taken(Cause::NetworkTrip), 3 * 4, 0.01);
  EXPECT_NEAR(taken(Cause::Matrix), 16.384, 0.01);
  EXPECT_NEAR(taken(Cause::Launch) + taken(Cause::LaunchRoute), 49.12, 0.01);
  // A second transfer in flight would hide the round trip of A.
  EXPECT_NEAR(taken(Cause::Transfers), 8 + 4, 0.01);
}

TEST(CriticalPath, OfALongRunIsSampledInTheSameProportions) {
  const Statistics one =
      run(bundled("chiplet", "cube.count=1"),
          "m: 32, n: 8192, k: 24576, tile_m: 32, tile_n: 32, tile_k: 64, stages: "
          "4, placement_a: replicate, placement_b: column_wise, placement_c: "
          "column_wise, resident: none");
  // Each tile takes 16 ns and a round trip of 12, one after another.
  EXPECT_NEAR(on_path(one, Cause::Memory), 16.0 / 28, 0.02);
  EXPECT_NEAR(on_path(one, Cause::MemoryTrip), 8.0 / 28, 0.02);
  EXPECT_NEAR(on_path(one, Cause::Transfers), 12.0 / 28, 0.02);
}

TEST(Bottleneck, NamesWhatLimitsEachKindOfKernelOnAGpu) {
  const Topology h100 = bundled("h100");
  const std::string tiles = "tile_m: 128, tile_n: 256, tile_k: 64, warps: 8, ";
  const std::vector<std::array<std::string, 3>> cases{
      {tiles + "kernel: generic_gemm, stages: 4, m: 1408, n: 3072, k: 4096", "matrix",
       "pe.matrix.rate"},
      {"kernel: generic_gemm, m: 1, n: 8448, k: 4096, tile_m: 16, tile_n: 64, tile_k: 64, stages: "
       "8",
       "memory", "memory.bandwidth"},
      {tiles + "stages: 1, kernel: triton_tma, m: 1408, n: 3072, k: 4096", "latency",
       "workload.stages"},
      {tiles + "stages: 4, m: 128, n: 256, k: 4096", "parallelism", "workload.tile_m"},
      {"op: rowwise, function: copy, m: 1, n: 8, cubes_per_sip: 1, pes_per_cube: 1", "overhead",
       "launch.latency"}};
  for (const auto& [pairs, kind, key] : cases) {
    const Advised found = advised(h100, pairs);
    EXPECT_EQ(found.bottleneck.kind, kind) << found.bottleneck.explanation;
    EXPECT_EQ(found.bottleneck.key(), key) << found.bottleneck.explanation;
    EXPECT_THAT(found.bottleneck.explanation, HasSubstr(key));
    EXPECT_GT(found.saving, 0.1) << pairs;
  }
}

TEST(Bottleneck, NamesWhatKeepsMoreBlocksFromBeingResident) {
  const std::string pairs = "op: rowwise, function: add, m: 400, n: 1024";
  for (const auto& [scarce, key] :
       {std::pair("pe.blocks=1", "pe.blocks"), {"pe.threads=256", "pe.threads"}}) {
    const Advised found = advised(bundled("h100", fmt::format("pe.count=8; {}", scarce)), pairs);
    EXPECT_EQ(found.bottleneck.key(), key) << found.bottleneck.explanation;
    EXPECT_GT(found.saving, 0.3) << scarce;
  }
}

TEST(Bottleneck, NamesEachLimitOfAChipletThatIsMadeScarce) {
  const std::string gemm =
      "m: 32, n: 512, k: 2048, tile_m: 32, tile_n: 32, tile_k: 64, stages: 8, placement_a: "
      "replicate, placement_b: column_wise, placement_c: column_wise";
  const std::string exchange = "op: all_gather, device: cube, devices: 2, bytes: 1 MiB";
  const std::string ample = "pe.dma.transfers=8; ";
  const std::vector<std::array<std::string, 3>> cases{
      {"pe.dma.transfers=1", gemm, "pe.dma.transfers"},
      {ample + "pe.dma.in_flight=4 KiB", gemm, "pe.dma.in_flight"},
      {ample + "pe.scratchpad.bandwidth=x0.2", gemm, "pe.scratchpad.bandwidth"},
      {ample + "pe.matrix.rows=256; pe.scratchpad.bandwidth=x8", gemm, "pe.matrix.rows"},
      {ample + "network.mesh.connection_bandwidth=x0.1", exchange,
       "network.mesh.connection_bandwidth"},
      {ample + "network.buffer=512 B", exchange, "network.buffer"},
      {ample + "network.queue.slots=1", exchange, "network.queue.slots"}};
  for (const auto& [machine, pairs, key] : cases) {
    const Advised found = advised(small_chiplet(machine), pairs);
    EXPECT_EQ(found.bottleneck.key(), key) << found.bottleneck.explanation;
    EXPECT_THAT(found.bottleneck.explanation, Not(HasSubstr("stages")));
    EXPECT_GT(found.saving, 0.15) << machine;
  }
}

TEST(Bottleneck, NamesEquallyNarrowPartsOfOnePathTogether) {
  const Topology topology =
      small_chiplet("pe.dma.transfers=8; pe.matrix.rate=x4; pe.scratchpad.bandwidth=x4");
  const std::string gemm =
      "m: 32, n: 512, k: 2048, tile_m: 32, tile_n: 32, tile_k: 64, stages: 8, placement_a: "
      "replicate, placement_b: column_wise, placement_c: column_wise";
  const Advised found = advised(topology, gemm);
  EXPECT_THAT(found.keys,
              IsSupersetOf({"memory.bandwidth", "pe.dma.bandwidth", "network.mesh.pe_bandwidth"}));
  EXPECT_THAT(found.bottleneck.explanation, HasSubstr("together"));
  EXPECT_GT(found.saving, 0.4);
  // Memory is twice as busy as either direction of the port, and still no slower than it.
  EXPECT_GT(advised(small_chiplet("memory.latency=100 ns"),
                    "op: rowwise, function: copy, m: 512, n: 4096")
                .saving,
            0.15);
}

// Any of its resources may be scarce.
Topology uneven_machine(bool is_gpu) {
  const std::string rate = "{x1|x1|x1|x1|x0.1|x0.3|x3}";
  const std::string latency = "{x1|x1|x1|x0.3|x3|x10}";
  std::string keys = "pe.dma.in_flight={x1|x1|x0.25|x0.0625}";
  const auto vary = [&](const std::string& names, const std::string& values) {
    for (const std::string& name : split(names, " ")) {
      keys += fmt::format("; {}={}", name, values);
    }
  };
  vary("memory.bandwidth pe.matrix.rate pe.vector.rate pe.scratchpad.bandwidth pe.dma.bandwidth",
       rate);
  vary("memory.latency launch.latency", latency);
  if (is_gpu) {
    vary("cache.latency", latency);
    keys +=
        "; pe.count={2|4|7|16}; cube.count={1|2}; sip.count=2; sip.link_bandwidth={x1|x0.03}; "
        "cache.bandwidth={x1|x0.1|x0.03|x0.01}; cache.capacity={6 MiB|6 MiB|256 KiB|0 B}; "
        "pe.blocks={32|2|1}";
  } else {
    vary("network.mesh.connection_bandwidth network.mesh.router_bandwidth", rate);
    vary("network.mesh.port_latency", latency);
    keys +=
        "; cube.count={1..4}; pe.count={1..4}; network.mesh.cube_columns=2; "
        "pe.dma.transfers={1|1|2|8}; network.buffer={8 KiB|8 KiB|512 B}; "
        "network.queue.slots={4|2|1}; pe.scratchpad.capacity={16 MB|256 KiB}" +
        pick_one_of(
            "; sip.count=2|; sip.count=3|; memory.controllers=3|; pe.matrix.rows=128; "
            "pe.matrix.dataflow=weight_stationary|; pe.matrix.dataflow=output_stationary");
  }
  const std::string name = is_gpu ? pick_one_of("h100|h100|a100|bi_v100") : "chiplet";
  keys = filled_in(keys);
  RC_LOG() << name << " with " << keys << '\n';
  return bundled(name, keys);
}

std::string small_operation(bool is_gpu) {
  const std::string gemm = "m: {1|16|100|256|512}, n: {64|256|520|1024}, k: {64|256|1024}";
  const std::string tiled =
      gemm + (is_gpu
                  ? ", kernel: {generic_gemm|generic_gemm_async|triton_pointer|triton_tma}, "
                    "tile_m: {64|128}, tile_n: {32|64|128}, tile_k: {32|64}, stages: {1..4}, "
                    "warps: 4, {schedule: data_parallel|schedule: data_parallel|schedule: "
                    "persistent|schedule: stream_k|split_k: 2}"
                  : ", tile_m: {16|32|64}, tile_n: {32|64}, tile_k: {32|64|128}, stages: {1..4}");
  const std::array<std::string, 8> forms{
      tiled,
      tiled,
      tiled,
      gemm,
      "op: attention, q_heads: {4|8}, kv_heads: {1|4}, seq_q: {1|1|130|256}, seq_kv: {256|1000}, "
      "head_dim: {32|64}, causal: {0|1}",
      "op: rowwise, function: {copy|add|rms_norm|gated_silu}, m: {1..500}, n: {64|1000|4096}",
      "op: atomic_reduce, m: {1..200}, n: {64|520}, k: {1..8}, dtype: f32",
      "op: {all_reduce|all_gather|all_to_all}, devices: 2, device: {sip|sip|pe}, bytes: "
      "{4|64|1024} KiB"};
  return filled_in(forms[static_cast<std::size_t>(pick_between(0, std::ssize(forms) - 1))]);
}

// Blocks that meet in another order can undo a gain, so a few cases may fall short.
TEST(Bottleneck, FollowingItsAdviceHelpsOnRandomMachines) {
  std::vector<double> savings;
  std::string misses;
  check_property(60, [&] {
    const bool is_gpu = pick_between(0, 1) == 1;
    const Topology topology = uneven_machine(is_gpu);
    const std::string pairs = small_operation(is_gpu);
    RC_LOG() << pairs << '\n';
    const Workload one = workload(pairs);
    std::optional<Result> result;
    try {
      result = simulate(topology, one, styles());
    } catch (const InputError& refusal) {
      RC_DISCARD(refusal.what());
    }
    double whole = 0;
    for (const auto& [cause, share] : result->statistics.critical_path) {
      whole += is_limit(cause) ? 0 : share;
    }
    RC_ASSERT(std::abs(whole - 1) < 1e-6);

    const Advised found = advised(topology, one, *result);
    RC_ASSERT(found.bottleneck.explanation.find(found.bottleneck.key()) != std::string::npos);
    savings.push_back(found.saving);
    if (found.saving < 0.05) {
      misses += fmt::format("\n{:.3f} for {} on {}: {}", found.saving, pairs, topology.machine.name,
                            found.bottleneck.explanation);
    }
  });
  std::ranges::sort(savings);
  const auto helped = savings.end() - std::ranges::lower_bound(savings, 0.05);
  RecordProperty("cases", fmt::format("{} of {} save 5%; the median saves {:.3f}{}", helped,
                                      savings.size(), savings[savings.size() / 2], misses));
  EXPECT_GE(real(helped), 0.95 * real(std::ssize(savings))) << misses;
  EXPECT_GT(savings[savings.size() / 2], 0.2);
}

}  // namespace
}  // namespace tilesim::test
