#include "sim/ops/collective/collective.hpp"

#include <fmt/core.h>

#include <random>

#include "sim/engine/engine.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

std::string collective_case(std::string_view op, std::string_view algorithm, Count devices,
                            Count bytes) {
  return fmt::format("op: {}, algorithm: {}, devices: {}, bytes: {}", op, algorithm, devices,
                     bytes);
}

// Eight SIPs of one PE. Only their links, of 1 B a nanosecond, are slow.
Topology slow_links(const std::string& assignments = "") {
  return plain_machine(
      "sip.count=8; sip.link_bandwidth=1 GB/s; network.queue.credit=0 B; "
      "pe.scratchpad.capacity=1 MiB; " +
      assignments);
}

constexpr Count kCollectiveBytes = Count{8} << 20;

// In units of the time that a link takes for all the bytes.
double link_times(const Topology& machine, std::string_view op, std::string_view algorithm) {
  return nanoseconds(run(machine, collective_case(op, algorithm, 8, kCollectiveBytes)).time) /
         real(kCollectiveBytes);
}

TEST(Collectives, ReachTheBandwidthBoundsOfTheirAlgorithms) {
  const Topology machine = slow_links();
  for (const char* algorithm : {"ring", "switch"}) {
    EXPECT_NEAR(link_times(machine, "all_reduce", algorithm), 2 * 7.0 / 8, 0.03) << algorithm;
    EXPECT_NEAR(link_times(machine, "all_gather", algorithm), 7.0 / 8, 0.02) << algorithm;
    EXPECT_NEAR(link_times(machine, "reduce_scatter", algorithm), 7.0 / 8, 0.02) << algorithm;
  }
  EXPECT_NEAR(link_times(machine, "all_to_all", "switch"), 7.0 / 8, 0.02);
  // Shards go 1 to 7 hops.
  EXPECT_NEAR(link_times(machine, "all_to_all", "ring"), 28.0 / 8, 0.05);
}

TEST(Collectives, ASwitchThatAddsSendsTheDataAndAShardOnceEachWay) {
  EXPECT_NEAR(link_times(slow_links("sip.switch_reduces=true"), "all_reduce", "switch"), 9.0 / 8,
              0.03);
}

TEST(Collectives, OneShotSendsEverythingToEveryPeerAndTwoShotsOnlyTwice) {
  const Topology machine = slow_links("sip.switch_reduces=true");
  EXPECT_NEAR(link_times(machine, "all_reduce", "one_shot"), 7, 0.1);
  EXPECT_NEAR(link_times(machine, "all_reduce", "two_shot"), 2 * 7.0 / 8, 0.03);
}

TEST(Collectives, EachShotPaysTheLatencyOnce) {
  for (const auto& [algorithm, shots] : {std::pair{"one_shot", 1}, {"two_shot", 2}}) {
    const auto time = [sum = collective_case("all_reduce", algorithm, 8, 16)](const char* latency) {
      return nanoseconds(run(slow_links(fmt::format("sip.switch_latency={}", latency)), sum).time);
    };
    EXPECT_NEAR(time("20 us") - time("10 us"), shots * 10000, 1) << algorithm;
  }
}

TEST(Collectives, AServingEngineGoesFromOneShotToTwoAndThenToNccl) {
  const auto chosen = [dgx = bundled("dgx_h100")](const std::string& pairs) {
    const Kernel kernel =
        best_kernel(dgx, workload("kernel: serving_all_reduce, devices: 8, " + pairs), styles());
    return kernel.style->name + " " + print_value(collective_tiling(kernel.tiling).algorithm);
  };
  EXPECT_EQ(chosen("op: all_reduce, bytes: 16 KiB"), "serving_all_reduce one_shot");
  EXPECT_EQ(chosen("op: all_reduce, bytes: 1 MiB"), "serving_all_reduce two_shot");
  EXPECT_THAT(chosen("op: all_reduce, bytes: 8 MiB"), HasSubstr("nccl"));
  EXPECT_THAT(chosen("op: all_gather, bytes: 1 KiB"), HasSubstr("nccl"));
}

TEST(Collectives, NcclSendsOnlySmallShardsOfAnAllToAllWithFlags) {
  const auto protocol = [dgx = bundled("dgx_h100")](Count shard) {
    const Workload all = workload(fmt::format("op: all_to_all, devices: 4, bytes: {}", 4 * shard));
    return collective_tiling(best_kernel(dgx, all, styles()).tiling).protocol;
  };
  EXPECT_EQ(protocol(16384), Protocol::Ll);
  EXPECT_EQ(protocol(32768), Protocol::Simple);
}

TEST(Collectives, ASmallRingPaysTheLatencyOfEachStep) {
  const auto time = [](const std::string& latency) {
    return nanoseconds(run(slow_links("sip.switch_latency=" + latency),
                           collective_case("all_reduce", "ring", 8, 16))
                           .time);
  };
  EXPECT_NEAR(time("20 us") - time("10 us"), 2 * 7 * 10000, 1);
}

TEST(Collectives, OnAMeshTheHierarchyBeatsARingForLittleData) {
  const Topology chiplet = bundled("chiplet");
  EXPECT_LT(run(chiplet, collective_case("all_reduce", "hierarchical", 32, 1024)).time * 2,
            run(chiplet, collective_case("all_reduce", "ring", 32, 1024)).time);
}

