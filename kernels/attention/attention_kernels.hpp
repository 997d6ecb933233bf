#pragma once

#include <cuda.h>

#include "kernels/cases/case.hpp"

namespace tilesim::gpu {

// Dense, as AttentionShape describes them.
struct AttentionTensors {
  AttentionShape shape;
  void* q = nullptr;
  void* k = nullptr;
  void* v = nullptr;
  void* out = nullptr;
};

// The one parameter of cuda_attention. Each map has a matrix for each head of each sequence.
struct FlashArguments {
  CUtensorMap q{};
  CUtensorMap k{};
  CUtensorMap v{};
  CUtensorMap out{};
  AttentionShape shape;
  int stages = 0;
};

// Two warpgroups need more registers than an even share of the SM's, and can take them only from a
// whole warpgroup. One makes do with a single producer warp.
constexpr int flash_threads(const AttentionTile& tile) {
  return 32 * (tile.warps() + (tile.warps() > 4 ? 4 : 1));
}

using FlashKernel = void (*)(FlashArguments);

FlashKernel flash_kernel(Dtype dtype, const AttentionTile& tile);

// The one parameter of both kernels of cuda_decode.
struct DecodeArguments {
  DecodeCase decode;
  const void* q = nullptr;
  // [pages, kv_heads, page_size, head_dim].
  void* k_pages = nullptr;
  void* v_pages = nullptr;
  // [batch, pages_per_sequence].
  const int* page_table = nullptr;
  // [batch * q_heads, partitions, head_dim], each partition's output on its own.
  float* partials = nullptr;
  // [batch * q_heads, partitions], the log2 of each partition's softmax denominator.
  float* log_weights = nullptr;
  void* out = nullptr;
};

using DecodeKernel = void (*)(DecodeArguments);

// With a single partition it writes the output itself, and no merge is needed.
DecodeKernel decode_kernel(const AttentionShape& shape);
void launch_merge(const DecodeArguments& arguments);

// Copies dense K and V into their pages.
void fill_pages(const AttentionTensors& dense, const DecodeArguments& paged);

// The largest scaled error of the output, against attention in f64.
double attention_error(const AttentionTensors& tensors);

}  // namespace tilesim::gpu
