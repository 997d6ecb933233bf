#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdint>

#include "kernels/runtime/dtype.hpp"

namespace tilesim::gpu {

// By a run-time type, for code that is not timed. An I4 is its four bits, from 0 to 15.
__device__ __noinline__ inline double read_element(const void* data, Dtype dtype,
                                                   std::int64_t index) {
  const auto* bytes = static_cast<const std::uint8_t*>(data);
  switch (dtype) {
    case Dtype::F16:
      return __half2float(static_cast<const half*>(data)[index]);
    case Dtype::Bf16:
      return __bfloat162float(static_cast<const nv_bfloat16*>(data)[index]);
    case Dtype::F32:
    case Dtype::Tf32:
      return static_cast<const float*>(data)[index];
    case Dtype::Fp8:
      return static_cast<float>(static_cast<const __nv_fp8_e4m3*>(data)[index]);
    case Dtype::I8:
      return static_cast<std::int8_t>(bytes[index]);
    case Dtype::I4:
      return bytes[index / 2] >> (index % 2 * 4) & 0xF;
    case Dtype::I32:
      break;
  }
  return static_cast<const int*>(data)[index];
}

// Of any type but I4, whose elements share their bytes.
__device__ inline void write_element(void* data, Dtype dtype, std::int64_t index, float value) {
  if (dtype == Dtype::F16) {
    static_cast<half*>(data)[index] = __float2half(value);
  } else if (dtype == Dtype::Bf16) {
    static_cast<nv_bfloat16*>(data)[index] = __float2bfloat16(value);
  } else if (dtype == Dtype::Fp8) {
    static_cast<__nv_fp8_e4m3*>(data)[index] = __nv_fp8_e4m3(value);
  } else if (dtype == Dtype::I8) {
    static_cast<std::int8_t*>(data)[index] = static_cast<std::int8_t>(static_cast<int>(value));
  } else if (dtype == Dtype::I32) {
    static_cast<int*>(data)[index] = static_cast<int>(value);
  } else {
    // A Tf32 has no use for the last 13 bits.
    static_cast<unsigned*>(data)[index] =
        __float_as_uint(value) & (dtype == Dtype::Tf32 ? ~0x1FFFU : ~0U);
  }
}

}  // namespace tilesim::gpu
