#include "sim/ops/attention/flash_layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/program/mma_cost.hpp"

namespace tilesim {
namespace {

// A warp holds MMAs in pieces of 16 rows by 8 columns.
constexpr Count kPieceColumns = 8;
constexpr Count kLanesToARow = 4;

Count band_count(const KernelRequest& request) {
  const Count groups = *request.tiling.warps / kWarpsPerGroup;
  const bool independent =
      request.style.loads.producer_warps > 0 && groups > 0 &&
      *request.tiling.warps % kWarpsPerGroup == 0 &&
      *request.tiling.tile_m % (groups * request.machine().pe.matrix.rows) == 0;
  return independent ? groups : 1;
}

Count rows_of_a_copy(const KernelRequest& request) {
  const Count tile = *request.tiling.tile_n;
  if (attention_style(request.style).gathers_pages) {
    return tile;
  }
  const Count page = attention_keys(request.workload).page_size.value_or(tile);
  if (std::max(tile, page) % std::min(tile, page) != 0) {
    throw Refusal("page_size", fmt::format("page_size is {} and tile_n is {}; one must divide the "
                                           "other.",
                                           page, tile));
  }
  return std::min(tile, page);
}

}  // namespace

FlashLayout::FlashLayout(const KernelRequest& request)
    : bands(band_count(request)),
      rows(*request.tiling.tile_m / bands),
      warps(*request.tiling.warps / bands),
      key_rows(rows_of_a_copy(request)),
      value_dim(attention_keys(request.workload).value_dim()) {
  const Workload& workload = request.workload;
  const AttentionKeys& keys = attention_keys(workload);
  const AttentionStyle& style = attention_style(request.style);
  const Count tile_n = *request.tiling.tile_n;
  mmas = mma_method(request, common_dtype(workload.dtype, workload.dtype_of_b()), rows);
  const bool by_warps = mmas == MmaMethod::Warp;
  own_keys = by_warps && style.warps_split_keys;
  const bool in_one_row = own_keys || (by_warps && style.warps_split_rows && rows < value_dim);
  grid = in_one_row ? Extent{1, warps} : warp_grid(MmaMethod::Async, {rows, tile_n}, warps);
  shares_rows = by_warps && !own_keys && grid.columns > 1;
  score_columns = std::min(grid.columns, ceil_div(tile_n, kPieceColumns));
  const bool one_group_scores =
      !by_warps && grid.columns > 1 && request.style.loads.producer_warps > 0;
  passes_probabilities = shares_rows || one_group_scores;
  score_grid = {grid.rows, one_group_scores ? 1 : grid.columns};
  score_copies = by_warps ? 1 : score_grid.columns;

  const Count warp_size = request.machine().pe.warp_size;
  const Count warp_rows = round_up(ceil_div(rows, grid.rows), kRowsPerWarp);
  const auto held = [&](Count columns, Count sharing_warps) {
    return ceil_div(warp_rows * round_up(ceil_div(columns, sharing_warps), kPieceColumns),
                    warp_size);
  };
  thread_rows = ceil_div(warp_rows * kLanesToARow, warp_size);
  thread_scores = held(tile_n, grid.columns / score_copies);
  thread_accumulators = held(value_dim, own_keys ? 1 : grid.columns);
  thread_step_sums = style.promotes_fp8 && workload.dtype == Dtype::Fp8 ? thread_accumulators : 0;
  const Bytes depth = size_of(common_dtype(workload.dtype, workload.dtype_of_b()),
                              *keys.head_dim * score_copies + tile_n);
  thread_mmas = by_warps ? 0 : ceil_div(depth.count(), kMmaDepthBytes) * (warp_rows / kRowsPerWarp);
  step_bytes =
      size_of(workload.dtype_of_b(), tile_n * (*keys.head_dim + (keys.latent ? 0 : value_dim)));
  thread_copies = ceil_div(step_bytes.count(), kWidestAccess.count() * request.threads());
}

}  // namespace tilesim
