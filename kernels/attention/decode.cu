// cuda_decode: a block takes one partition of one KV head, for all the query heads that share it.
// Its warps take 16 tokens each in turn, with a pipeline and a softmax of their own.

#include "kernels/attention/attention_kernels.hpp"
#include "kernels/attention/softmax.cuh"
#include "kernels/ptx/async_copy.cuh"
#include "kernels/ptx/swizzle.cuh"
#include "kernels/ptx/widen.cuh"
#include "kernels/runtime/select.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kMostThreads = std::ranges::max(kDecodeWarps) * kWarpSize;

struct DecodeBlock {
  int sequence;
  int kv_head;
  int partition;
  // Counted through the whole batch.
  std::int64_t first_head;
  int heads;
  Span<int> tokens;

  // Partitions come first, then tiles of query heads, KV heads and sequences.
  __device__ explicit DecodeBlock(const DecodeCase& decode) {
    const AttentionShape& shape = decode.shape;
    const int head_tile = blockIdx.x / decode.partitions();
    const int batch_kv_head = head_tile / decode.head_tiles();
    const int in_group = head_tile % decode.head_tiles() * kDecodeHeads;
    sequence = batch_kv_head / shape.kv_heads;
    kv_head = batch_kv_head % shape.kv_heads;
    partition = blockIdx.x % decode.partitions();
    first_head = std::int64_t{batch_kv_head} * shape.group() + in_group;
    heads = min(shape.group() - in_group, kDecodeHeads);
    tokens = {partition * decode.partition, min((partition + 1) * decode.partition, shape.seq_kv)};
  }
};

// Copies one warp's tokens, a step at a time. It looks each page up a step early, so that the
// copies never wait for the page table.
template <int RowBytes>
class PagedReader {
 public:
  using Tile = SwizzledTile<RowBytes>;
  static constexpr int kTileBytes = kDecodeTokens * RowBytes;

  __device__ PagedReader(const DecodeArguments& arguments, const DecodeBlock& block, int token)
      : arguments_(arguments), block_(block), token_(token), page_(look_up()) {}

  // K goes to `stage` and V follows it. Past the partition's end it commits an empty group.
  __device__ void fetch_next(SmemAddress stage) {
    const DecodeCase& decode = arguments_.decode;
    const int live_rows = block_.tokens.end - token_;
    const std::int64_t page_head = std::int64_t{page_} * decode.shape.kv_heads + block_.kv_head;
    const std::int64_t first_chunk =
        (page_head * decode.page_size + token_ % decode.page_size) * Tile::kChunksPerRow;
    token_ += decode.warps * kDecodeTokens;
    page_ = look_up();
    if (live_rows > 0) {
      copy(Tile{stage}, static_cast<const uint4*>(arguments_.k_pages) + first_chunk, live_rows);
      copy(Tile{stage + kTileBytes}, static_cast<const uint4*>(arguments_.v_pages) + first_chunk,
           live_rows);
    }
    commit_copies();
  }

 private:
  __device__ int look_up() const {
    const DecodeCase& decode = arguments_.decode;
    const int entry = block_.sequence * decode.pages_per_sequence() + token_ / decode.page_size;
    return token_ < block_.tokens.end ? __ldg(arguments_.page_table + entry) : 0;
  }

  __device__ static void copy(Tile tile, const uint4* from, int live_rows) {
#pragma unroll
    for (int first = 0; first < kDecodeTokens * Tile::kChunksPerRow; first += kWarpSize) {
      const unsigned chunk = first + lane_index();
      const int row = chunk / Tile::kChunksPerRow;
      copy_chunk_async(tile.chunk(row, chunk % Tile::kChunksPerRow), from + chunk, row < live_rows);
    }
  }

  const DecodeArguments& arguments_;
  const DecodeBlock& block_;
  int token_;
  int page_;
};

// Only f16 has a quick conversion from fp8, so over such a cache Q is converted to f16 as well.
template <class Half, Dtype Kv>
using Factor = std::conditional_t<Kv == Dtype::Fp8, F16, Half>;

template <class Half>
__device__ std::uint32_t as_f16(std::uint32_t pair) {
  return Half::kDtype == Dtype::F16
             ? pair
             : pack<F16>(__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000));
}

// ldmatrix moves fp8 two at a time, so of every 16 columns a thread gets four neighbours, in place
// of two pairs. Q is loaded to match, and the output comes out so.
__device__ int first_of_four(int index) {
  return index / 8 * 16 + lane_index() % 4 * 4;
}

