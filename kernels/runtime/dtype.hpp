#pragma once

namespace tilesim::gpu {

enum class Dtype { F16, Bf16, F32, I32 };

constexpr int bytes_of(Dtype dtype) {
  return dtype == Dtype::F16 || dtype == Dtype::Bf16 ? 2 : 4;
}

}  // namespace tilesim::gpu
