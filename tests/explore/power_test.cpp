#include <cmath>

#include "sim/base/values.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

using ::testing::Contains;

// On the plain machine: 1,024 steps of 512 cycles, which hide their loads. At 1 pJ a FLOP the
// MMAs draw 4.096 W.
const std::string gemm =
    "m: 128, n: 128, k: 65536, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8";
const std::string fast_ports = "memory.bandwidth=4096 B/cycle; pe.dma.bandwidth=4096 B/cycle; ";
const std::string powered = fast_ports +
                            "power.idle=1 W; power.flop=1 pJ; power.vector_operation=0 pJ; "
                            "power.cache_byte=0 pJ; power.memory_byte=0 pJ; ";
constexpr double kFlops = 2.0 * 128 * 128 * 65536;

Result result_of(const Topology& topology, const std::string& pairs) {
  return simulate(topology, workload(pairs), styles());
}

double watts(const Result& result) {
  return result.power.mean.real();
}

double megahertz(const Statistics& statistics) {
  return statistics.cycles.real() / microseconds(statistics.time);
}

// What the run takes beyond the idle 1 W.
double active_joules(const std::string& changes, const std::string& pairs = gemm) {
  const Result result = result_of(plain_machine(powered + changes), pairs);
  return (watts(result) - 1) * seconds(result.statistics.time);
}

std::vector<std::string> notes_of(const Topology& topology, const std::string& pairs) {
  return caveats(topology.machine, workload(pairs), result_of(topology, pairs));
}

TEST(Power, EnergyIsTheSumOfItsParts) {
  const double mmas = active_joules("");
  EXPECT_NEAR(mmas / (kFlops * 1e-12), 1, 1e-6);
  const double bytes = 2 * (2 * 128 * 65536 + 128 * 128);
  EXPECT_NEAR(active_joules("power.memory_byte=50 pJ") - mmas, bytes * 50e-12, 1e-9);
  EXPECT_NEAR(active_joules("power.cache_byte=20 pJ") - mmas, bytes * 20e-12, 1e-9);
  EXPECT_GT(active_joules("power.vector_operation=10 pJ"), mmas);
  EXPECT_NEAR(active_joules("power.bf16_cost=0.8", gemm + ", dtype: bf16") / mmas, 0.8, 1e-6);
}

TEST(Power, PaddingDrawsItsShare) {
  const std::string half_empty = "m: 64" + gemm.substr(gemm.find(','));
  EXPECT_NEAR(active_joules("power.padding_cost=0.4", half_empty) / active_joules(""), 0.7, 1e-6);
}

TEST(Power, TheSustainedClockSettlesWherePowerMeetsTheCap) {
  const Result burst = result_of(plain_machine(powered + "power.limit=3 W"), gemm);
  EXPECT_NEAR(megahertz(burst.statistics), 1000, 1e-3);
  const double dynamic = watts(burst) - 1;
  for (const double exponent : {0.0, 1.0}) {
    const Topology machine =
        plain_machine(powered + "power.limit=3 W; power.voltage_exponent=" + print(exponent));
    const Result held = result_of(machine, gemm + ", duty: sustained");
    const double ratio = megahertz(held.statistics) / 1000;
    EXPECT_NEAR(std::pow(ratio, 2 * exponent) * (1 + dynamic * ratio), 3, 0.01);
    EXPECT_NEAR(seconds(held.statistics.time) * ratio / seconds(burst.statistics.time), 1, 0.01);
    EXPECT_EQ(watts(held), 3);
  }
}

TEST(Power, ACapThatIsNotReachedChangesNothing) {
  const Topology machine = plain_machine(powered + "power.limit=6 W");
  EXPECT_EQ(run(machine, gemm + ", duty: sustained").time, run(machine, gemm).time);
}

TEST(Power, ACappedKernelThatWaitsForMemoryLosesClockButNotTime) {
  const std::string slow_memory = powered + "memory.bandwidth=16 GB/s; power.voltage_exponent=1; ";
  const Result burst = result_of(plain_machine(slow_memory), gemm);
  const Topology machine =
      plain_machine(slow_memory + "power.limit=" + print(watts(burst) / 4) + " W");
  const Statistics held = run(machine, gemm + ", duty: sustained");
  EXPECT_NEAR(megahertz(held), 500, 10);
  EXPECT_NEAR(ratio(held.time, burst.statistics.time), 1, 0.01);
}

