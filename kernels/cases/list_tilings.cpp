#include "kernels/cases/list_tilings.hpp"

#include "kernels/cases/limits.hpp"
#include "kernels/cases/tma_footprint.hpp"

namespace tilesim::gpu {

void list_tilings(OutputTable& output) {
  using std::to_string;
  output.write({"kernel", "head_dim", "tile_m", "tile_n", "tile_k", "warps", "dtype"});
  const auto write_gemms = [&](const char* kernel, std::span<const GemmTile> tiles,
                               const std::string& dtype) {
    for (const GemmTile& tile : tiles) {
      output.write({kernel, "", to_string(tile.m), to_string(tile.n), to_string(tile.k),
                    to_string(tile.warps), dtype});
    }
  };
  write_gemms("cuda_tma", kTmaTiles, "");
  for (const Dtype dtype : {Dtype::Fp8, Dtype::I8, Dtype::Tf32}) {
    write_gemms("cuda_tma", tma_tiles(dtype, Scaling::None), name_of(dtype));
  }
  write_gemms("cuda_tma_scaled", kBlockScaledTiles, "fp8");
  write_gemms("cuda_tma_i4", kI4Tiles, "");
  write_gemms("cuda_async", kAsyncTiles, "");
  for (const AttentionTile& tile : kAttentionTiles) {
    output.write({"cuda_attention", to_string(tile.head_dim), to_string(tile.m), to_string(tile.n),
                  "", to_string(tile.warps()), ""});
  }
  for (const int head_dim : kDecodeHeadDims) {
    for (const int warps : kDecodeWarps) {
      output.write({"cuda_decode", to_string(head_dim), to_string(kDecodeHeads),
                    to_string(warps * kDecodeTokens), "", to_string(warps), ""});
    }
  }
}

}  // namespace tilesim::gpu
