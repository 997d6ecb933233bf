#include <fmt/core.h>

#include <cmath>

#include "sim/base/values.hpp"
#include "sim/base/yaml.hpp"
#include "sim/inference/model_figures.hpp"
#include "sim/inference/model_run.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

// The technology's figures then hold as they stand.
const std::string at_the_tables_clock = "technology.clock=1 GHz; ";
const std::string tiled_gemm =
    "m: 256, n: 256, k: 512, tile_m: 128, tile_n: 128, tile_k: 64, stages: 2, warps: 8";

EnergyBreakdown energy_of(const Result& result) {
  return result.power.parts.times<Energy>(seconds(result.statistics.time));
}

EnergyBreakdown energy_on(const Topology& topology, const std::string& pairs) {
  return energy_of(simulate(topology, workload(pairs), styles()));
}

// The first PE reads 512 KiB from the slice of another.
EnergyBreakdown energy_of_read(const Topology& topology, int owner) {
  const std::string text = fmt::format(
      "tensors:\n  X: {{shape: [32768, 1024], placement: row_wise}}\nsteps:\n"
      "  - {{load: 'X[{}:{}, :]', into: x, if: pid == 0}}\n",
      256 * owner, 256 * owner + 256);
  return energy_of(simulate(topology, make_workload(parse_yaml(text, "read.yaml")), styles()));
}

double in_picojoules(Energy energy) {
  return energy.real() * 1e12;
}

void expect_same_parts(const EnergyBreakdown& a, const EnergyBreakdown& b, double tolerance) {
  for (std::size_t part = 0; part < a.amounts.size(); ++part) {
    EXPECT_NEAR(a.amounts[part].real(), b.amounts[part].real(), tolerance * b.amounts[part].real())
        << names_of(EnergyPart{})[part];
  }
}

TEST(EnergyEstimate, AGemmPaysForEachFlopAndEachByte) {
  const Topology machine =
      plain_machine(at_the_tables_clock + "pe.scratchpad.bandwidth=128 B/cycle; " +
                    "pe.scratchpad.capacity=4 MiB");
  const Result result = simulate(machine, workload(tiled_gemm), styles());
  const EnergyBreakdown energy = energy_of(result);
  const Traffic& traffic = result.statistics.traffic;
  EXPECT_NEAR(in_picojoules(energy[EnergyPart::Matrix]), 256 * 256 * 512 * (0.34 + 0.38), 1);
  const double loaded = 4 * (2 * 128 * 512 * 2);
  const double stored = 256 * 256 * 2;
  EXPECT_NEAR(in_picojoules(energy[EnergyPart::Memory]), (loaded + stored) * 44, 1);
  // Each tile is written once. MMAs of 64 rows then read A once and B twice.
  EXPECT_NEAR(traffic.scratchpad.real(), 2.5 * loaded, 2 * stored + 1);
  EXPECT_NEAR(in_picojoules(energy[EnergyPart::Scratchpad]),
              traffic.scratchpad.real() * (0.86 + 0.89 * 2), 1);
  EXPECT_NEAR(result.power.parts[EnergyPart::Leakage].real(), 0.14 * machine.area.total().real(),
              1e-9);
  EXPECT_NEAR(result.power.parts.total().real(), result.power.mean.real(), 1e-9);
}

TEST(EnergyEstimate, TheTypeTheDramAndTheClockSetTheirPrices) {
  const auto ratio_of = [](EnergyPart part, const std::string& changed, const std::string& more) {
    return energy_on(plain_machine(at_the_tables_clock + changed), tiled_gemm + more)[part].real() /
           energy_on(plain_machine(at_the_tables_clock), tiled_gemm)[part].real();
  };
  EXPECT_NEAR(ratio_of(EnergyPart::Matrix, "", ", dtype: bf16"), 0.59 / 0.72, 1e-9);
  EXPECT_NEAR(ratio_of(EnergyPart::Memory, "memory.kind=ddr", ""), 163.0 / 44, 1e-9);
  EXPECT_NEAR(ratio_of(EnergyPart::Matrix, "pe.clock=2 GHz", ""), 1.5 * 1.5, 1e-9);
  EXPECT_NEAR(ratio_of(EnergyPart::Memory, "pe.clock=2 GHz", ""), 1, 1e-9);
}

TEST(EnergyEstimate, AByteFromAFarSlicePaysForEachLinkThatItCrosses) {
  const Topology chiplet =
      bundled("chiplet", "technology.energy.wire_byte=0 pJ; technology.energy.router_byte=0 pJ");
  const EnergyBreakdown near = energy_of_read(chiplet, 0);
  const EnergyBreakdown far = energy_of_read(chiplet, 127);
  EXPECT_EQ(near[EnergyPart::DieLinks], Energy());
  EXPECT_NEAR(in_picojoules(far[EnergyPart::DieLinks]) / (512 << 10), 6 * 2, 0.01);
  EXPECT_NEAR(far[EnergyPart::Memory].real() / near[EnergyPart::Memory].real(), 1, 1e-9);
}

TEST(EnergyEstimate, StatedEnergiesLeaveNeitherDistanceNorSizeFree) {
  const Scratch folder;
  const std::string file = folder.write(
      "stated.yaml",
      "extends: chiplet\npower: {idle: 0.001 W, cache_byte: 10 pJ, memory_byte: 30 pJ}");
  const EnergyBreakdown near = energy_of_read(load_topology(file), 0);
  EXPECT_NEAR(in_picojoules(near[EnergyPart::Memory]), 30 * (512 << 10), 1);
  EXPECT_GT(energy_of_read(load_topology(file), 127).total(), near.total() * 1.5);
  const EnergyBreakdown larger =
      energy_of_read(load_topology(file, changes("pe.scratchpad.capacity=x16")), 0);
  EXPECT_GT(larger[EnergyPart::Scratchpad], near[EnergyPart::Scratchpad] * 3);
  EXPECT_GT(larger[EnergyPart::Leakage], near[EnergyPart::Leakage] * 3);
}

