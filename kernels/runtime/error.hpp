#pragma once

#include <stdexcept>

namespace tilesim::gpu {

// The user can put it right: a bad argument, an unwritable file, no GPU. The program exits 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One case cannot run as it was asked for. The message becomes its row's reason.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// CUDA, cuBLAS or CUPTI reported a failure.
class GpuError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tilesim::gpu
