// What it costs to start kernels and blocks.

#include <algorithm>
#include <map>

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/runtime/kernel_trace.hpp"
#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kRepeats = 21;

__global__ void do_nothing(int /*unused*/) {}

__global__ void stay_for(Lap* laps, int cycles) {
  const Stopwatch stopwatch;
  const std::int64_t end = clock64() + cycles;
  while (clock64() < end) {
  }
  stopwatch.stop(laps);
}

double empty_kernel_ns(const LaunchShape& shape, const CacheFlusher* flusher = nullptr) {
  std::vector<double> samples;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const std::vector<KernelRecord> kernels = trace_kernels([&] {
      if (flusher != nullptr) {
        flusher->flush();
      }
      hold_stream(20);
      launch(do_nothing, shape, 0);
    });
    samples.push_back(kernels.at(kernels.size() - 1).duration_ns());
  }
  return median(samples);
}

double gap_between_kernels_ns() {
  const std::vector<KernelRecord> kernels = trace_kernels([] {
    hold_stream(1000);
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      launch(do_nothing, {}, 0);
    }
  });
  std::vector<double> gaps;
  for (std::size_t index = 2; index < kernels.size(); ++index) {
    gaps.push_back(static_cast<double>(kernels[index].start_ns - kernels[index - 1].end_ns));
  }
  return median(gaps);
}

std::map<int, std::vector<Lap>> laps_by_sm(const Laps& laps) {
  std::map<int, std::vector<Lap>> by_sm;
  for (const Lap& lap : laps.all()) {
    by_sm[lap.sm].push_back(lap);
  }
  for (auto& [sm, blocks] : by_sm) {
    std::ranges::sort(blocks, {}, [](const Lap& lap) { return lap.start.cycles; });
  }
  return by_sm;
}

// From `edge` of one block to the start of the next on the same SM.
double median_ns_to_next_start(const Laps& laps, ClockStamp Lap::*edge) {
  std::vector<double> cycles;
  for (const auto& [sm, blocks] : laps_by_sm(laps)) {
    for (std::size_t index = 1; index < blocks.size(); ++index) {
      const ClockStamp& previous = blocks[index - 1].*edge;
      cycles.push_back(static_cast<double>(blocks[index].start.cycles - previous.cycles));
    }
  }
  return 1000 * median(cycles) / laps.clock_mhz();
}

void probe_block_starts(Bench& bench) {
  constexpr int kStayCycles = 20000;
  const int sms = bench.device.sm_count;
  const int many = 512 * sms;
  const double extra_ns = empty_kernel_ns({.blocks = 2 * many, .threads = 128}) -
                          empty_kernel_ns({.blocks = many, .threads = 128});
  bench.report("block_dispatch_interval", extra_ns / many, Unit::Ns,
               "Time that one more empty block of 128 threads adds to a large grid.");
  const Laps together = time_warm(stay_for, {.blocks = 8 * sms, .threads = 128}, kStayCycles);
  bench.report("block_start_interval_one_sm", median_ns_to_next_start(together, &Lap::start),
               Unit::Ns, "Between the starts of blocks of 128 threads that share an SM.");
  for (const int threads : {128, 384}) {
    LaunchShape shape = bench.one_block_per_sm(threads);
    shape.blocks *= 8;
    bench.report("block_turnaround_" + std::to_string(threads) + "_threads",
                 median_ns_to_next_start(time_warm(stay_for, shape, kStayCycles), &Lap::end),
                 Unit::Ns, "From a block's end to the next one's start, with one block an SM.");
  }
  if (bench.device.is_hopper()) {
    LaunchShape shape = bench.one_block_per_sm(128);
    shape.blocks *= 8;
    shape.cluster = 2;
    bench.report("block_turnaround_cluster_2",
                 median_ns_to_next_start(time_warm(stay_for, shape, kStayCycles), &Lap::end),
                 Unit::Ns, "From a block's end to the next one's start, in clusters of 2.");
  }
}

}  // namespace

void probe_launches(Bench& bench) {
  bench.report("launch_warm", empty_kernel_ns({}), Unit::Ns,
               "CUPTI duration of an empty kernel of one warp.");
  bench.report("launch_cold", empty_kernel_ns({}, &bench.flusher), Unit::Ns,
               "CUPTI duration of an empty kernel of one warp, after an L2 flush.");
  bench.report("launch_full_grid", empty_kernel_ns(bench.one_block_per_sm(384)), Unit::Ns,
               "CUPTI duration of an empty kernel with a block of 384 threads on every SM.");
  bench.report("launch_gap", gap_between_kernels_ns(), Unit::Ns,
               "From a kernel's end to the start of the next one queued behind it.");
  probe_block_starts(bench);
  const Laps idle = time_warm(stay_for, bench.one_block_per_sm(32), 2'000'000);
  bench.report("clock_unloaded", idle.clock_mhz(), Unit::Mhz,
               "SM cycles over time while one warp an SM spins for a millisecond.");
}

}  // namespace tilesim::gpu
