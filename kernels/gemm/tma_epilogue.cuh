#pragma once

#include "kernels/gemm/split_k.cuh"
#include "kernels/gemm/tma_layout.cuh"
#include "kernels/ptx/flag.cuh"
#include "kernels/ptx/swizzle.cuh"
#include "kernels/ptx/tma.cuh"

namespace tilesim::gpu {

// How one warp's sums leave. Warps never wait for others of their block: each has its own staging
// buffers and its own locks.
template <class Config>
class TmaEpilogue {
 public:
  using Sums = typename Config::Sums;

  __device__ TmaEpilogue(const TmaGemmArguments& arguments, const ClusterSeat& seat, int warp,
                         SmemAddress staging)
      : arguments_(arguments), seat_(seat), warp_(warp), staging_(staging) {}

  __device__ void finish(Sums& sums, const WorkItem<int>& item, TileOrigin origin) {
    const WorkPartition<int>& partition = arguments_.grid.partition;
    const bool has_first = item.steps.begin == 0;
    const bool has_last = item.steps.end == partition.steps_per_tile;
    const bool shared = !has_first || !has_last;
    const bool split_k = arguments_.schedule == Schedule::SplitK;
    origin.row += warp_ / 4 * Config::kBands * 64 + warp_ % 4 * kWarpRows;

    if (shared && arguments_.fixup == Fixup::Workspace) {
      if (split_k) {
        write_split(sums, origin);
        return;
      }
      if (!has_first) {
        publish(sums);
        return;
      }
      const int end = partition.workers_of(item.tile).end;
      for (int peer = seat_.worker + 1; peer < end; ++peer) {
        absorb(sums, peer);
      }
    }

    // The part that stores is one that cannot itself be held up by a lock.
    const bool atomic = shared && arguments_.fixup == Fixup::Atomic;
    const bool adds = atomic && !(split_k ? has_first : has_last);
    if (adds) {
      wait_for_flag(lock(item.tile), arguments_.launch_number);
      fence_global_for_async();
    }
    store(sums, origin, adds);
    if (atomic && !adds && elect_one()) {
      wait_stores_written();
      fence_global_for_async();
      set_flag(lock(item.tile), arguments_.launch_number);
    }
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() const {
    if (elect_one()) {
      wait_stores_read<0>();
    }
  }

 private:
  static constexpr int kQuadsPerBand = Config::kN / 8;

  // `owner` is a worker, or a tile.
  __device__ int warp_slot(int owner) const {
    return (owner * arguments_.grid.cluster_size() + seat_.rank) * Config::kWarps + warp_;
  }

  __device__ int* lock(int owner) const { return arguments_.locks + warp_slot(owner); }

  // Stream-K's partials keep the order of the registers, so every access is coalesced.
  __device__ float4* partials_of(int worker) const {
    return reinterpret_cast<float4*>(arguments_.partials) +
           warp_slot(worker) * Config::kBands * kQuadsPerBand * kWarpSize + lane_index();
  }

  __device__ void store(const Sums& sums, TileOrigin origin, bool adds) {
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band) {
#pragma unroll
      for (int column = 0; column < Config::kN; column += kPanelColumns) {
        const SmemAddress panel = staging_ + next_buffer_ * (kStagingBytesPerWarp / 2);
        next_buffer_ ^= 1;
        if (elect_one()) {
          wait_stores_read<1>();
        }
        __syncwarp();
        stage_panel<typename Config::Half>(panel, sums[band] + column / 2);
        fence_smem_for_async();
        __syncwarp();
        const BoxOrigin at{origin.column + column, origin.row + 64 * band, origin.matrix};
        if (elect_one()) {
          if (adds) {
            tma_reduce<BulkAdd>(arguments_.c, at, panel);
          } else {
            tma_store(arguments_.c, at, panel);
          }
          commit_stores();
        }
      }
    }
  }

  __device__ void write_split(const Sums& sums, TileOrigin origin) const {
    const int split = seat_.worker / arguments_.grid.partition.tiles;
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band) {
      write_partials(sums[band], arguments_.shape, arguments_.partials, split, origin);
      origin.row += 64;
    }
  }

  __device__ void publish(const Sums& sums) const {
    float4* partials = partials_of(seat_.worker);
#pragma unroll
    for (int quad = 0; quad < Config::kBands * kQuadsPerBand; ++quad) {
      const float* from = sums[quad / kQuadsPerBand] + quad % kQuadsPerBand * 4;
      __stcg(partials + quad * kWarpSize, {from[0], from[1], from[2], from[3]});
    }
    __syncwarp();
    if (elect_one()) {
      set_flag(lock(seat_.worker), arguments_.launch_number);
    }
  }

  __device__ void absorb(Sums& sums, int peer) const {
    wait_for_flag(lock(peer), arguments_.launch_number);
    const float4* partials = partials_of(peer);
#pragma unroll
    for (int quad = 0; quad < Config::kBands * kQuadsPerBand; ++quad) {
      const float4 part = __ldcg(partials + quad * kWarpSize);
      float* to = sums[quad / kQuadsPerBand] + quad % kQuadsPerBand * 4;
      to[0] += part.x;
      to[1] += part.y;
      to[2] += part.z;
      to[3] += part.w;
    }
  }

  const TmaGemmArguments& arguments_;
  const ClusterSeat& seat_;
  int warp_;
  SmemAddress staging_;
  int next_buffer_ = 0;
};

}  // namespace tilesim::gpu
