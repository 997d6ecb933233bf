// Throughput of global atomics, by width, memory order and contention.

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/ptx/atomic.cuh"

namespace tilesim::gpu {
namespace {

constexpr int kThreads = 1024;
constexpr int kRounds = 64;
constexpr int kLineBytes = 128;
constexpr int kSpreadBytes = 4 * kMiB;

// Consecutive threads take consecutive operands, wrapping around at a power of two.
template <class Form, class Order, bool Returns>
__global__ void __launch_bounds__(kThreads)
    repeat_atomic(Lap* laps, void* target, int operands, typename Form::Bits value) {
  using Bits = typename Form::Bits;
  unsigned residue = 0;
  const Stopwatch stopwatch;
#pragma unroll 4
  for (int round = 0; round < kRounds; ++round) {
    Bits* operand =
        static_cast<Bits*>(target) + ((grid_thread() + round * grid_threads()) & (operands - 1));
    if constexpr (Returns) {
      const Bits old = fetch_and_apply<Form, Order>(operand, value);
      residue ^= *reinterpret_cast<const std::uint16_t*>(&old);
    } else {
      apply_atomic<Form, Order>(operand, value);
    }
  }
  __threadfence();
  stopwatch.stop(laps, residue);
}

// From the first block's start to the last one's end, for each instruction of a warp.
template <class Form, class Order = Relaxed, bool Returns = false>
double ns_per_instruction(const LaunchShape& shape, int target_bytes) {
  const Buffer target(target_bytes);
  const int operands = target_bytes / static_cast<int>(sizeof(typename Form::Bits));
  const Laps laps =
      time_warm(repeat_atomic<Form, Order, Returns>, shape, target.data(), operands, {});
  return laps.span_ns() / (laps.count() * kRounds * shape.threads / kWarpSize);
}

template <class Form, class Order = Relaxed, bool Returns = false>
void report_bandwidth(Bench& bench, const std::string& name, int sms = 0) {
  LaunchShape shape = bench.one_block_per_sm(kThreads);
  shape.blocks = sms > 0 ? sms : shape.blocks;
  const double bytes = kWarpSize * sizeof(typename Form::Bits);
  bench.report("atomic_bandwidth_" + name,
               bytes / ns_per_instruction<Form, Order, Returns>(shape, kSpreadBytes),
               Unit::GbPerSecond, "Operand bytes of coalesced adds over 4 MiB held in L2.");
}

template <class Order>
void report_order(Bench& bench) {
  const std::string order = Order::kName;
  report_bandwidth<AddF32, Order>(bench, "f32_" + order);
  if (bench.device.is_hopper()) {
    report_bandwidth<AddF32x4, Order>(bench, "f32x4_" + order);
  }
  bench.report("atomic_interval_one_warp_" + order,
               ns_per_instruction<AddF32, Order>({}, kSpreadBytes), Unit::Ns,
               "Time an instruction for a lone warp that adds f32 to lines held in L2.");
}

}  // namespace

void probe_atomics(Bench& bench) {
  report_order<Relaxed>(bench);
  report_order<Acquire>(bench);
  report_order<Release>(bench);
  report_order<AcquireRelease>(bench);
  report_bandwidth<AddF32, Relaxed, true>(bench, "f32_returning");
  report_bandwidth<AddF32>(bench, "f32_one_sm", 1);
  report_bandwidth<AddI32>(bench, "i32");
  report_bandwidth<AddF16>(bench, "f16");
  report_bandwidth<AddF16x2>(bench, "f16x2");
  if (bench.device.is_hopper()) {
    report_bandwidth<AddF32x2>(bench, "f32x2");
    report_bandwidth<AddF16x8>(bench, "f16x8");
    report_bandwidth<AddF32x4, Relaxed, true>(bench, "f32x4_returning");
    report_bandwidth<AddF32x4>(bench, "f32x4_one_sm", 1);
  }
  const LaunchShape shape = bench.one_block_per_sm(128);
  for (const int lines : {1, 8, 64, 512}) {
    bench.report("atomic_interval_lines_" + std::to_string(lines),
                 ns_per_instruction<AddF32>(shape, lines * kLineBytes), Unit::Ns,
                 "Time for each add of a whole line of f32 when all SMs share this many lines.");
  }
  bench.report("atomic_interval_one_address", ns_per_instruction<AddF32>(shape, 4) / kWarpSize,
               Unit::Ns, "Time for each thread's f32 add when all SMs share one word.");
}

}  // namespace tilesim::gpu
