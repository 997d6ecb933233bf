#include "validation/simulated_probes.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/program/occupancy.hpp"
#include "validation/probe_programs.hpp"

namespace tilesim {
namespace {

constexpr Extent kSmallBox{32, 128};
constexpr Extent kOneSector{1, 32};
constexpr double kVectorOperations = 1 << 20;
// The probes of bandwidth, which take nearly all the time.
constexpr double kMostStreams = 26;

class ProbeSuite {
 public:
  ProbeSuite(const Topology& topology, const Progress& progress)
      : topology_(topology), machine_(topology.machine), progress_(progress) {}

  std::vector<SimulatedProbe> run() && {
    launches();
    memory();
    if (machine_.has_cache()) {
      cache();
    }
    if (machine_.has_cache() && machine_.pe.dma.tma) {
      tma();
      clusters();
    }
    units();
    return std::move(results_);
  }

 private:
  void time(std::string name, Time time) {
    results_.push_back({std::move(name), time, in_nanoseconds(time), "ns"});
  }

  void latency(std::string name, Stream stream) {
    stream.scope = Scope::OnePe;
    stream.in_flight = 1;
    time(std::move(name), pace_of(topology_, stream).time);
  }

  // In GB/s, which is bytes a nanosecond.
  Pace bandwidth(std::string name, const Stream& stream) {
    const Pace pace = pace_of(topology_, stream);
    results_.push_back(
        {std::move(name), pace.time,
         static_cast<double>(stream.box.area() * pace.pes) / in_nanoseconds(pace.time), "GB/s"});
    if (progress_) {
      progress_(real(++streams_) / kMostStreams);
    }
    return pace;
  }

  void rate(std::string name, const Pace& pace, double amount, std::string unit) {
    results_.push_back({std::move(name), pace.time, amount / pace.cycles.real(), std::move(unit)});
  }

  void port_rate(std::string name, Stream stream) {
    stream.scope = Scope::OnePe;
    rate(std::move(name), pace_of(topology_, stream), static_cast<double>(stream.box.area()),
         "B/cycle");
  }

  void under_load(std::string_view level, bool cached) {
    for (const int boxes : {1, 2, 4, 8, 16}) {
      const std::string name = fmt::format("{}_loaded_{}_kib", level, 4 * boxes);
      const Pace pace =
          bandwidth(name + "_bandwidth", {.box = kSmallBox, .in_flight = boxes, .cached = cached});
      time(name + "_latency", pace.time * boxes);
    }
  }

  void launches() {
    time("launch_warm", shortest_launch(topology_, true));
    time("launch_cold", shortest_launch(topology_, false));
    time("block_turnaround_128_threads", pace_of_blocks(topology_, Scope::OnePe).time);
    time("block_dispatch_interval", pace_of_blocks(topology_, Scope::All).time);
  }

  void memory() {
    const Stream loads{.method = CopyMethod::Plain, .in_flight = 4, .cached = false};
    latency("dram_latency", {.method = CopyMethod::Plain, .box = kOneSector, .cached = false});
    Stream alone = loads;
    alone.scope = Scope::OnePe;
    bandwidth("dram_read_bandwidth_one_sm", alone);
    bandwidth("dram_read_bandwidth", loads);
    bandwidth("dram_write_bandwidth",
              {.kind = CopyKind::Store, .method = CopyMethod::Plain, .cached = false});
    if (machine_.pe.dma.tma) {
      under_load("dram", false);
    }
  }

  void cache() {
    latency("l2_latency", {.method = CopyMethod::Plain, .box = kOneSector});
    port_rate("l2_read_bandwidth_one_sm", {.method = CopyMethod::Plain});
    bandwidth("l2_read_bandwidth_one_gpc", {.scope = Scope::OneCube, .method = CopyMethod::Plain});
    bandwidth("l2_read_bandwidth", {.method = CopyMethod::Plain});
    port_rate("l2_write_bandwidth_one_sm", {.kind = CopyKind::Store, .method = CopyMethod::Plain});
    bandwidth("l2_write_bandwidth", {.kind = CopyKind::Store, .method = CopyMethod::Plain});
    bandwidth("atomic_bandwidth_f32x4_relaxed",
              {.kind = CopyKind::Atomic, .method = CopyMethod::Plain});
    if (machine_.pe.dma.async) {
      latency("cp_async_latency", {.method = CopyMethod::Async, .box = kOneSector});
      port_rate("cp_async_bandwidth_one_sm", {.method = CopyMethod::Async});
      bandwidth("cp_async_bandwidth", {.method = CopyMethod::Async});
    }
  }

