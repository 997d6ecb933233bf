#pragma once

#include <cuda.h>

#include "kernels/cases/case.hpp"

namespace tilesim::gpu {

// The one parameter of cuda_atomic.
struct AtomicArguments {
  // The target, for whole-tile reductions only.
  CUtensorMap target_map{};
  AtomicCase atomic;
  // [k, m, n].
  const void* source = nullptr;
  // [m, n], and what it holds before a launch.
  void* target = nullptr;
  const void* initial = nullptr;
  // [k, m, n]: what each atomic returned, if the case keeps it.
  void* previous = nullptr;
};

using AtomicKernel = void (*)(AtomicArguments);

AtomicKernel element_atomic_kernel(const AtomicCase& atomic);
AtomicKernel tile_atomic_kernel(AtomicOp op);

// 0 if the target and the returned values are exactly what some order of the atomics gives; else 1.
double atomic_error(const AtomicArguments& arguments);

}  // namespace tilesim::gpu
