#include "kernels/probes/traffic.hpp"

#include <algorithm>

#include "kernels/probes/stopwatch.cuh"
#include "kernels/ptx/async_copy.cuh"
#include "kernels/ptx/atomic.cuh"

namespace tilesim::gpu {
namespace {

constexpr int kThreads = Traffic::kSliceMultiple / kChunkBytes;
constexpr int kInFlight = 4;

struct Slices {
  uint4* arena;
  // Where a copy goes.
  std::int64_t destination_offset;
  const int* ranks;
  // In accesses a thread.
  int length;
  int passes;
};

template <Move Kind>
__global__ void __launch_bounds__(kThreads) move_slices(Lap* laps, Slices slices) {
  const int rank = rank_or_linger(slices.ranks);
  if (rank < 0) {
    return;
  }
  uint4* const first = slices.arena + rank * slices.length * kThreads + threadIdx.x;
  int position = 0;
  const uint4 noise = slices.arena[threadIdx.x];
  const SmemAddress landing = smem_address(dynamic_smem()) + threadIdx.x * kChunkBytes;
  unsigned residue = 0;
  const Stopwatch stopwatch;
  for (int step = 0; step < slices.length * slices.passes; step += kInFlight) {
    uint4* chunks[kInFlight] = {};
    uint4 values[kInFlight] = {};
#pragma unroll
    for (int index = 0; index < kInFlight; ++index) {
      if (step + index >= slices.length * slices.passes) {
        continue;
      }
      chunks[index] = first + position * kThreads;
      position = position + 1 == slices.length ? 0 : position + 1;
      if constexpr (Kind == Move::AsyncCopy) {
        copy_chunk_async(landing + index * kThreads * kChunkBytes, chunks[index]);
        commit_copies();
        wait_copies<kInFlight - 1>();
      } else if constexpr (Kind == Move::Store) {
        __stcg(chunks[index], noise);
      } else {
        values[index] = __ldcg(chunks[index]);
      }
    }
#pragma unroll
    for (int index = 0; index < kInFlight; ++index) {
      residue ^= values[index].x ^ values[index].y ^ values[index].z ^ values[index].w;
      if (Kind == Move::Copy && chunks[index] != nullptr) {
        __stcg(chunks[index] + slices.destination_offset, values[index]);
      }
    }
  }
  wait_copies<0>();
  stopwatch.stop(laps, residue);
}

// An atomic is carried out at the line's home, and leaves no copy on the way.
__global__ void add_zero(std::uint32_t* words, std::int64_t sectors, unsigned zero) {
  for (std::int64_t sector = grid_thread(); sector < sectors; sector += grid_threads()) {
    apply_atomic<AddI32, Relaxed>(words + 8 * sector, zero);
  }
}

auto kernel_for(Move move) {
  switch (move) {
    case Move::Load:
      return move_slices<Move::Load>;
    case Move::AsyncCopy:
      return move_slices<Move::AsyncCopy>;
    case Move::Store:
      return move_slices<Move::Store>;
    case Move::Copy:
      break;
  }
  return move_slices<Move::Copy>;
}

Slices slices_of(const Bench& bench, const Traffic& traffic, const Buffer& ranks) {
  return {.arena = bench.arena.data<uint4>(),
          .destination_offset = bench.arena.bytes() / 2 / kChunkBytes,
          .ranks = ranks.data<int>(),
          .length = static_cast<int>(traffic.slice_bytes / Traffic::kSliceMultiple),
          .passes = traffic.passes};
}

LaunchShape shape_of(const Bench& bench) {
  LaunchShape shape = bench.one_block_per_sm(kThreads);
  shape.smem_bytes = std::max(shape.smem_bytes, kInFlight * kThreads * kChunkBytes);
  return shape;
}

}  // namespace

Laps run_traffic_once(const Bench& bench, const Traffic& traffic) {
  const Buffer ranks = rank_table(traffic.sms);
  return time_once(kernel_for(traffic.move), shape_of(bench), slices_of(bench, traffic, ranks));
}

Laps run_traffic_warm(const Bench& bench, const Traffic& traffic) {
  const Buffer ranks = rank_table(traffic.sms);
  return time_warm(kernel_for(traffic.move), shape_of(bench), slices_of(bench, traffic, ranks));
}

void place_in_home_l2(const Bench& bench, std::int64_t bytes) {
  bench.flusher.flush();
  launch(add_zero, {.blocks = bench.device.sm_count, .threads = 1024},
         bench.arena.data<std::uint32_t>(), bytes / 32, 0);
}

}  // namespace tilesim::gpu
