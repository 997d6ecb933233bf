#pragma once

#include <cstdint>
#include <variant>

#include "kernels/cases/tilings.hpp"
#include "kernels/runtime/dtype.hpp"
#include "sim/schedule/tile_order.hpp"
#include "sim/schedule/work_partition.hpp"

namespace tilesim::gpu {

// What the loop does besides multiplying.
enum class Scaling { None, Blocks, WeightGroups };

// C[batch, m, n] = A[batch, m, k] B[batch, k, n].
struct GemmShape {
  int m = 1;
  int n = 1;
  int k = 1;
  int batch = 1;
  // One A for the whole batch.
  bool broadcast_a = false;
  // B is stored as [batch, n, k].
  bool transpose_b = false;
  Dtype dtype = Dtype::F16;
  Dtype b_dtype = Dtype::F16;
  Dtype out_dtype = Dtype::F16;
  Scaling scaling = Scaling::None;
  // Elements along k that share a scale.
  int scale_k = 0;
  bool zero_points = false;

  constexpr int a_matrices() const { return broadcast_a ? 1 : batch; }
  constexpr std::int64_t c_elements() const { return std::int64_t{batch} * m * n; }
};

enum class GemmKernel { Tma, Async, Cublas };
enum class Fixup { Workspace, Atomic };

struct GemmCase {
  GemmKernel kernel = GemmKernel::Tma;
  GemmShape shape{};
  GemmTile tile{};
  int stages = 0;
  int group = 1;
  GroupAxis group_axis = GroupAxis::M;
  int cluster_m = 1;
  int cluster_n = 1;
  Schedule schedule = Schedule::DataParallel;
  int split_k = 1;
  Fixup fixup = Fixup::Workspace;
};

// Q and the output are [batch, q_heads, seq_q, head_dim]; K and V are [batch, kv_heads, seq_kv,
// head_dim]. Under a causal mask the last query sees every key.
struct AttentionShape {
  int batch = 1;
  int q_heads = 1;
  int kv_heads = 1;
  int seq_q = 1;
  int seq_kv = 1;
  int head_dim = 0;
  bool causal = false;
  Dtype dtype = Dtype::F16;
  Dtype kv_dtype = Dtype::F16;

  constexpr int group() const { return q_heads / kv_heads; }
  constexpr std::int64_t q_elements() const {
    return std::int64_t{batch} * q_heads * seq_q * head_dim;
  }
  constexpr std::int64_t kv_elements() const {
    return std::int64_t{batch} * kv_heads * seq_kv * head_dim;
  }
};

struct AttentionCase {
  AttentionShape shape{};
  AttentionTile tile{};
  int stages = 0;
};

struct DecodeCase {
  AttentionShape shape{};
  int warps = 0;
  int stages = 0;
  int partition = 0;
  int page_size = 0;

  constexpr int partitions() const { return ceil_div(shape.seq_kv, partition); }
  constexpr int pages_per_sequence() const { return ceil_div(shape.seq_kv, page_size); }
  constexpr int head_tiles() const { return ceil_div(shape.group(), kDecodeHeads); }
};

enum class AtomicOp { Add, Max, Min, Load, Store };
enum class MemoryOrder { Relaxed, Acquire, Release, AcquireRelease };

// Folds A[k, m, n] into B[m, n].
struct AtomicCase {
  int m = 1;
  int n = 1;
  int k = 1;
  Dtype dtype = Dtype::F32;
  int tile_m = 0;
  int tile_n = 0;
  int warps = 0;
  AtomicOp op = AtomicOp::Add;
  MemoryOrder order = MemoryOrder::Relaxed;
  // Elements an instruction, unless the whole tile goes at once.
  int width = 1;
  bool whole_tile = false;
  bool return_previous = false;

  constexpr int tile_bytes() const { return tile_m * tile_n * bytes_of(dtype); }
  constexpr bool writes_previous() const { return return_previous || op == AtomicOp::Load; }
};

struct Conditions {
  bool cold = true;
  bool sustained = false;
};

struct Case {
  std::variant<GemmCase, AttentionCase, DecodeCase, AtomicCase> operation;
  Conditions conditions;
};

}  // namespace tilesim::gpu
