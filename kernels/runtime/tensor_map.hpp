#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/runtime/dtype.hpp"

namespace tilesim::gpu {

// A dense row-major [matrices, rows, columns] tensor in device memory.
struct TensorView {
  void* data = nullptr;
  Dtype dtype = Dtype::F16;
  std::int64_t matrices = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

// What one TMA instruction moves. A swizzled box has rows of 32, 64 or 128 B.
struct Box {
  int rows = 1;
  int columns = 1;
  bool swizzled = true;
};

// Loads outside the tensor give zeros, and stores outside it are dropped. TMA knows nothing
// smaller than a byte, so a kernel gives the column of a box of I4 in bytes.
CUtensorMap make_tensor_map(const TensorView& tensor, const Box& box);

}  // namespace tilesim::gpu