TEST(EnergyEstimate, MeasuredGpusKeepTheirOwnFigures) {
  for (const char* name : {"h100", "h200", "a100", "dgx_h100"}) {
    SCOPED_TRACE(name);
    const Topology gpu = bundled(name);
    const PowerSpec& stated = gpu.machine.power;
    EXPECT_NEAR(gpu.prices.leakage.real() / stated.idle->real(), 1, 1e-12);
    EXPECT_NEAR(gpu.prices.stated_cache->real() / stated.cache_byte->real(), 1, 1e-12);
    EXPECT_EQ(gpu.prices.stated_flop, stated.flop);
    EXPECT_EQ(gpu.prices.memory, stated.memory_byte);
    EXPECT_EQ(gpu.prices.vector_operation, stated.vector_operation);
    EXPECT_EQ(gpu.prices.scratchpad, gpu.prices.scratchpad_in_flop);
  }
}

TEST(EnergyEstimate, AStatedValueFollowsChangesToTheMachineOfItsFile) {
  const Scratch folder;
  const Topology h100 = bundled("h100");
  const Topology larger = bundled("h100", "pe.count=160");
  EXPECT_NEAR(larger.prices.leakage.real(),
              172.7 * larger.area.total().real() / h100.area.total().real(), 1e-9);
  const std::string extended = folder.write("a.yaml", "extends: h100\npe: {count: 160}");
  EXPECT_EQ(load_topology(extended).prices.leakage, larger.prices.leakage);

  const std::string restated =
      folder.write("b.yaml", "extends: h100\npe: {count: 160}\npower: {idle: 200 W}");
  EXPECT_EQ(load_topology(restated).prices.leakage, Power(200));
  EXPECT_EQ(bundled("h100", "pe.count=160; power.idle=200 W").prices.leakage, Power(200));

  // A base that is no machine by itself leaves that to the file that completes it.
  folder.write("power.yaml", "power: {idle: 50 W}");
  const std::string completed = folder.write(
      "c.yaml", "extends: power.yaml\n" + read_file(source_path("topologies/chiplet.yaml")));
  EXPECT_EQ(load_topology(completed).prices.leakage, Power(50));
  EXPECT_GT(load_topology(completed, changes("pe.matrix.rate=x2")).prices.leakage, Power(50));
}

TEST(EnergyEstimate, ALargerMemoryOfAGpuTakesMoreForEachAccess) {
  const EnergyBreakdown before = energy_on(bundled("h100"), tiled_gemm);
  const auto of_work = [](EnergyBreakdown energy) {
    return energy.total() - energy[EnergyPart::Leakage];
  };
  for (const std::string key : {"cache.capacity", "pe.scratchpad.capacity"}) {
    EXPECT_GT(of_work(energy_on(bundled("h100", key + "=x2"), tiled_gemm)), of_work(before) * 1.005)
        << key;
    EXPECT_LT(of_work(energy_on(bundled("h100", key + "=x0.5"), tiled_gemm)), of_work(before))
        << key;
  }
}

TEST(EnergyEstimate, SamplingKeepsEveryPart) {
  const Topology machine = plain_machine(
      "pe.count=4; pe.scratchpad.bandwidth=512 B/cycle; pe.scratchpad.fill_bandwidth=256 B/cycle");
  const std::string gemm =
      "m: 131072, n: 4096, k: 2048, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, warps: 8";
  const Result skipping = simulate(machine, workload(gemm), styles());
  ASSERT_GT(skipping.statistics.skipped, skipping.statistics.time / 3);
  expect_same_parts(energy_of(skipping), energy_on(machine, gemm + ", exact: true"), 0.01);
}

TEST(EnergyEstimate, SipsThatTakeTurnsEachCount) {
  const Topology machine = bundled("chiplet", "cube.count=2; pe.count=2");
  const std::string gemm = "m: 64, k: 256, tile_m: 32, tile_n: 32, tile_k: 64, stages: 2, ";
  const EnergyBreakdown both = energy_on(machine, gemm + "n: 1024, sips: 2");
  expect_same_parts(both, energy_on(machine, gemm + "n: 1024, sips: 2, exact: true"), 1e-6);
  expect_same_parts(both, energy_on(machine, gemm + "n: 512, sips: 1").times(2), 0.01);
}

TEST(EnergyEstimate, BetweenAModelsKernelsOnlyLeakageIsDrawn) {
  const auto energy = [](const std::string& gap) {
    const Model model = language_model(tiny_llama, "prompt=16; generate=2");
    const ModelRun run = simulate_model(bundled("h100", "launch.gap=" + gap), model, styles());
    const ModelFigures figures = figures_of(model.inference, run);
    EXPECT_NEAR(figures.energy[EnergyPart::Leakage].real() / figures.total.count() * 1e6, 172.7,
                1e-6);
    return figures.energy;
  };
  EnergyBreakdown spaced = energy("20 us");
  const EnergyBreakdown close = energy("0 us");
  spaced[EnergyPart::Leakage] = close[EnergyPart::Leakage];
  expect_same_parts(spaced, close, 1e-9);
}

}  // namespace
}  // namespace tilesim::test
