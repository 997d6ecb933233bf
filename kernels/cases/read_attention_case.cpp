#include <algorithm>

#include "kernels/cases/limits.hpp"
#include "kernels/cases/read_case.hpp"

namespace tilesim::gpu {
namespace {

AttentionShape read_shape(const Row& row, const DeviceFacts& device, bool takes_fp8_cache) {
  const Dtype dtype = read_dtype(row, "dtype", {Dtype::F16, Dtype::Bf16});
  read_dtype(row, "out_dtype", {dtype});
  const int q_heads = row.integer("q_heads", 1, kLargestCount);
  const AttentionShape shape{
      .batch = row.optional_integer("batch", 1, kLargestCount).value_or(1),
      .q_heads = q_heads,
      .kv_heads = row.optional_integer("kv_heads", 1, q_heads).value_or(q_heads),
      .seq_q = row.integer("seq_q", 1, kLargestDimension),
      .seq_kv = row.integer("seq_kv", 1, kLargestDimension),
      .head_dim = row.integer("head_dim", 1, kLargestCount),
      .causal = row.flag("causal"),
      .dtype = dtype,
      .kv_dtype = read_dtype(
          row, "b_dtype", takes_fp8_cache ? std::vector{dtype, Dtype::Fp8} : std::vector{dtype})};
  if (shape.q_heads % shape.kv_heads != 0) {
    row.refuse("kv_heads", "It must divide q_heads.");
  }
  if (shape.causal && shape.seq_q > shape.seq_kv) {
    row.refuse("seq_q", "Under a causal mask it can be at most seq_kv.");
  }
  row.forbid({"window"}, "These kernels have no sliding window.", "0");
  row.forbid({"soft_cap"}, "These kernels do not cap their scores.");
  if (row.flag("pre_load_v")) {
    row.refuse("pre_load_v", "These kernels always load V with K. Leave it empty.");
  }
  const double rows = 1.0 * shape.q_heads * shape.seq_q * kHalfBytes +
                      1.0 * shape.kv_heads * shape.seq_kv * bytes_of(shape.kv_dtype);
  require_memory(device, 2 * rows * shape.batch * shape.head_dim);
  return shape;
}

bool agrees(const Row& row, std::string_view key, int value) {
  return row.optional_integer(key, 1, kLargestCount).value_or(value) == value;
}

AttentionTile resolve_tile(Row& row, int head_dim) {
  std::vector<std::string> names;
  for (const AttentionTile& tile : kAttentionTiles) {
    if (tile.head_dim != head_dim) {
      continue;
    }
    if (agrees(row, "tile_m", tile.m) && agrees(row, "tile_n", tile.n) &&
        agrees(row, "warps", tile.warps())) {
      row.set("tile_m", tile.m);
      row.set("tile_n", tile.n);
      row.set("warps", tile.warps());
      return tile;
    }
    names.push_back(std::to_string(tile.m) + "x" + std::to_string(tile.n) + "/" +
                    std::to_string(tile.warps()));
  }
  if (names.empty()) {
    row.refuse("head_dim", "Use 64, 128 or 256.");
  }
  throw Refusal(
      "this tiling is not compiled for cuda_attention at this head_dim. Use (tile/warps) " +
      Row::either(names) + ", or add it to kernels/cases/tilings.hpp.");
}

int resolve_decode_warps(Row& row) {
  for (const int warps : kDecodeWarps) {
    if (agrees(row, "tile_m", kDecodeHeads) && agrees(row, "tile_n", warps * kDecodeTokens) &&
        agrees(row, "warps", warps)) {
      row.set("tile_m", kDecodeHeads);
      row.set("tile_n", warps * kDecodeTokens);
      row.set("warps", warps);
      return warps;
    }
  }
  throw Refusal("cuda_decode has tile_m 16; 1, 2, 4 or 8 warps; and tile_n 16 times the warps.");
}

int resolve_token_count(Row& row, std::string_view key, int absent) {
  const int tokens = row.optional_integer(key, 1, kLargestDimension).value_or(absent);
  if (tokens % kDecodeTokens != 0) {
    row.refuse(key, "Use a multiple of 16 tokens.");
  }
  row.set(key, tokens);
  return tokens;
}

}  // namespace

AttentionCase read_attention_case(Row& row, const DeviceFacts& device) {
  require_hopper(device, "cuda_attention", "Only cuda_decode runs on it.");
  AttentionCase attention{.shape = read_shape(row, device, false)};
  row.forbid({"partition", "page_size"}, "Only cuda_decode has it.");
  attention.tile = resolve_tile(row, attention.shape.head_dim);
  attention.stages = resolve_stages(row, device, {.least = 1, .preferred = 2}, [&](int stages) {
    return attention_smem_bytes(attention.tile, stages);
  });
  return attention;
}

DecodeCase read_decode_case(Row& row, const DeviceFacts& device) {
  DecodeCase decode{.shape = read_shape(row, device, true)};
  const AttentionShape& shape = decode.shape;
  if (shape.seq_q != 1) {
    row.refuse("seq_q", "cuda_decode takes one query token. Use cuda_attention.");
  }
  if (std::ranges::count(kDecodeHeadDims, shape.head_dim) == 0) {
    row.refuse("head_dim", "Use 64, 128 or 256.");
  }
  decode.warps = resolve_decode_warps(row);
  decode.stages = resolve_stages(row, device, {.least = 1, .preferred = 2}, [&](int stages) {
    return decode_smem_bytes(shape.head_dim, shape.kv_dtype, decode.warps, stages);
  });
  decode.page_size = resolve_token_count(row, "page_size", kDecodeTokens);

  // Left open, the partition is the smallest that needs no more blocks than there are SMs.
  const double blocks_per_partition = 1.0 * shape.batch * shape.kv_heads * decode.head_tiles();
  const int partitions = std::max(1, static_cast<int>(device.sm_count / blocks_per_partition));
  decode.partition = resolve_token_count(
      row, "partition", round_up(ceil_div(shape.seq_kv, partitions), decode.warps * kDecodeTokens));
  require_grid(blocks_per_partition * decode.partitions());
  return decode;
}

}  // namespace tilesim::gpu
