#pragma once

#include "kernels/gemm/tma_epilogue.cuh"
#include "kernels/gemm/tma_step.cuh"

// cuda_tma: one warp fetches tiles by TMA into a ring of stages, and warpgroups multiply them.
namespace tilesim::gpu {

// This block's share of the rows of an operand, which it fetches for all the blocks in `ranks`.
struct Share {
  const CUtensorMap& map;
  std::uint16_t ranks;
  bool multicast;
  int first_row;
  int row_bytes;

  __device__ void fetch(SmemAddress panel, BoxOrigin at, Mbarrier full) const {
    const SmemAddress to = panel + first_row * row_bytes;
    at.row += first_row;
    if (multicast) {
      tma_multicast(to, map, at, full, ranks);
    } else {
      tma_load(to, map, at, full);
    }
  }
};

// Each block fetches its own scales, also in a cluster.
template <class Config>
__device__ void fetch_scales(const TmaGemmArguments& arguments, TmaSmem<Config> smem, int slot,
                             TileOrigin origin, int k) {
  const auto fetch = [&](int table, int column, int matrix) {
    const int group = k >> (__ffs(arguments.shape.scale_k) - 1);
    tma_load(smem.table(slot, table), arguments.table_maps[table], {column, group, matrix},
             smem.barriers().full(slot));
  };
  if constexpr (Config::kScaling == Scaling::Blocks) {
    fetch(0, origin.row, arguments.shape.broadcast_a ? 0 : origin.matrix);
    fetch(1, origin.column / (kScaleBlock * kBlockScalesPerBox) * kBlockScalesPerBox,
          origin.matrix);
  } else if constexpr (Config::kScaling == Scaling::WeightGroups) {
    fetch(0, origin.column, origin.matrix);
    if (arguments.shape.zero_points) {
      fetch(1, origin.column / 2, origin.matrix);
    }
  }
}

// Runs ahead of the consumers by as many steps as there are stages, across tile boundaries too.
template <class Config>
__device__ void produce(const TmaGemmArguments& arguments, const ClusterSeat& seat,
                        TmaSmem<Config> smem) {
  const GemmGrid& grid = arguments.grid;
  const Share a{arguments.a, seat.sharing_a(grid), grid.cluster_n > 1,
                Config::kM / grid.cluster_n * seat.rank_n, kPanelRowBytes};
  const Share b{arguments.b, seat.sharing_b(grid), grid.cluster_m > 1,
                Config::kBPanelRows / grid.cluster_m * seat.rank_m, Config::kBRowBytes};
  // Stream-K's shares start anywhere in a tile but mostly run to its end. Walked backwards, they
  // keep all workers at about the same k, where L2 can serve them from one fetch.
  const bool backwards = arguments.schedule == Schedule::StreamK;
  const int items = grid.partition.item_count(seat.worker);
  const int scale_bytes = Config::kScaling == Scaling::None
                              ? 0
                              : arguments.tables[0].box_bytes() + arguments.tables[1].box_bytes();
  RingCursor cursor;
  for (int index = 0; index < items; ++index) {
    const WorkItem<int> item = grid.partition.item(seat.worker, index);
    const TileOrigin origin = grid.locate(item.tile, seat.rank_m, seat.rank_n);
    const int a_matrix = arguments.shape.broadcast_a ? 0 : origin.matrix;
    int k = (backwards ? item.steps.end - 1 : item.steps.begin) * Config::kK;
#pragma unroll 1
    for (int step = 0; step < item.steps.size(); ++step) {
      const Mbarrier full = smem.barriers().full(cursor.slot);
      smem.barriers().wait_empty(cursor);
      full.arrive_expecting(Config::kStageBytes + scale_bytes);
#pragma unroll
      for (int panel = 0; panel < Config::kAPanels; ++panel) {
        a.fetch(smem.a(cursor.slot) + panel * Config::kAPanelBytes,
                {k + panel * Config::kPanelWidth, origin.row, a_matrix}, full);
      }
#pragma unroll
      for (int panel = 0; panel < Config::kBPanels; ++panel) {
        const int offset = panel * Config::kPanelWidth;
        const int b_k = Config::kBDtype == Dtype::I4 ? k >> 1 : k;
        b.fetch(smem.b(cursor.slot) + panel * Config::kBPanelBytes,
                Config::kBMajor == Major::K ? BoxOrigin{b_k + offset, origin.column, origin.matrix}
                                            : BoxOrigin{origin.column + offset, k, origin.matrix},
                full);
      }
      fetch_scales(arguments, smem, cursor.slot, origin, k);
      k += backwards ? -Config::kK : Config::kK;
      cursor.advance(smem.stages);
    }
  }
}

// Frees a stage once its MMAs are done. Unless products are scaled, the next step's have been
// issued by then.
template <class Config>
__device__ void consume(const TmaGemmArguments& arguments, const ClusterSeat& seat,
                        TmaSmem<Config> smem, int warp) {
  const GemmGrid& grid = arguments.grid;
  // Lane r tells block r, if that block writes into this one's stages.
  const bool tells = ((seat.sharing_a(grid) | seat.sharing_b(grid)) >> lane_index() & 1) != 0;
  const auto release = [&](int slot) {
    if (tells) {
      smem.barriers().empty(slot).arrive_at(lane_index());
    }
  };
  TmaEpilogue<Config> epilogue(arguments, seat, warp, smem.staging(warp));
  typename Config::Sums sums;
  RingCursor cursor;
  const int items = grid.partition.item_count(seat.worker);
  WorkItem<int> next = items > 0 ? grid.partition.item(seat.worker, 0) : WorkItem<int>{};
  for (int index = 0; index < items; ++index) {
    const WorkItem<int> item = next;
    TileOrigin origin;
    const auto look_ahead = [&] {
      origin = grid.locate(item.tile, seat.rank_m, seat.rank_n);
      if (index + 1 < items) {
        next = grid.partition.item(seat.worker, index + 1);
      }
    };
    if constexpr (Config::kScaling == Scaling::Blocks) {
      look_ahead();
#pragma unroll
      for (int sum = 0; sum < Config::kBands * Config::kColumns / 2; ++sum) {
        sums[sum % Config::kBands][sum / Config::kBands] = 0;
      }
#pragma unroll 1
      for (int step = 0; step < item.steps.size(); ++step) {
        smem.barriers().wait_full(cursor);
        multiply_and_scale<Config>(sums, smem, cursor.slot, warp,
                                   origin.column / kScaleBlock % kBlockScalesPerBox, release);
        cursor.advance(smem.stages);
      }
      epilogue.finish(sums, item, origin);
    } else {
      int previous_slot = 0;
      const auto run_steps = [&]<int Group>() {
#pragma unroll 1
        for (int step = 0; step < item.steps.size(); ++step) {
          smem.barriers().wait_full(cursor);
          if constexpr (Group > 0) {
            unpack_and_multiply<Config, Group>(sums, arguments.shape, smem, cursor.slot, warp,
                                               step > 0);
          } else {
            multiply<Config>(sums, smem, cursor.slot, warp, step > 0);
            wgmma_wait<1>();
          }
          if (step > 0) {
            release(previous_slot);
          }
          previous_slot = cursor.slot;
          cursor.advance(smem.stages);
        }
      };
      if constexpr (Config::kScaling == Scaling::None) {
        run_steps.template operator()<0>();
      } else if (arguments.shape.scale_k == kLongestGroup / 4) {
        run_steps.template operator()<kLongestGroup / 4>();
      } else if (arguments.shape.scale_k == kLongestGroup / 2) {
        run_steps.template operator()<kLongestGroup / 2>();
      } else {
        run_steps.template operator()<kLongestGroup>();
      }
      // Its divisions hide behind the last MMAs.
      look_ahead();
      wgmma_wait<0>();
      for (auto& band : sums) {
        pin_registers(band);
      }
      release(previous_slot);
      epilogue.finish(sums, item, origin);
    }
  }
  epilogue.drain();
}

template <class Config>
__global__ void __launch_bounds__(Config::kThreads)
    tma_gemm(const __grid_constant__ TmaGemmArguments arguments) {
  const GemmGrid& grid = arguments.grid;
  const TmaSmem<Config> smem{smem_address(dynamic_smem()),
                             arguments.stages,
                             {arguments.tables[0].smem_bytes(), arguments.tables[1].smem_bytes()}};
  const ClusterSeat seat(grid);
  const int warp = warp_index();
  const bool is_producer = warp == Config::kWarps;
  if (is_producer && elect_one()) {
    prefetch_tensor_map(arguments.a);
    prefetch_tensor_map(arguments.b);
    prefetch_tensor_map(arguments.c);
    if constexpr (Config::kScaling != Scaling::None) {
      for (const CUtensorMap& map : arguments.table_maps) {
        prefetch_tensor_map(map);
      }
    }
    smem.barriers().init(smem.stages, Config::kWarps * (grid.cluster_m + grid.cluster_n - 1));
    publish_barriers();
  }
  __syncthreads();
  if (grid.cluster_size() > 1) {
    cluster_rendezvous();
  }
  if (!is_producer) {
    consume(arguments, seat, smem, warp);
  } else if (elect_one()) {
    produce(arguments, seat, smem);
  }
  // No block may leave while a neighbour can still arrive at its barriers.
  if (grid.cluster_size() > 1) {
    cluster_rendezvous();
  }
}

}  // namespace tilesim::gpu
