#pragma once

#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

inline constexpr int kChunkBytes = 16;

// Copies 16 B past L1, or writes zeros without touching `from`.
__device__ inline void copy_chunk_async(SmemAddress to, const void* from, bool in_bounds = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(in_bounds ? kChunkBytes : 0)
               : "memory");
}

__device__ inline void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Until all but this thread's newest `Pending` groups have landed.
template <int Pending>
__device__ void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// The instruction takes only a constant, and the depth of a pipeline is chosen at run time.
template <int MostPending>
__device__ void wait_copies(int pending) {
  if (pending >= MostPending) {
    wait_copies<MostPending>();
  } else if constexpr (MostPending > 0) {
    wait_copies<MostPending - 1>(pending);
  }
}

}  // namespace tilesim::gpu