  void tma() {
    for (const Count rows : {8, 64, 128, 256}) {
      latency(fmt::format("tma_latency_{}_rows", rows), {.box = {rows, 128}});
    }
    port_rate("tma_bandwidth_one_sm", {});
    for (const Count bytes : {64, 32}) {
      port_rate(fmt::format("tma_bandwidth_one_sm_{}_byte_rows", bytes), {.box = {256, bytes}});
    }
    bandwidth("tma_bandwidth_one_gpc", {.scope = Scope::OneCube});
    bandwidth("tma_bandwidth", {});
    for (const int sharers : {2, 4}) {
      bandwidth(fmt::format("tma_bandwidth_shared_by_{}", sharers), {.sharers = sharers});
    }
    under_load("l2", true);
    port_rate("tma_store_bandwidth_one_sm", {.kind = CopyKind::Store});
    bandwidth("tma_store_bandwidth", {.kind = CopyKind::Store});
    bandwidth("tma_reduce_bandwidth_f32", {.kind = CopyKind::Atomic});
  }

  void clusters() {
    const PeSet pes(topology_.floorplan, {});
    for (const int size : {2, 4, 8}) {
      Count resident = 0;
      try {
        resident =
            occupancy_of(machine_, pes, {machine_.pe.scratchpad.capacity}, size).resident_clusters;
      } catch (const Refusal&) {
        return;
      }
      results_.push_back(
          {fmt::format("resident_clusters_{}", size), {}, static_cast<double>(resident), ""});
      if (size < 8) {
        bandwidth(fmt::format("tma_multicast_bandwidth_{}", size),
                  {.sharers = size, .multicast = true});
      }
    }
  }

  void mma_rate(std::string name, const Mmas& mmas) {
    rate(std::move(name), pace_of(topology_, mmas), mmas.flops(), "FLOP/cycle");
  }

  void units() {
    rate("fma_rate", pace_of(topology_, VectorCost{.operations = kVectorOperations}, 32),
         kVectorOperations, "op/cycle");
    rate("exp2_rate", pace_of(topology_, VectorCost{kVectorOperations, kVectorOperations}, 32),
         kVectorOperations, "op/cycle");
    mma_rate("mma_sync_rate_f16_m16n8k16",
             {.method = MmaMethod::Warp, .roles = 4, .a_in = Space::Registers});
    if (!machine_.pe.matrix.async) {
      return;
    }
    for (const Count n : {16, 32, 64, 128, 256}) {
      mma_rate(fmt::format("wgmma_rate_n{}", n), {.target = {64, n}});
      mma_rate(fmt::format("wgmma_rate_n{}_a_in_registers", n),
               {.target = {64, n}, .a_in = Space::Registers});
      const Pace step = pace_of(topology_, Mmas{.target = {64, n}, .roles = 1, .pending = 0});
      results_.push_back(
          {fmt::format("wgmma_step_latency_n{}", n), step.time, step.cycles.real(), "cycles"});
    }
    const Pace loaded = pace_of(topology_, Mmas{.scope = Scope::All});
    results_.push_back({"clock_load_100_percent", loaded.time,
                        loaded.cycles.real() / microseconds(loaded.time), "MHz"});
  }

  const Topology& topology_;
  const Machine& machine_;
  const Progress& progress_;
  Count streams_ = 0;
  std::vector<SimulatedProbe> results_;
};

}  // namespace

std::vector<SimulatedProbe> simulate_probes(const Topology& topology, const Progress& progress) {
  return ProbeSuite(topology, progress).run();
}

}  // namespace tilesim
