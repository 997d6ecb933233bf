// TMA stores and bulk reductions.

#include "kernels/probes/probes.hpp"
#include "kernels/probes/stopwatch.cuh"
#include "kernels/ptx/tma.cuh"
#include "kernels/runtime/tensor_map.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kBoxRows = 64;
constexpr int kRowBytes = 128;
constexpr int kBoxBytes = kBoxRows * kRowBytes;
constexpr int kBoxesPerBlock = 8;
constexpr int kRounds = 512;

enum class Await { Nothing, Read, Written };

template <bool Adds, Await Each>
__global__ void store_boxes(Lap* laps, const __grid_constant__ CUtensorMap map, int box_columns) {
  const SmemAddress box = smem_address(dynamic_smem());
  const Stopwatch stopwatch;
  if (elect_one()) {
    for (int round = 0; round < kRounds; ++round) {
      const BoxOrigin origin{round % kBoxesPerBlock * box_columns, 0, static_cast<int>(blockIdx.x)};
      if constexpr (Adds) {
        tma_reduce<BulkAdd>(map, origin, box);
      } else {
        tma_store(map, origin, box);
      }
      commit_stores();
      if constexpr (Each == Await::Read) {
        wait_stores_read<0>();
      } else if constexpr (Each == Await::Written) {
        wait_stores_written();
      }
    }
    wait_stores_written();
  }
  stopwatch.stop(laps);
}

template <bool Adds, Await Each = Await::Nothing>
Laps run(const Bench& bench, int blocks, Dtype dtype = Dtype::F16) {
  const Buffer target(std::int64_t{blocks} * kBoxesPerBlock * kBoxBytes);
  const Box box{.rows = kBoxRows, .columns = kRowBytes / bytes_of(dtype)};
  const TensorView tensor{target.data(), dtype, blocks, kBoxRows, kBoxesPerBlock * box.columns};
  LaunchShape shape = bench.one_block_per_sm(kWarpSize);
  shape.blocks = blocks;
  return time_warm(store_boxes<Adds, Each>, shape, make_tensor_map(tensor, box), box.columns);
}

double gb_per_second(const Laps& laps) {
  return laps.count() * kRounds * kBoxBytes / laps.span_ns();
}

double bytes_per_cycle(const Laps& laps) {
  return kRounds * kBoxBytes / laps.mean_cycles();
}

}  // namespace

void probe_tma_stores(Bench& bench) {
  const int sms = bench.device.sm_count;
  bench.report("tma_store_read_latency", run<false, Await::Read>(bench, 1).mean_ns() / kRounds,
               Unit::Ns, "One 8 KiB box at a time, until its shared memory is free.");
  bench.report("tma_store_latency", run<false, Await::Written>(bench, 1).mean_ns() / kRounds,
               Unit::Ns, "One 8 KiB box at a time, until it is written.");
  bench.report("tma_store_bandwidth_one_sm", bytes_per_cycle(run<false>(bench, 1)),
               Unit::BytesPerCycle, "One SM rewrites its own 64 KiB in boxes of 8 KiB.");
  bench.report("tma_store_bandwidth", gb_per_second(run<false>(bench, sms)), Unit::GbPerSecond,
               "Every SM rewrites its own 64 KiB in boxes of 8 KiB.");
  bench.report("tma_reduce_bandwidth_f32_one_sm", bytes_per_cycle(run<true>(bench, 1, Dtype::F32)),
               Unit::BytesPerCycle, "One SM adds boxes of 8 KiB into its own 64 KiB.");
  bench.report("tma_reduce_bandwidth_f32", gb_per_second(run<true>(bench, sms, Dtype::F32)),
               Unit::GbPerSecond, "Every SM adds boxes of 8 KiB into its own 64 KiB.");
  bench.report("tma_reduce_bandwidth_f16", gb_per_second(run<true>(bench, sms)), Unit::GbPerSecond,
               "Every SM adds boxes of 8 KiB into its own 64 KiB.");
}

}  // namespace tilesim::gpu
