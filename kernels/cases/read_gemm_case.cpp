#include <span>

#include "kernels/cases/limits.hpp"
#include "kernels/cases/read_case.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kLargestCluster = 8;

GemmShape read_shape(const Row& row, const DeviceFacts& device) {
  const GemmShape shape{.m = row.integer("m", 1, kLargestDimension),
                        .n = row.integer("n", 1, kLargestDimension),
                        .k = row.integer("k", 1, kLargestDimension),
                        .batch = row.optional_integer("batch", 1, kLargestCount).value_or(1),
                        .broadcast_a = row.flag("broadcast_a"),
                        .transpose_b = row.flag("transpose_b"),
                        .dtype = read_half_dtype(row)};
  if (row.flag("transpose_a")) {
    row.refuse("transpose_a", "These kernels take A as [m, k]. Leave it empty.");
  }
  row.forbid({"epilogue", "groups"}, "These kernels compute a plain product.", "none");
  const double a = 1.0 * shape.a_matrices() * shape.m * shape.k;
  const double b_and_c = 1.0 * shape.batch * shape.n * (shape.k + shape.m);
  require_memory(device, kHalfBytes * (a + b_and_c));
  return shape;
}

GemmTile resolve_tile(Row& row, std::span<const GemmTile> compiled) {
  const auto agrees = [&](std::string_view key, int value) {
    return row.optional_integer(key, 1, kLargestCount).value_or(value) == value;
  };
  std::vector<std::string> names;
  for (const GemmTile& tile : compiled) {
    if (agrees("tile_m", tile.m) && agrees("tile_n", tile.n) && agrees("tile_k", tile.k) &&
        agrees("warps", tile.warps)) {
      row.set("tile_m", tile.m);
      row.set("tile_n", tile.n);
      row.set("tile_k", tile.k);
      row.set("warps", tile.warps);
      return tile;
    }
    names.push_back(std::to_string(tile.m) + "x" + std::to_string(tile.n) + "x" +
                    std::to_string(tile.k) + "/" + std::to_string(tile.warps));
  }
  throw Refusal("this tiling is not compiled for " + row.text("kernel") + ". Use (tile/warps) " +
                Row::either(names) + ", or add it to kernels/cases/tilings.hpp.");
}

void read_order(const Row& row, GemmCase& gemm) {
  const auto group_m = row.optional_integer("group_m", 1, kLargestDimension);
  const auto group_n = row.optional_integer("group_n", 1, kLargestDimension);
  if (group_m && group_n) {
    row.refuse("group_n", "Tiles are grouped along one axis: give group_m or group_n.");
  }
  gemm.group = group_n.value_or(group_m.value_or(1));
  gemm.group_axis = group_n ? GroupAxis::N : GroupAxis::M;
}

// A block fetches an equal share of a tile's rows, in whole periods of the swizzle.
int read_cluster_side(const Row& row, std::string_view key) {
  const int side = row.optional_integer(key, 1, kLargestCluster).value_or(1);
  if ((side & (side - 1)) != 0) {
    row.refuse(key, "Use 1, 2, 4 or 8.");
  }
  return side;
}

void read_schedule(Row& row, GemmCase& gemm) {
  gemm.split_k = row.optional_integer("split_k", 1, kLargestCount).value_or(1);
  if (row.text("schedule").empty()) {
    row.set("schedule", gemm.split_k > 1 ? "split_k" : "data_parallel");
  }
  gemm.schedule = row.choice("schedule",
                             {{"data_parallel", Schedule::DataParallel},
                              {"persistent", Schedule::Persistent},
                              {"split_k", Schedule::SplitK},
                              {"stream_k", Schedule::StreamK}},
                             Schedule::DataParallel);
  gemm.fixup = row.choice("fixup", {{"workspace", Fixup::Workspace}, {"atomic", Fixup::Atomic}},
                          Fixup::Workspace);
  if (gemm.schedule == Schedule::SplitK) {
    gemm.split_k = row.integer("split_k", 1, kLargestCount);
  } else if (gemm.split_k > 1) {
    row.refuse("split_k", "It needs the schedule split_k.");
  }
}

void check_async_features(const Row& row, const GemmCase& gemm) {
  if (gemm.cluster_m * gemm.cluster_n > 1) {
    row.refuse(gemm.cluster_m > 1 ? "cluster_m" : "cluster_n", "Only cuda_tma has clusters.");
  }
  if (gemm.schedule == Schedule::StreamK) {
    row.refuse("schedule", "Only cuda_tma has it. Use data_parallel, persistent or split_k.");
  }
  if (gemm.schedule == Schedule::SplitK && gemm.fixup == Fixup::Atomic) {
    row.refuse("fixup", "Only cuda_tma has it. Use workspace.");
  }
}

}  // namespace

GemmCase read_gemm_case(Row& row, GemmKernel kernel, const DeviceFacts& device) {
  GemmCase gemm{.kernel = kernel, .shape = read_shape(row, device)};
  if (kernel == GemmKernel::Cublas) {
    return gemm;
  }
  const bool tma = kernel == GemmKernel::Tma;
  if (tma) {
    require_hopper(device, "cuda_tma", "Use cuda_async.");
  }
  require_aligned_rows(row, "n", gemm.shape.n, gemm.shape.dtype);
  require_aligned_rows(row, "k", gemm.shape.k, gemm.shape.dtype);
  gemm.tile = tma ? resolve_tile(row, kTmaTiles) : resolve_tile(row, kAsyncTiles);
  gemm.stages = resolve_stages(row, device, {}, [&](int stages) {
    return tma ? tma_smem_bytes(gemm.tile, stages) : async_smem_bytes(gemm.tile, stages);
  });
  read_order(row, gemm);
  gemm.cluster_m = read_cluster_side(row, "cluster_m");
  gemm.cluster_n = read_cluster_side(row, "cluster_n");
  if (gemm.cluster_m * gemm.cluster_n > kLargestCluster) {
    row.refuse("cluster_n", "cluster_m times cluster_n can be at most 8.");
  }
  read_schedule(row, gemm);
  if (!tma) {
    check_async_features(row, gemm);
  }
  require_grid(1.0 * gemm.shape.batch * gemm.split_k *
               round_up(ceil_div(gemm.shape.m, gemm.tile.m), gemm.cluster_m) *
               round_up(ceil_div(gemm.shape.n, gemm.tile.n), gemm.cluster_n));
  return gemm;
}

}  // namespace tilesim::gpu
