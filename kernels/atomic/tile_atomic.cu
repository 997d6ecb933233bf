// cuda_atomic with `atomic_width: tile`: one TMA instruction folds the whole tile into the target.

#include "kernels/atomic/atomic_tile.cuh"
#include "kernels/ptx/tma.cuh"

namespace tilesim::gpu {
namespace {

template <class Operation>
__global__ void reduce_tile(const __grid_constant__ AtomicArguments arguments) {
  if (threadIdx.x == 0) {
    prefetch_tensor_map(arguments.target_map);
  }
  const AtomicTile tile(arguments.atomic);
  tile.copy_to_smem(arguments.source);
  fence_smem_for_async();
  __syncthreads();
  if (warp_index() == 0 && elect_one()) {
    tma_reduce<Operation>(arguments.target_map, {tile.column(), tile.row(), 0},
                          smem_address(dynamic_smem()));
    commit_stores();
    wait_stores_read<0>();
  }
}

}  // namespace

AtomicKernel tile_atomic_kernel(AtomicOp op) {
  if (op == AtomicOp::Add) {
    return reduce_tile<BulkAdd>;
  }
  return op == AtomicOp::Max ? reduce_tile<BulkMax> : reduce_tile<BulkMin>;
}

}  // namespace tilesim::gpu