template <class Half, Dtype Kv, int HeadDim>
__device__ void load_queries(Fragment (&q)[HeadDim / 16], const void* all,
                             const DecodeBlock& block) {
  const auto* pairs = static_cast<const std::uint32_t*>(all) + block.first_head * (HeadDim / 2);
#pragma unroll
  for (int word = 0; word < HeadDim / 4; ++word) {
    const int head = lane_index() / 4 + 8 * row_half_of(2 * word);
    const int column =
        Kv == Dtype::Fp8 ? first_of_four(2 * word) + word % 4 / 2 * 2 : column_of(2 * word);
    const std::uint32_t pair =
        head < block.heads ? __ldg(pairs + (head * HeadDim + column) / 2) : 0;
    q[word / 4].words[word % 4] = Kv == Dtype::Fp8 ? as_f16<Half>(pair) : pair;
  }
}

template <class Half, Dtype Kv, int HeadDim>
__device__ void attend(float (&output)[HeadDim / 2], OnlineSoftmax& softmax,
                       const Fragment (&q)[HeadDim / 16], SmemAddress stage, int live_tokens) {
  using Reader = PagedReader<bytes_of(Kv, HeadDim)>;
  // Of one ldmatrix.
  constexpr int kColumns = 32 / bytes_of(Kv);
  const typename Reader::Tile k{stage};
  const typename Reader::Tile v{stage + Reader::kTileBytes};
  float scores[kDecodeTokens / 2] = {};
#pragma unroll
  for (int column = 0; column < HeadDim; column += kColumns) {
    const Fragment keys = k.load_b_stored_n_by_k(0, column / kColumns * 16);
    if constexpr (Kv == Dtype::Fp8) {
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        const uint2 first = widen_fp8(keys.words[part]);
        const uint2 later = widen_fp8(keys.words[part + 2]);
        mma_16x16x16<Half>(scores, q[column / 16 + part], {{first.x, first.y, later.x, later.y}});
      }
    } else {
      mma_16x16x16<Half>(scores, q[column / 16], keys);
    }
  }
#pragma unroll
  for (int index = 0; index < kDecodeTokens / 2; ++index) {
    scores[index] = column_of(index) < live_tokens ? scores[index] : -INFINITY;
  }
  softmax.update(scores, output);
  const Fragment weights = pack_fragment<Half>(scores);
#pragma unroll
  for (int column = 0; column < HeadDim; column += kColumns) {
    const Fragment values = v.load_b_stored_k_by_n(0, column / kColumns * 16);
    if constexpr (Kv == Dtype::Fp8) {
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        // A word has two columns of two tokens. The even columns take one MMA, and the odd another.
        const uint2 first = widen_fp8(__byte_perm(values.words[2 * part], 0, 0x3120));
        const uint2 later = widen_fp8(__byte_perm(values.words[2 * part + 1], 0, 0x3120));
        mma_16x16x16<Half>(output + column / 2 + 8 * part, weights,
                           {{first.x, later.x, first.y, later.y}});
      }
    } else {
      mma_16x16x16<Half>(output + column / 2, weights, values);
    }
  }
}

// What a warp leaves in its own part of shared memory.
template <int HeadDim>
struct WarpResult {
  float top[kDecodeHeads];
  float total[kDecodeHeads];
  float2 output[kDecodeHeads][HeadDim / 2];

  // Pairs are permuted within a row, or the rows of one store would share their banks.
  __device__ float2& pair(int head, int index) { return output[head][index ^ (head % 4 * 4)]; }

  template <Dtype Kv>
  __device__ void write(const float (&sums)[HeadDim / 2], const OnlineSoftmax& softmax) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int head = lane_index() / 4 + 8 * half;
      const float row_total = softmax.total(half);
      if (lane_index() % 4 == 0) {
        top[head] = softmax.top(half);
        total[head] = row_total;
      }
#pragma unroll
      for (int index = 2 * half; index < HeadDim / 2; index += 4) {
        if constexpr (Kv == Dtype::Fp8) {
          const int even = index / 8 * 8 + 2 * half + index / 4 % 2;
          pair(head, first_of_four(index) / 2 + even % 2) = {sums[even], sums[even + 4]};
        } else {
          pair(head, column_of(index) / 2) = {sums[index], sums[index + 1]};
        }
      }
    }
  }
};

