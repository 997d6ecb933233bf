#pragma once

#include <cstdint>

#include "kernels/runtime/dtype.hpp"

namespace tilesim::gpu {

// The two 16-bit types. The kernels handle them in pairs, as 32-bit words.
struct F16 {
  using Sum = float;
  static constexpr Dtype kDtype = Dtype::F16;
  static constexpr char kName[] = "f16";
  static constexpr char kWgmma[] = "k16.f32.f16.f16";
  static constexpr int kMantissaBits = 10;
  static constexpr int kBias = 15;
};
struct Bf16 {
  using Sum = float;
  static constexpr Dtype kDtype = Dtype::Bf16;
  static constexpr char kName[] = "bf16";
  static constexpr char kWgmma[] = "k16.f32.bf16.bf16";
  static constexpr int kMantissaBits = 7;
  static constexpr int kBias = 127;
};

template <class Half>
__device__ std::uint32_t pack(float low, float high) {
  std::uint32_t pair;
  asm("cvt.rn.%3x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high), "C"(Half::kName));
  return pair;
}

// Four 8x8 matrices of 16-bit values, spread over a warp: a 16x16 operand.
struct Fragment {
  std::uint32_t words[4];
};

// Eight accumulators of a thread are its share of 16 columns, laid out as an A operand is.
template <class Half>
__device__ Fragment pack_fragment(const float* values) {
  return {{pack<Half>(values[0], values[1]), pack<Half>(values[2], values[3]),
           pack<Half>(values[4], values[5]), pack<Half>(values[6], values[7])}};
}

}  // namespace tilesim::gpu
