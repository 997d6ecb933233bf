#pragma once

#include <cuda.h>

#include "kernels/ptx/barrier.cuh"

namespace tilesim::gpu {

// The first element of a box.
struct BoxOrigin {
  int column = 0;
  int row = 0;
  int matrix = 0;
};

// True in one lane. Unlike a test of the lane's index, it lets TMA be issued without a loop.
__device__ inline bool elect_one() {
  int elected;
  asm volatile(
      "{ .reg .pred chosen;\nelect.sync _|chosen, 0xFFFFFFFF;\nselp.b32 %0, 1, 0, chosen; }"
      : "=r"(elected));
  return elected != 0;
}

__device__ inline void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ inline void tma_load(SmemAddress to, const CUtensorMap& map, BoxOrigin at,
                                Mbarrier full) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.matrix), "r"(full.address)
      : "memory");
}

// The box lands at the same address, and counts on the same barrier, in each block of `ranks`.
__device__ inline void tma_multicast(SmemAddress to, const CUtensorMap& map, BoxOrigin at,
                                     Mbarrier full, std::uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.matrix), "r"(full.address), "h"(ranks)
      : "memory");
}

__device__ inline void tma_store(const CUtensorMap& map, BoxOrigin at, SmemAddress from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
      "r"(at.column), "r"(at.row), "r"(at.matrix), "r"(from)
      : "memory");
}

struct BulkAdd {
  static constexpr char kName[] = "add";
};
struct BulkMax {
  static constexpr char kName[] = "max";
};
struct BulkMin {
  static constexpr char kName[] = "min";
};

// Folds a box into global memory, each element atomically.
template <class Operation>
__device__ void tma_reduce(const CUtensorMap& map, BoxOrigin at, SmemAddress from) {
  asm volatile(
      "cp.reduce.async.bulk.tensor.3d.global.shared::cta.%5.bulk_group [%0, {%1, %2, %3}], [%4];" ::
          "l"(&map),
      "r"(at.column), "r"(at.row), "r"(at.matrix), "r"(from), "C"(Operation::kName)
      : "memory");
}

__device__ inline void commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Until all but the newest `Pending` groups of stores have left shared memory.
template <int Pending>
__device__ void wait_stores_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

__device__ inline void wait_stores_written() {
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

// TMA and WGMMA reach memory by their own path, which ordinary barriers do not order.
__device__ inline void fence_smem_for_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void fence_global_for_async() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

}  // namespace tilesim::gpu