template <class Half, int HeadDim>
__device__ void combine_warps(const DecodeArguments& arguments, const DecodeBlock& block,
                              int warp_bytes) {
  const DecodeCase& decode = arguments.decode;
  const int partitions = decode.partitions();
  const auto result_of = [&](int warp) -> WarpResult<HeadDim>& {
    return *reinterpret_cast<WarpResult<HeadDim>*>(dynamic_smem() + warp * warp_bytes);
  };
  for (int item = threadIdx.x; item < block.heads * HeadDim / 2; item += blockDim.x) {
    const int head = item / (HeadDim / 2);
    const int pair = item % (HeadDim / 2);
    float top = OnlineSoftmax::kLowestTop;
    for (int warp = 0; warp < decode.warps; ++warp) {
      top = fmaxf(top, result_of(warp).top[head]);
    }
    float total = 0;
    float2 sum{};
    for (int warp = 0; warp < decode.warps; ++warp) {
      const float weight = fast_exp2(result_of(warp).top[head] - top);
      const float2 part = result_of(warp).pair(head, pair);
      total += weight * result_of(warp).total[head];
      sum = {sum.x + weight * part.x, sum.y + weight * part.y};
    }
    sum = {__fdividef(sum.x, total), __fdividef(sum.y, total)};
    const std::int64_t slot = (block.first_head + head) * partitions + block.partition;
    if (partitions == 1) {
      static_cast<std::uint32_t*>(arguments.out)[slot * (HeadDim / 2) + pair] =
          pack<Half>(sum.x, sum.y);
      continue;
    }
    reinterpret_cast<float2*>(arguments.partials)[slot * (HeadDim / 2) + pair] = sum;
    if (pair == 0) {
      arguments.log_weights[slot] = top + __log2f(total);
    }
  }
}

template <class Half, Dtype Kv, int HeadDim>
__global__ void __launch_bounds__(kMostThreads)
    decode_partition(const __grid_constant__ DecodeArguments arguments) {
  using Reader = PagedReader<bytes_of(Kv, HeadDim)>;
  constexpr int kStageBytes = 2 * Reader::kTileBytes;
  static_assert(sizeof(WarpResult<HeadDim>) == decode_smem_bytes(HeadDim, Kv, 1, 1));
  const DecodeCase& decode = arguments.decode;
  const DecodeBlock block(decode);
  const int warp = warp_index();
  const int warp_bytes = decode_smem_bytes(HeadDim, Kv, 1, decode.stages);
  unsigned char* own_smem = dynamic_smem() + warp * warp_bytes;
  const SmemAddress ring = smem_address(own_smem);
  const int first_token = block.tokens.begin + warp * kDecodeTokens;

  Reader reader(arguments, block, first_token);
  Fragment q[HeadDim / 16];
  load_queries<Half, Kv, HeadDim>(q, arguments.q, block);
#pragma unroll 1
  for (int slot = 0; slot < decode.stages; ++slot) {
    reader.fetch_next(ring + slot * kStageBytes);
  }
  float output[HeadDim / 2] = {};
  OnlineSoftmax softmax(HeadDim);
  int slot = 0;
#pragma unroll 1
  for (int token = first_token; token < block.tokens.end; token += decode.warps * kDecodeTokens) {
    const SmemAddress stage = ring + slot * kStageBytes;
    wait_copies<kMostStages - 1>(decode.stages - 1);
    __syncwarp();
    attend<Factor<Half, Kv>, Kv, HeadDim>(output, softmax, q, stage, block.tokens.end - token);
    __syncwarp();
    reader.fetch_next(stage);
    slot = slot + 1 == decode.stages ? 0 : slot + 1;
  }
  reinterpret_cast<WarpResult<HeadDim>*>(own_smem)->template write<Kv>(output, softmax);
  __syncthreads();
  combine_warps<Half, HeadDim>(arguments, block, warp_bytes);
}

}  // namespace

DecodeKernel decode_kernel(const AttentionShape& shape) {
  return select_compiled<kDecodeHeadDims>(shape.head_dim, [&]<int HeadDim>() -> DecodeKernel {
    const bool f16 = shape.dtype == Dtype::F16;
    if (shape.kv_dtype == Dtype::Fp8) {
      return f16 ? decode_partition<F16, Dtype::Fp8, HeadDim>
                 : decode_partition<Bf16, Dtype::Fp8, HeadDim>;
    }
    return f16 ? decode_partition<F16, Dtype::F16, HeadDim>
               : decode_partition<Bf16, Dtype::Bf16, HeadDim>;
  });
}

}  // namespace tilesim::gpu
