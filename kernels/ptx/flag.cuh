#pragma once

namespace tilesim::gpu {

// A word in global memory through which one block tells others that its writes are done.

__device__ inline void set_flag(int* flag, int value) {
  asm volatile("st.release.gpu.global.b32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

__device__ inline void wait_for_flag(const int* flag, int value) {
  int seen;
  do {
    asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
  } while (seen != value);
}

}  // namespace tilesim::gpu
