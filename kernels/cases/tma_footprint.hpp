#pragma once

#include <span>

#include "kernels/cases/case.hpp"

namespace tilesim::gpu {

constexpr std::span<const GemmTile> tma_tiles(Dtype dtype, Scaling scaling) {
  using Tiles = std::span<const GemmTile>;
  if (scaling != Scaling::None) {
    return scaling == Scaling::Blocks ? Tiles(kBlockScaledTiles) : Tiles(kI4Tiles);
  }
  if (is_half(dtype)) {
    return kTmaTiles;
  }
  return dtype == Dtype::Tf32 ? kTmaTilesIn<bits_of(Dtype::Tf32)>
                              : kTmaTilesIn<bits_of(Dtype::Fp8)>;
}

// Scales or zero points: a row for each group along k, and a column for each row of A or block of
// B's columns. A step's box of it travels with the step's tiles.
struct ScaleTable {
  Dtype dtype = Dtype::F32;
  int matrices = 0;
  int rows = 0;
  // Padded, so that rows of any type are whole 16 B chunks.
  int columns = 0;
  int box_rows = 0;
  int box_columns = 0;

  constexpr std::int64_t elements() const { return std::int64_t{matrices} * rows * columns; }
  constexpr int box_bytes() const { return bytes_of(dtype, box_rows * box_columns); }
  // TMA writes to multiples of 128 B.
  constexpr int smem_bytes() const { return round_up(box_bytes(), kPanelRowBytes); }
};

// TMA moves no less than 16 B, so a step gets this many of B's block scales, and uses one.
inline constexpr int kBlockScalesPerBox = 4;

// A's scales and B's; or B's scales and its zero points. Those that a case lacks are empty.
constexpr std::array<ScaleTable, 2> scale_tables(const GemmShape& shape, const GemmTile& tile) {
  const auto table = [&](Dtype dtype, int matrices, int columns, int box_columns) {
    return ScaleTable{dtype,
                      matrices,
                      ceil_div(shape.k, shape.scale_k),
                      round_up(columns, kWeightsPerChunk),
                      ceil_div(tile.k, shape.scale_k),
                      box_columns};
  };
  switch (shape.scaling) {
    case Scaling::Blocks:
      return {table(Dtype::F32, shape.a_matrices(), shape.m, tile.m),
              table(Dtype::F32, shape.batch, ceil_div(shape.n, kScaleBlock), kBlockScalesPerBox)};
    case Scaling::WeightGroups:
      return {table(shape.dtype, shape.batch, shape.n, tile.n),
              shape.zero_points ? table(Dtype::I4, shape.batch, shape.n, tile.n) : ScaleTable{}};
    case Scaling::None:
      break;
  }
  return {};
}

constexpr int tma_smem_bytes(const GemmShape& shape, const GemmTile& tile, int stages) {
  const auto [first, second] = scale_tables(shape, tile);
  const int stage =
      tile.stage_bytes(shape.dtype, shape.b_dtype) + first.smem_bytes() + second.smem_bytes();
  return stages * stage + tile.warps * kStagingBytesPerWarp + kRingBarrierBytes;
}

// Only a WGMMA's first factor can come from registers, and only its second can be short. So for
// weights that are unpacked, and for short tiles, the kernel computes the transposed product.
constexpr bool is_swapped(Scaling scaling, const GemmTile& tile) {
  return scaling == Scaling::WeightGroups || tile.m < kBandRows;
}

}  // namespace tilesim::gpu