TEST(Collectives, NcclGoesFromFlagsInTheDataToTheSwitchAsTheSizeGrows) {
  const Topology dgx = bundled("dgx_h100");
  const auto chosen = [&](Count bytes) {
    const Workload sum = workload(fmt::format("op: all_reduce, devices: 8, bytes: {}", bytes));
    return simulate(dgx, sum, styles()).kernel.tiling;
  };
  EXPECT_EQ(collective_tiling(chosen(1024)).protocol, Protocol::Ll);
  EXPECT_EQ(collective_tiling(chosen(Count{128} << 20)).algorithm, Algorithm::Switch);
}

TEST(Collectives, AreRefusedWithAWayOut) {
  const auto error = [](const std::string& machine, const std::string& pairs) {
    return error_of([&] { run(bundled(machine), "op: all_reduce, bytes: 1024, " + pairs); });
  };
  EXPECT_THAT(error("h100", "devices: 2"), HasSubstr("Use dgx_h100"));
  EXPECT_THAT(error("dgx_h100", "devices: 9"), HasSubstr("topology.sip.count=9"));
  EXPECT_THAT(error("dgx_h100", "devices: 2, channels: 133"), HasSubstr("has 132 PEs"));
  EXPECT_THAT(error("dgx_h100", "devices: 2, tile_m: 64"), HasSubstr("means nothing"));
  EXPECT_THAT(error_of([] { workload(collective_case("all_gather", "one_shot", 2, 64)); }),
              HasSubstr("only all_reduce"));
}

TEST(Collectives, InARoleOfTheirOwnOverlapWithCompute) {
  const Topology machine = slow_links();
  const auto time = [&](bool communicates, bool computes) {
    Program program{.pes = PeSet(machine.floorplan, {.sips = 2})};
    const TensorId data = program.tensors.add({"data",
                                               Dtype::F16,
                                               1,
                                               {4, 32768},
                                               Contents::Input,
                                               {1, 2048},
                                               Placement{Sharding::RowWise}});
    const std::vector<Region> halves{{0, {0, 2}, {0, 32768}}, {0, {2, 4}, {0, 32768}}};
    Launch launch{.name = "both", .clusters = 2, .pinned = true};
    if (communicates) {
      const CollectiveCall call{.input = data,
                                .output = data,
                                .devices = {{0}, {1}},
                                .inputs = halves,
                                .outputs = halves};
      RoleBuilder sum("sum", 1);
      Collective(machine, program, launch, call).write(sum, 2);
      launch.roles.push_back(std::move(sum).finish());
    }
    if (computes) {
      const VectorId work = launch.vectors.add({.cost = {.operations = 128 * 128}});
      RoleBuilder compute("compute", 4);
      compute.loop("step", 1000, [&](const Index& /*step*/) { compute.vector(work); });
      launch.roles.push_back(std::move(compute).finish());
    }
    program.launches.push_back(std::move(launch));
    return nanoseconds(run_engine(machine, program)->time);
  };
  const double longer = std::max(time(true, false), time(false, true));
  EXPECT_GT(std::min(time(true, false), time(false, true)), 0.9 * longer);
  EXPECT_NEAR(time(true, true), longer, 0.05 * longer);
}

// Uneven sizes, any number of devices, and queues of one slot.
TEST(Collectives, EndAndGiveTheRightValuesOnRandomMachines) {
  std::mt19937 random(5);
  const auto pick = [&](const std::string& choices) {
    const std::vector<std::string> words = split(choices, " ");
    return words[random() % words.size()];
  };
  for (const char* op : names_of(CollectiveOp{})) {
    for (const char* algorithm : names_of(Algorithm{})) {
      const bool is_shots = std::string_view(algorithm).ends_with("_shot");
      for (int trial = 0; trial < (is_shots && op != std::string("all_reduce") ? 0 : 6); ++trial) {
        std::string machine = "pe.count=2; network.queue.slot=256 B; network.mesh.cube_columns=2";
        for (const auto& [key, choices] : {std::pair{"sip.count", "3 4"},
                                           {"cube.count", "4 6"},
                                           {"sip.network", "switch ring mesh torus"},
                                           {"sip.switch_reduces", "true false"},
                                           {"network.queue.slots", "1 2 4"},
                                           {"network.queue.home", "scratchpad sram memory"}}) {
          machine += fmt::format("; {}={}", key, pick(choices));
        }
        const Count devices = std::stoi(pick("1 2 3 5 8 12 16"));
        std::string pairs =
            collective_case(op, algorithm, devices, 1 + static_cast<Count>(random() % 9000));
        pairs += ", dtype: " + pick("f16 bf16 f32 i32");
        SCOPED_TRACE(fmt::format("{} | {}", machine, pairs));
        const Workload collective = workload(pairs);
        const Result result = simulate(bundled("chiplet", machine), collective, styles());
        EXPECT_LE(result.statistics.of(ResourceKind::Link).highest, 1);
        const Verification check = verify(collective, result.kernel.program);
        EXPECT_TRUE(check.passed) << check.worst;
      }
    }
  }
}

TEST(Collectives, EveryKernelOfNcclGivesTheRightValues) {
  const Topology dgx = bundled("dgx_h100");
  for (const char* op : names_of(CollectiveOp{})) {
    const Workload collective = workload(fmt::format("op: {}, devices: 3, bytes: 400002", op));
    for (const Kernel& kernel : legal_kernels(dgx, collective, styles())) {
      const Verification check = verify(collective, kernel.program);
      EXPECT_TRUE(check.passed) << op << ": " << check.worst;
    }
  }
}

}  // namespace
}  // namespace tilesim::test
