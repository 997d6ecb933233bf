#include <bit>
#include <span>

#include "kernels/cases/limits.hpp"
#include "kernels/cases/read_case.hpp"
#include "kernels/cases/tma_footprint.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kLargestCluster = 8;
// In rows.
constexpr int kSwizzlePeriod = 8;

void read_types(const Row& row, GemmKernel kernel, GemmShape& shape) {
  using enum Dtype;
  const bool tma = kernel == GemmKernel::Tma;
  const Dtype dtype = shape.dtype = read_dtype(
      row, "dtype",
      kernel == GemmKernel::Async ? std::vector{F16, Bf16} : std::vector{F16, Bf16, Fp8, I8, Tf32});
  shape.b_dtype = read_dtype(row, "b_dtype",
                             tma && is_half(dtype) ? std::vector{dtype, I4} : std::vector{dtype});
  const Dtype sum = dtype == I8 ? I32 : F32;
  shape.out_dtype =
      read_dtype(row, "out_dtype",
                 dtype == Fp8 ? std::vector{F16, Bf16} : std::vector{is_half(dtype) ? dtype : sum});
  if (tma && !is_half(shape.b_dtype) && !shape.transpose_b) {
    row.refuse("transpose_b",
               "cuda_tma takes a B of " + name_of(shape.b_dtype) + " only as [n, k]. Set it to 1.");
  }
}

void read_scales(const Row& row, GemmKernel kernel, GemmShape& shape) {
  const std::initializer_list<std::string_view> keys{"a_scale_k", "b_scale_k", "b_scale_n"};
  const auto is_given = [&](std::string_view key) { return !row.text(key).empty(); };
  shape.zero_points = row.flag("zero_points");
  if (shape.b_dtype == Dtype::I4) {
    row.forbid({"a_scale_k", "b_scale_n"}, "Each column of 4-bit weights has its own scales.",
               is_given("a_scale_k") ? "" : "1");
    shape.scaling = Scaling::WeightGroups;
    shape.scale_k = row.integer("b_scale_k", kWeightsPerChunk, kLargestDimension);
    if (!std::has_single_bit(static_cast<unsigned>(shape.scale_k))) {
      row.refuse("b_scale_k", "Use a power of two.");
    }
    return;
  }
  if (shape.zero_points) {
    row.refuse("zero_points", "It needs b_dtype i4. Leave it empty.");
  }
  if (kernel != GemmKernel::Tma || shape.dtype != Dtype::Fp8) {
    row.forbid(keys, "Only cuda_tma has scales, for fp8 and for b_dtype i4.");
  } else if (std::ranges::any_of(keys, is_given)) {
    shape.scaling = Scaling::Blocks;
    shape.scale_k = kScaleBlock;
    for (const std::string_view key : keys) {
      if (row.optional_integer(key, 1, kLargestDimension) != kScaleBlock) {
        row.refuse(key, "Block-scaled fp8 has 128 for each of a_scale_k, b_scale_k and b_scale_n.");
      }
    }
  }
}

GemmShape read_shape(const Row& row, GemmKernel kernel, const DeviceFacts& device) {
  GemmShape shape{.m = row.integer("m", 1, kLargestDimension),
                  .n = row.integer("n", 1, kLargestDimension),
                  .k = row.integer("k", 1, kLargestDimension),
                  .batch = row.optional_integer("batch", 1, kLargestCount).value_or(1),
                  .broadcast_a = row.flag("broadcast_a"),
                  .transpose_b = row.flag("transpose_b")};
  read_types(row, kernel, shape);
  read_scales(row, kernel, shape);
  if (row.flag("transpose_a")) {
    row.refuse("transpose_a", "These kernels take A as [m, k]. Leave it empty.");
  }
  row.forbid({"epilogue", "groups"}, "These kernels compute a plain product.", "none");
  const double a = 1.0 * shape.a_matrices() * shape.m * shape.k * bits_of(shape.dtype);
  const double b_and_c = 1.0 * shape.batch * shape.n *
                         (shape.k * bits_of(shape.b_dtype) + shape.m * bits_of(shape.out_dtype));
  require_memory(device, (a + b_and_c) / 8);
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
  GemmCase gemm{.kernel = kernel, .shape = read_shape(row, kernel, device)};
  if (kernel == GemmKernel::Cublas) {
    return gemm;
  }
  const bool tma = kernel == GemmKernel::Tma;
  if (tma) {
    require_hopper(device, "cuda_tma", "Use cuda_async.");
  }
  require_aligned_rows(row, "n", gemm.shape.n, gemm.shape.out_dtype);
  require_aligned_rows(row, "k", gemm.shape.k, gemm.shape.b_dtype);
  gemm.tile = tma ? resolve_tile(row, tma_tiles(gemm.shape.dtype, gemm.shape.scaling))
                  : resolve_tile(row, kAsyncTiles);
  gemm.stages = resolve_stages(row, device, {}, [&](int stages) {
    return tma ? tma_smem_bytes(gemm.shape, gemm.tile, stages)
               : async_smem_bytes(gemm.tile, stages);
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
  if (gemm.tile.m < kSwizzlePeriod * gemm.cluster_n) {
    row.refuse("cluster_n", "It can be at most tile_m over 8.");
  }
  require_grid(1.0 * gemm.shape.batch * gemm.split_k *
               round_up(ceil_div(gemm.shape.m, gemm.tile.m), gemm.cluster_m) *
               round_up(ceil_div(gemm.shape.n, gemm.tile.n), gemm.cluster_n));
  return gemm;
}

}  // namespace tilesim::gpu
