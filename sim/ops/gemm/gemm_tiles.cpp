#include "sim/ops/gemm/gemm_tiles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/program/schedules.hpp"
#include "sim/program/sequence.hpp"

namespace tilesim {
namespace {

void check_whole_tiles(const KernelRequest& request, const GemmProblem& problem) {
  const GemmTiling& own = gemm_tiling(request.tiling);
  const Tiling& tiling = request.tiling;
  const auto check = [&](std::string_view key, std::string_view axis, Count size, Count unit) {
    if (size % unit != 0) {
      throw Refusal(key, fmt::format("{} needs its tiles, clusters and groups to divide the shape, "
                                     "and {} = {} is no multiple of {}.",
                                     request.style.name, axis, size, unit));
    }
  };
  for (const ShardedWork::Run& run : problem.work.runs()) {
    check("tile_m", "m", run.rows.size(), *tiling.tile_m * *own.cluster_m);
    check("group_m", "m", run.rows.size(), *tiling.tile_m * own.group_m.value_or(1));
    check("tile_n", "n", run.columns.size(), *tiling.tile_n * *own.cluster_n);
    check("group_n", "n", run.columns.size(), *tiling.tile_n * own.group_n.value_or(1));
  }
  check("tile_k", "k", problem.k, *tiling.tile_k);
}

GroupAxis axis_of(const KernelRequest& request) {
  const GemmTiling& own = gemm_tiling(request.tiling);
  if (!own.group_m || !own.group_n) {
    return own.group_m ? GroupAxis::M : GroupAxis::N;
  }
  if (*own.group_m > 1 && *own.group_n > 1) {
    throw Refusal("group_n", "group_m and group_n are both above 1. Group along one axis.");
  }
  if (*own.group_m == *own.group_n) {
    return gemm_style(request.style).schedule.group_axis;
  }
  return *own.group_m > 1 ? GroupAxis::M : GroupAxis::N;
}

TileOrder<Count> order_of(const KernelRequest& request) {
  const GemmTiling& own = gemm_tiling(request.tiling);
  const GroupAxis axis = axis_of(request);
  return {.group = axis == GroupAxis::M ? group_in_clusters(*own.group_m, *own.cluster_m)
                                        : group_in_clusters(*own.group_n, *own.cluster_n),
          .axis = axis};
}

}  // namespace

GemmTiles::GemmTiles(const GemmProblem& problem, Extent tile, Extent cluster,
                     TileOrder<Count> order)
    : tile_(tile),
      cluster_(cluster),
      order_(order),
      first_rows_(problem.first_rows),
      work_(problem.work) {
  const Extent patch{tile.rows * cluster.rows, tile.columns * cluster.columns};
  // The FLOP count fits 64 bits, so these smaller counts do.
  work_.number([&](const ShardedWork::Run& run) {
    return run.matrices.size() * ceil_div(run.rows.size(), patch.rows) *
           ceil_div(run.columns.size(), patch.columns);
  });
  patches_ = work_.shares();
}

GemmTiles::GemmTiles(const KernelRequest& request, const GemmProblem& problem)
    : GemmTiles(problem, {*request.tiling.tile_m, *request.tiling.tile_n},
                gemm_tiling(request.tiling).cluster(), order_of(request)) {
  if (gemm_style(request.style).limits.whole_tiles) {
    check_whole_tiles(request, problem);
  }
}

TilePlace GemmTiles::place(RoleBuilder& role, const Index& group, const Index& patch) const {
  const auto [run, within] = work_.find(role, share_of(patches_, group).begin + patch);
  const auto [first_row, tiles_m, row_end] =
      work_.side(role, "row", run, &ShardedWork::Run::rows, tile_.rows * cluster_.rows);
  const auto [first_column, tiles_n, column_end] =
      work_.side(role, "column", run, &ShardedWork::Run::columns, tile_.columns * cluster_.columns);
  const auto matrices = work_.side(role, "matrix", run, &ShardedWork::Run::matrices, 1);
  const bool has_one = matrices.tiles.is(1);
  const Index matrix =
      role.let("matrix", matrices.first + (has_one ? 0 : within / (tiles_m * tiles_n)));
  const TilePosition<Index> position =
      position_of({tiles_m, tiles_n, order_.group, order_.axis},
                  role.let("in_matrix", has_one ? within : within % (tiles_m * tiles_n)));
  const Index across = cluster_.columns == 1 ? 0 : rank_index() / cluster_.rows;
  const Index top =
      first_rows_.empty() ? 0 : role.let("top", sequence_of("first_rows", first_rows_)(matrix));
  return {
      matrix,
      role.let("row", top + first_row +
                          (position.m * cluster_.rows + rank_index() % cluster_.rows) * tile_.rows),
      role.let("column", first_column + (position.n * cluster_.columns + across) * tile_.columns),
      {row_end.is(kNoLimit) ? row_end : role.let("bottom", top + row_end), column_end}};
}

}  // namespace tilesim