TEST(Power, APinnedClockOverridesTheCapAndSaysSo) {
  const Topology machine = plain_machine(powered + "power.limit=3 W");
  const std::string pinned = gemm + ", duty: sustained, clock_mhz: 900";
  EXPECT_NEAR(megahertz(run(machine, pinned)), 900, 0.01);
  EXPECT_THAT(notes_of(machine, pinned), Contains(HasSubstr("would not hold this clock")));
}

TEST(Power, AMissingOrImpossibleCapIsNoted) {
  const std::string sustained = gemm + ", duty: sustained";
  EXPECT_THAT(notes_of(plain_machine(), sustained),
              Contains(HasSubstr("does not lower its clock")));
  EXPECT_THAT(notes_of(plain_machine(powered + "power.limit=0.5 W"), sustained),
              Contains(HasSubstr("even at the lowest clock")));
}

TEST(Power, ALongSustainedRunFindsItsClockInThePassThatFillsTheCache) {
  const Topology machine = bundled("h100", "pe.count=16; cube.count=1; power.limit=x0.25");
  const std::string pairs =
      "kernel: cuda_tma, m: 1024, n: 2048, k: 16384, tile_m: 128, tile_n: 256, tile_k: 64, "
      "stages: 4, duty: sustained";
  const Result capped = result_of(machine, pairs);
  ASSERT_TRUE(capped.power.capped);
  const Result pinned =
      result_of(machine, pairs + ", clock_mhz: " + std::to_string(megahertz(capped.statistics)));
  EXPECT_NEAR(pinned.power.mean.real() / capped.power.mean.real(), 1, 0.01);
}

TEST(Power, TheBestSustainedTilingIsTheSameForAnyNumberOfWorkers) {
  const Topology machine = bundled("h100", "power.limit=300 W");
  const Workload open = workload("kernel: triton_tma, m: 2048, n: 2048, k: 512, duty: sustained");
  const Result alone = simulate(machine, open, styles());
  EXPECT_TRUE(alone.power.capped);
  EXPECT_EQ(simulate(machine, open, styles(), {3}).statistics.time, alone.statistics.time);
}

const std::string drooping =
    powered + "pe.throttle.droop=0.25; pe.throttle.onset=0.5; pe.throttle.smoothing=2 us; ";

// A busy unit's load is the clock's ratio r, so r = 1 - 0.25 (gain r - 0.5).
double settled_megahertz(double gain) {
  return 1000 * 1.125 / (1 + 0.25 * gain);
}

TEST(BurstClock, DroopsWithThePowerOfMmasAndOfTraffic) {
  EXPECT_NEAR(megahertz(run(plain_machine(drooping), gemm)), settled_megahertz(1), 3);
  // A step moves 32 KiB for 2 MFLOP, so at 32 pJ a byte traffic adds half as much again.
  EXPECT_NEAR(megahertz(run(plain_machine(drooping + "power.cache_byte=32 pJ"), gemm)),
              settled_megahertz(1.5), 3);
}

TEST(BurstClock, TheSagTakesItsCyclesOnceAndSparesAShorterBurst) {
  const Topology sagging = plain_machine(
      drooping +
      "pe.throttle.sag_start=100 us; pe.throttle.sag_end=200 us; pe.throttle.sag_gain=2");
  const Topology steady = plain_machine(drooping);
  EXPECT_NEAR(microseconds(run(sagging, gemm).time - run(steady, gemm).time),
              100 * (1 - settled_megahertz(2) / settled_megahertz(1)), 1);
  const std::string brief = "m: 128, n: 128, k: 8192" + gemm.substr(gemm.find(", tile_m"));
  EXPECT_EQ(run(sagging, brief).time, run(steady, brief).time);
}

}  // namespace
}  // namespace tilesim::test
