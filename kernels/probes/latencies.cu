// How long one load takes, from each level of memory, on an idle GPU.

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/probes/traffic.hpp"
#include "kernels/ptx/async_copy.cuh"
#include "kernels/ptx/flag.cuh"
#include "kernels/runtime/statistics.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kLines = 1024;
// An odd number of lines, to visit every L2 slice and DRAM channel.
constexpr int kStrideWords = 33 * 32;
constexpr int kRounds = 1000;

enum class Access { Load, AsyncCopy, Atomic };

struct Chase {
  unsigned* words = nullptr;
  const int* ranks = nullptr;
  int* cycles = nullptr;
  // Added by the atomics. The compiler would turn a constant 0 into a load.
  unsigned zero = 0;
};

template <Access Kind>
__device__ unsigned access(unsigned* word, unsigned zero) {
  if constexpr (Kind == Access::Load) {
    return __ldcg(word);
  } else if constexpr (Kind == Access::Atomic) {
    return atomicAdd(word, zero);
  } else {
    copy_chunk_async(smem_address(dynamic_smem()), word);
    commit_copies();
    wait_copies<0>();
    return 0;
  }
}

template <Access Kind>
__global__ void time_each_line(Lap* laps, Chase chase) {
  if (rank_or_linger(chase.ranks) < 0) {
    return;
  }
  auto* scratch = reinterpret_cast<volatile unsigned*>(dynamic_smem()) + 4;
  const Stopwatch stopwatch;
  for (int line = 0; line < kLines; ++line) {
    unsigned* word = chase.words + line * kStrideWords;
    const unsigned start = clock();
    scratch[0] = access<Kind>(word, chase.zero);
    scratch[1 + line] = static_cast<unsigned>(clock()) - start;
  }
  stopwatch.stop(laps);
  for (int line = 0; line < kLines; ++line) {
    chase.cycles[line] = static_cast<int>(scratch[1 + line]);
  }
}

__global__ void chase_smem(Lap* laps, unsigned zero) {
  auto* word = reinterpret_cast<volatile unsigned*>(dynamic_smem());
  *word = smem_address(dynamic_smem()) + zero;
  SmemAddress address = *word;
  const Stopwatch stopwatch;
#pragma unroll 20
  for (int round = 0; round < kRounds; ++round) {
    asm volatile("ld.volatile.shared.b32 %0, [%0];" : "+r"(address));
  }
  stopwatch.stop(laps, address);
}

// Two blocks wake each other in turn through global memory.
__global__ void pass_flag(Lap* laps, int* flag) {
  const Stopwatch stopwatch;
  for (int turn = blockIdx.x; turn < 2 * kRounds; turn += 2) {
    wait_for_flag(flag, turn);
    set_flag(flag, turn + 1);
  }
  stopwatch.stop(laps);
}

// From several SMs, since each is at its own distance from L2.
template <Access Kind, class Prepare>
std::vector<double> line_latencies_ns(const Bench& bench, Prepare prepare) {
  std::vector<double> samples;
  const Buffer cycles(kLines * std::int64_t{sizeof(int)});
  for (int sm = 0; sm < bench.device.sm_count; sm += 11) {
    const Buffer ranks = rank_table({sm});
    const Chase chase{bench.arena.data<unsigned>(), ranks.data<int>(), cycles.data<int>()};
    time_once(time_each_line<Kind>, bench.one_block_per_sm(1), chase);
    prepare();
    const Laps laps = time_once(time_each_line<Kind>, bench.one_block_per_sm(1), chase);
    for (const int sample : cycles.read<int>()) {
      samples.push_back(1000 * sample / laps.clock_mhz());
    }
  }
  return samples;
}

// Half of all lines have their home in the other half of L2.
void report_near_and_far(Bench& bench, const std::string& name, const std::vector<double>& samples,
                         const std::string& what) {
  bench.report(name + "_near", quantile(samples, 0.25), Unit::Ns, "Lower quartile of " + what);
  bench.report(name + "_far", quantile(samples, 0.75), Unit::Ns, "Upper quartile of " + what);
}

}  // namespace

void probe_latencies(Bench& bench) {
  bench.report("smem_latency",
               time_warm(chase_smem, {.threads = 1, .smem_bytes = 4}, 0).mean_cycles() / kRounds,
               Unit::Cycles, "A chain of dependent loads.");

  const auto leave_cached = [] {};
  const auto flush = [&] { bench.flusher.flush(); };
  const auto place_at_home = [&] { place_in_home_l2(bench, kLines * kStrideWords * 4); };
  bench.report("l2_latency", median(line_latencies_ns<Access::Load>(bench, leave_cached)), Unit::Ns,
               "Median of single loads of lines that the same SM has just read.");
  report_near_and_far(bench, "l2_latency", line_latencies_ns<Access::Load>(bench, place_at_home),
                      "single loads of lines held only in their home half of L2.");
  const std::vector<double> misses = line_latencies_ns<Access::Load>(bench, flush);
  bench.report("dram_latency", mean(misses), Unit::Ns, "Mean of single loads after an L2 flush.");
  report_near_and_far(bench, "dram_latency", misses, "single loads after an L2 flush.");
  bench.report("cp_async_latency",
               median(line_latencies_ns<Access::AsyncCopy>(bench, leave_cached)), Unit::Ns,
               "Median of single 16 B copies that hit in L2, with commit and wait.");
  report_near_and_far(bench, "atomic_latency",
                      line_latencies_ns<Access::Atomic>(bench, leave_cached),
                      "single atomic adds that return a value and hit in L2.");

  // Each flag has its own home slice.
  std::vector<double> handoffs;
  const Buffer flags(16 * kStrideWords * 4);
  LaunchShape pair = bench.one_block_per_sm(1);
  pair.blocks = 2;
  for (int flag = 0; flag < 16; ++flag) {
    const Laps laps = time_once(pass_flag, pair, flags.data<int>() + flag * kStrideWords);
    handoffs.push_back(laps.mean_ns() / (2 * kRounds));
  }
  bench.report("flag_handoff", mean(handoffs), Unit::Ns,
               "From a release store until a block that spins on it with acquire loads runs.");
}

}  // namespace tilesim::gpu
