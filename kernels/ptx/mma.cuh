#pragma once

#include "kernels/ptx/half.cuh"
#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// Each lane names one 16 B row; lanes 8i to 8i+7 name matrix i.
__device__ inline Fragment load_fragment(SmemAddress row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(row)
               : "memory");
  return f;
}

__device__ inline Fragment load_fragment_transposed(SmemAddress row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(row)
               : "memory");
  return f;
}

// Hopper and later.
__device__ inline void store_fragment(SmemAddress row, const Fragment& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(f.words[0]), "r"(f.words[1]), "r"(f.words[2]), "r"(f.words[3])
               : "memory");
}

__device__ inline void store_fragment_transposed(SmemAddress row, const Fragment& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(f.words[0]), "r"(f.words[1]), "r"(f.words[2]), "r"(f.words[3])
               : "memory");
}

// sums[16x8] += a[16x16] b[16x8], four sums a thread.
template <class Half>
__device__ void mma_16x8x16(float* sums, const Fragment& a, std::uint32_t b_low,
                            std::uint32_t b_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.%10.%10.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b_low), "r"(b_high),
        "C"(Half::kName));
}

// sums[16x16] += a b, eight sums a thread. `b` holds the first eight columns, then the others.
template <class Half>
__device__ void mma_16x16x16(float* sums, const Fragment& a, const Fragment& b) {
  mma_16x8x16<Half>(sums, a, b.words[0], b.words[1]);
  mma_16x8x16<Half>(sums + 4, a, b.words[2], b.words[3]);
}

}  // namespace tilesim::gpu
