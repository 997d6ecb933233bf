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
  using Sum = typename Config::Sum;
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
    origin = moved(origin, Config::first_row_of(warp_), 0);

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
  static constexpr int kQuadsPerBand = Config::kColumns / 8;
  static constexpr Dtype kDtype = Config::Type::kDtype;
  static constexpr bool kRounds = is_half(kDtype) || kDtype == Dtype::Fp8;
  // The product's columns that fill a staging buffer.
  static constexpr int kPieceColumns =
      std::min(Config::kColumns, kPanelColumns / (kRounds ? 1 : 2));

  // By rows and columns of the product, which may be transposed.
  __device__ static TileOrigin moved(TileOrigin origin, int rows, int columns) {
    origin.row += Config::kSwapped ? columns : rows;
    origin.column += Config::kSwapped ? rows : columns;
    return origin;
  }

  template <class Half>
  __device__ static void stage_rounded(SmemAddress buffer, const float* sums) {
    if constexpr (Config::kSwapped) {
      stage_transposed<Half, kPieceColumns>(buffer, sums);
    } else {
      stage_panel<Half>(buffer, sums);
    }
  }

  __device__ void stage(SmemAddress buffer, const Sum* sums) const {
    if constexpr (is_half(kDtype)) {
      stage_rounded<typename Config::Type>(buffer, sums);
    } else if constexpr (kRounds) {
      arguments_.shape.out_dtype == Dtype::F16 ? stage_rounded<F16>(buffer, sums)
                                               : stage_rounded<Bf16>(buffer, sums);
    } else if constexpr (Config::kSwapped) {
      stage_words_transposed<kPieceColumns>(buffer, sums);
    } else {
      stage_words(buffer, sums);
    }
  }

  // `owner` is a worker, or a tile.
  __device__ int warp_slot(int owner) const {
    return (owner * arguments_.grid.cluster_size() + seat_.rank) * Config::kWarps + warp_;
  }

  __device__ int* lock(int owner) const { return arguments_.locks + warp_slot(owner); }

  // Stream-K's partials keep the order of the registers, so every access is coalesced.
  __device__ Quad<Sum>* partials_of(int worker) const {
    return static_cast<Quad<Sum>*>(arguments_.partials) +
           warp_slot(worker) * Config::kBands * kQuadsPerBand * kWarpSize + lane_index();
  }

  __device__ void store(const Sums& sums, TileOrigin origin, bool adds) {
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band) {
#pragma unroll
      for (int column = 0; column < Config::kColumns; column += kPieceColumns) {
        const SmemAddress panel = staging_ + next_buffer_ * (kStagingBytesPerWarp / 2);
        next_buffer_ ^= 1;
        if (elect_one()) {
          wait_stores_read<1>();
        }
        __syncwarp();
        stage(panel, sums[band] + column / 2);
        fence_smem_for_async();
        __syncwarp();
        const TileOrigin piece = moved(origin, kBandRows * band, column);
        const BoxOrigin at{piece.column, piece.row, piece.matrix};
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
      Sum* partials = static_cast<Sum*>(arguments_.partials);
      if constexpr (Config::kSwapped) {
        write_transposed_partials(sums[band], arguments_.shape, partials, split, origin);
      } else {
        write_partials(sums[band], arguments_.shape, partials, split, origin);
      }
      origin = moved(origin, kBandRows, 0);
    }
  }

  __device__ void publish(const Sums& sums) const {
    Quad<Sum>* partials = partials_of(seat_.worker);
#pragma unroll
    for (int quad = 0; quad < Config::kBands * kQuadsPerBand; ++quad) {
      const Sum* from = sums[quad / kQuadsPerBand] + quad % kQuadsPerBand * 4;
      __stcg(partials + quad * kWarpSize, Quad<Sum>{from[0], from[1], from[2], from[3]});
    }
    __syncwarp();
    if (elect_one()) {
      set_flag(lock(seat_.worker), arguments_.launch_number);
    }
  }

  __device__ void absorb(Sums& sums, int peer) const {
    wait_for_flag(lock(peer), arguments_.launch_number);
    const Quad<Sum>* partials = partials_of(peer);
#pragma unroll
    for (int quad = 0; quad < Config::kBands * kQuadsPerBand; ++quad) {
      const Quad<Sum> part = __ldcg(partials + quad * kWarpSize);
      Sum* to = sums[quad / kQuadsPerBand] + quad % kQuadsPerBand * 4;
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
