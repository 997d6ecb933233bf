#pragma once

#include <algorithm>
#include <array>

#include "kernels/runtime/dtype.hpp"

// The tilings that are compiled, and the shared memory that each needs. Stages, clusters, tile
// orders and schedules are chosen at run time. To compile another tiling, add it to its list.
namespace tilesim::gpu {

inline constexpr int kMostStages = 8;
inline constexpr int kHalfBytes = 2;
// TMA moves 128 B rows, which is the width of the swizzle; a warp stores 16 of them at a time.
inline constexpr int kPanelRowBytes = 128;
inline constexpr int kPanelColumns = kPanelRowBytes / kHalfBytes;
inline constexpr int kWarpRows = 16;
// Of one WGMMA.
inline constexpr int kBandRows = 64;

struct GemmTile {
  int m = 0;
  int n = 0;
  int k = 0;
  // Those that compute: a producer warp is not counted.
  int warps = 0;

  constexpr int stage_bytes(Dtype a = Dtype::F16, Dtype b = Dtype::F16) const {
    return bytes_of(a, m * k) + bytes_of(b, n * k);
  }
  bool operator==(const GemmTile&) const = default;
};

// Where a case leaves a choice, the first tiling that agrees with it is taken.
inline constexpr auto kTmaTiles = std::to_array<GemmTile>({
    {128, 128, 64, 8},
    {128, 128, 64, 4},
    {128, 128, 128, 8},
    {128, 256, 64, 8},
    {128, 192, 64, 8},
    {128, 64, 64, 4},
    {128, 64, 64, 8},
    {256, 128, 64, 8},
    {256, 64, 64, 8},
    {64, 128, 64, 4},
    {64, 128, 128, 4},
    {64, 256, 64, 4},
    {64, 64, 64, 4},
    {64, 64, 128, 4},
    {32, 128, 64, 4},
    {32, 192, 64, 4},
    {32, 256, 64, 4},
});

// In another type, k spans the same bytes.
constexpr auto tma_tiles_of_size(int element_bits) {
  auto tiles = kTmaTiles;
  for (GemmTile& tile : tiles) {
    tile.k = tile.k * bits_of(Dtype::F16) / element_bits;
  }
  return tiles;
}

template <int ElementBits>
inline constexpr auto kTmaTilesIn = tma_tiles_of_size(ElementBits);

// Block-scaled FP8 has a scale for this many k of each row of A, and for a square of B with this
// side. A step takes one block, and its product needs as many registers as the sums.
inline constexpr int kScaleBlock = 128;
inline constexpr auto kBlockScaledTiles = std::to_array<GemmTile>({
    {128, 128, kScaleBlock, 8},
    {128, 64, kScaleBlock, 4},
    {128, 64, kScaleBlock, 8},
    {256, 64, kScaleBlock, 8},
    {64, 128, kScaleBlock, 4},
    {64, 64, kScaleBlock, 4},
});

// The 4-bit weights in 16 B, which is also the smallest group.
inline constexpr int kWeightsPerChunk = 32;
inline constexpr auto kI4Tiles = std::to_array<GemmTile>({
    {128, 128, 128, 8},
    {64, 128, 128, 8},
    {64, 256, 128, 8},
    {64, 64, 128, 4},
    {32, 128, 256, 8},
    {32, 64, 256, 4},
    {16, 128, 256, 8},
    {16, 128, 128, 8},
    {16, 64, 256, 4},
});

inline constexpr auto kAsyncTiles = std::to_array<GemmTile>({
    {128, 128, 32, 4},
    {128, 128, 64, 4},
    {128, 128, 64, 8},
    {128, 256, 64, 8},
    {128, 64, 32, 4},
    {256, 128, 32, 8},
    {64, 128, 64, 4},
    {64, 64, 64, 4},
    {16, 128, 64, 4},
});

// A warp's results leave through two buffers in turn.
inline constexpr int kStagingBytesPerWarp = 2 * kWarpRows * kPanelColumns * kHalfBytes;
inline constexpr int kRingBarrierBytes = 16 * kMostStages;

// The results leave through the pipeline's own space.
constexpr int async_smem_bytes(const GemmTile& tile, int stages) {
  return std::max(stages * tile.stage_bytes(), tile.m * tile.n * kHalfBytes);
}

// `m` queries against `n` keys a step. Each warp takes 16 queries.
struct AttentionTile {
  int head_dim = 0;
  int m = 0;
  int n = 0;

  constexpr int warps() const { return m / kWarpRows; }
  bool operator==(const AttentionTile&) const = default;
};

inline constexpr auto kAttentionTiles = std::to_array<AttentionTile>({
    {64, 128, 128},
    {64, 128, 64},
    {64, 64, 128},
    {64, 64, 64},
    {128, 128, 128},
    {128, 128, 64},
    {128, 64, 128},
    {128, 64, 64},
    {256, 128, 64},
    {256, 128, 32},
    {256, 64, 64},
    {256, 64, 32},
});

// Q, then a ring for K and one for V; each of the three has its barriers.
constexpr int attention_smem_bytes(const AttentionTile& tile, int stages) {
  return (tile.m + 2 * stages * tile.n) * tile.head_dim * kHalfBytes + 3 * kRingBarrierBytes;
}

inline constexpr std::array kDecodeHeadDims{64, 128, 256};
inline constexpr std::array kDecodeWarps{4, 2, 1, 8};
// A block takes up to this many query heads, and each of its warps this many tokens a step.
inline constexpr int kDecodeHeads = 16;
inline constexpr int kDecodeTokens = 16;

// Each warp has a ring of K and V, where its f32 output goes at the end, and two f32 statistics for
// each head.
constexpr int decode_smem_bytes(int head_dim, Dtype kv_dtype, int warps, int stages) {
  const int ring = bytes_of(kv_dtype, stages * 2 * kDecodeTokens * head_dim);
  return warps * (std::max(ring, kDecodeHeads * head_dim * 4) + 2 * kDecodeHeads * 4);
}

}  // namespace tilesim::gpu
