#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "kernels/runtime/dtype.hpp"

namespace tilesim::gpu {

// Element access by a run-time type, for code that is not timed.

__device__ inline float read_element(const void* data, Dtype dtype, std::int64_t index) {
  switch (dtype) {
    case Dtype::F16:
      return __half2float(static_cast<const half*>(data)[index]);
    case Dtype::Bf16:
      return __bfloat162float(static_cast<const nv_bfloat16*>(data)[index]);
    case Dtype::F32:
      return static_cast<const float*>(data)[index];
    case Dtype::I32:
      break;
  }
  return static_cast<float>(static_cast<const int*>(data)[index]);
}

__device__ inline void write_element(void* data, Dtype dtype, std::int64_t index, float value) {
  switch (dtype) {
    case Dtype::F16:
      static_cast<half*>(data)[index] = __float2half(value);
      break;
    case Dtype::Bf16:
      static_cast<nv_bfloat16*>(data)[index] = __float2bfloat16(value);
      break;
    case Dtype::F32:
      static_cast<float*>(data)[index] = value;
      break;
    case Dtype::I32:
      static_cast<int*>(data)[index] = static_cast<int>(value);
      break;
  }
}

}  // namespace tilesim::gpu
