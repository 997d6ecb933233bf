#pragma once

namespace tilesim::gpu {

// Fp8 is E4M3. A Tf32 is stored as an F32.
enum class Dtype { F16, Bf16, F32, I32, Tf32, Fp8, I8, I4 };

constexpr bool is_half(Dtype dtype) {
  return dtype == Dtype::F16 || dtype == Dtype::Bf16;
}

constexpr int bits_of(Dtype dtype) {
  if (dtype == Dtype::I4) {
    return 4;
  }
  if (dtype == Dtype::Fp8 || dtype == Dtype::I8) {
    return 8;
  }
  return is_half(dtype) ? 16 : 32;
}

template <class Count = int>
constexpr Count bytes_of(Dtype dtype, Count elements = 1) {
  return (elements * bits_of(dtype) + 7) / 8;
}

// The largest relative error of one rounding to the type of a result.
constexpr double unit_roundoff(Dtype dtype) {
  if (is_half(dtype)) {
    return dtype == Dtype::Bf16 ? 0x1p-8 : 0x1p-11;
  }
  return dtype == Dtype::I32 ? 0 : 0x1p-24;
}

}  // namespace tilesim::gpu
