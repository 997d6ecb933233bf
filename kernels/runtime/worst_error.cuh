#pragma once

#include <cmath>

#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// Relative to the reference's size plus that of a typical element, since a sum that cancels to
// nearly zero keeps the rounding errors of its terms.
__device__ inline float scaled_error(double value, double reference, double typical) {
  const double error = fabs(value - reference) / (fabs(reference) + typical);
  return isnan(error) ? INFINITY : static_cast<float>(error);
}

// Floats that are not negative have the order of their bits. Needs the whole warp.
__device__ inline void keep_worst(float* worst, float error) {
  const unsigned bits = __reduce_max_sync(kAllLanes, __float_as_uint(error));
  if (lane_index() == 0 && bits != 0) {
    atomicMax(reinterpret_cast<unsigned*>(worst), bits);
  }
}

}  // namespace tilesim::gpu
