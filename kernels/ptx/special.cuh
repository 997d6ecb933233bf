#pragma once

#include <cstdint>

namespace tilesim::gpu {

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpgroupSize = 128;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

// A byte address in shared memory, as PTX instructions take it.
using SmemAddress = std::uint32_t;

__device__ inline SmemAddress smem_address(const void* pointer) {
  return static_cast<SmemAddress>(__cvta_generic_to_shared(pointer));
}

// The 128 B swizzle repeats every 1,024 B, and tiles must start where it does.
__device__ inline unsigned char* dynamic_smem() {
  extern __shared__ __align__(1024) unsigned char smem[];
  return smem;
}

template <class Value>
__device__ Value& in_smem(SmemAddress address) {
  return *static_cast<Value*>(__cvta_shared_to_generic(address));
}

__device__ inline int lane_index() {
  return threadIdx.x % kWarpSize;
}

// The shuffle tells the compiler that the whole warp agrees, so it can use uniform registers.
__device__ inline int warp_index() {
  return __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
}

__device__ inline std::int64_t grid_thread() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline std::int64_t grid_threads() {
  return std::int64_t{gridDim.x} * blockDim.x;
}

__device__ inline int sm_id() {
  int id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

// Ticks every 32 ns on Hopper, and about every microsecond on earlier GPUs.
__device__ inline std::int64_t timer_ns() {
  std::int64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
  return time;
}

__device__ inline float fast_exp2(float value) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

}  // namespace tilesim::gpu
