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
      is_grouped_(!problem.groups.empty()),
      first_rows_(problem.first_rows),
      whole_{problem.m, problem.n},
      work_(problem.work) {
  const Extent patch{tile.rows * cluster.rows, tile.columns * cluster.columns};
  // The FLOP count fits 64 bits, so these smaller counts do.
  work_.number([&](const ShardedWork::Run& run) {
    return run.matrices.size() * ceil_div(run.rows.size(), patch.rows) *
           ceil_div(run.columns.size(), patch.columns);
  });
  patches_ = work_.shares();
  order_.tiles_m = ceil_div(work_.runs().front().rows.size(), patch.rows);
  order_.tiles_n = ceil_div(work_.runs().front().columns.size(), patch.columns);
}

GemmTiles::GemmTiles(const KernelRequest& request, const GemmProblem& problem)
    : GemmTiles(problem, {*request.tiling.tile_m, *request.tiling.tile_n},
                gemm_tiling(request.tiling).cluster(), order_of(request)) {
  if (gemm_style(request.style).limits.whole_tiles) {
    check_whole_tiles(request, problem);
  }
}

std::vector<Phase> GemmTiles::phases(Count first, Count steps, Count splits) const {
  if (patches_.groups() > 1 || is_grouped_) {
    return {};
  }
  const Count size = patches_.total();
  std::vector<Phase> all{of_one_pass()};
  all.front().items -= first;
  all.front().regular -= first;
  all.front().weight = ceil_div(steps, splits);
  // The first pass over the patches stores, and the early ones have a step more than the late.
  const Count long_passes = (steps - 1) % splits;
  for (const auto& [passes, weight] :
       {std::pair{long_passes, all.front().weight}, {splits - 1 - long_passes, steps / splits}}) {
    if (passes > 0) {
      all.push_back({passes * size, size, passes * size, weight});
    }
  }
  return all;
}

Phase GemmTiles::of_one_pass() const {
  const Count size = patches_.total();
  if (size > order_.size()) {
    return {size, order_.size(), size};
  }
  const bool by_rows = order_.axis == GroupAxis::M;
  const Count lines = by_rows ? order_.tiles_m : order_.tiles_n;
  const Count period = std::min(order_.group, lines) * (size / lines);
  // The last group may be narrower than the others, or reach past the edge.
  const bool is_ragged = by_rows ? whole_.rows % (tile_.rows * cluster_.rows) != 0
                                 : whole_.columns % (tile_.columns * cluster_.columns) != 0;
  return {size, period, is_ragged || size % period != 0 ? (size - 1) / period * period : size};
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
