#include "kernels/attention/attention_kernels.hpp"
#include "kernels/ptx/special.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

__global__ void scatter_to_pages(AttentionTensors dense, DecodeArguments paged) {
  const AttentionShape& shape = dense.shape;
  const int page_size = paged.decode.page_size;
  const int chunks_per_row = bytes_of(shape.kv_dtype, shape.head_dim) / 16;
  const std::int64_t chunks = bytes_of(shape.kv_dtype, shape.kv_elements()) / 16;
  for (std::int64_t chunk = grid_thread(); chunk < chunks; chunk += grid_threads()) {
    const std::int64_t row = chunk / chunks_per_row;
    const std::int64_t token = row % shape.seq_kv;
    const std::int64_t head = row / shape.seq_kv % shape.kv_heads;
    const std::int64_t sequence = row / shape.seq_kv / shape.kv_heads;
    const std::int64_t page =
        paged.page_table[sequence * paged.decode.pages_per_sequence() + token / page_size];
    const std::int64_t paged_row = (page * shape.kv_heads + head) * page_size + token % page_size;
    const std::int64_t to = paged_row * chunks_per_row + chunk % chunks_per_row;
    static_cast<uint4*>(paged.k_pages)[to] = static_cast<const uint4*>(dense.k)[chunk];
    static_cast<uint4*>(paged.v_pages)[to] = static_cast<const uint4*>(dense.v)[chunk];
  }
}

}  // namespace

void fill_pages(const AttentionTensors& dense, const DecodeArguments& paged) {
  launch(scatter_to_pages, {.blocks = 1024, .threads = 256}, dense, paged);
}

}  // namespace tilesim::gpu
