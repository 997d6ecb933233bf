#include "kernels/cases/list_tilings.hpp"

#include "kernels/cases/tilings.hpp"

namespace tilesim::gpu {

void list_tilings(OutputTable& output) {
  using std::to_string;
  output.write({"kernel", "head_dim", "tile_m", "tile_n", "tile_k", "warps"});
  const auto write_gemm = [&](const char* kernel, const GemmTile& tile) {
    output.write({kernel, "", to_string(tile.m), to_string(tile.n), to_string(tile.k),
                  to_string(tile.warps)});
  };
  for (const GemmTile& tile : kTmaTiles) {
    write_gemm("cuda_tma", tile);
  }
  for (const GemmTile& tile : kAsyncTiles) {
    write_gemm("cuda_async", tile);
  }
  for (const AttentionTile& tile : kAttentionTiles) {
    output.write({"cuda_attention", to_string(tile.head_dim), to_string(tile.m), to_string(tile.n),
                  "", to_string(tile.warps())});
  }
  for (const int head_dim : kDecodeHeadDims) {
    for (const int warps : kDecodeWarps) {
      output.write({"cuda_decode", to_string(head_dim), to_string(kDecodeHeads),
                    to_string(warps * kDecodeTokens), "", to_string(warps)});
    }
  }
}

}  // namespace tilesim::gpu
