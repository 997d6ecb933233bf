#pragma once

namespace tilesim::gpu {

enum class Dtype { F16, Bf16, F32, I32 };

constexpr int bytes_of(Dtype dtype) {
  return dtype == Dtype::F16 || dtype == Dtype::Bf16 ? 2 : 4;
}

// The largest relative error of one rounding to f16 or bf16.
constexpr double unit_roundoff(Dtype half) {
  return half == Dtype::Bf16 ? 0x1p-8 : 0x1p-11;
}

}  // namespace tilesim::gpu
