#pragma once

#include <cmath>

#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// In a warp's 16 rows of sums, which of a thread's two rows, and which column, register `index` is.
__device__ constexpr int row_half_of(int index) {
  return index / 2 % 2;
}

__device__ inline int column_of(int index) {
  return index / 4 * 8 + index % 2 + lane_index() % 4 * 2;
}

// The running softmax of a thread's two rows, in base 2. Four neighbouring lanes share a row.
class OnlineSoftmax {
 public:
  __device__ explicit OnlineSoftmax(int head_dim) : scale_(M_LOG2E * rsqrtf(head_dim)) {}

  // Turns raw scores into weights, and shrinks what was summed under a lower maximum.
  template <int Scores, int Outputs>
  __device__ void update(float (&scores)[Scores], float (&output)[Outputs]) {
    float peaks[2] = {-INFINITY, -INFINITY};
#pragma unroll
    for (int index = 0; index < Scores; ++index) {
      peaks[row_half_of(index)] = fmaxf(peaks[row_half_of(index)], scores[index]);
    }
    float shrink[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float peak = fmaxf(peaks[half], __shfl_xor_sync(kAllLanes, peaks[half], 1));
      peak = fmaxf(peak, __shfl_xor_sync(kAllLanes, peak, 2));
      const float top = fmaxf(top_[half], peak * scale_);
      shrink[half] = fast_exp2(top_[half] - top);
      top_[half] = top;
      total_[half] *= shrink[half];
    }
#pragma unroll
    for (int index = 0; index < Scores; ++index) {
      scores[index] = fast_exp2(fmaf(scores[index], scale_, -top_[row_half_of(index)]));
      total_[row_half_of(index)] += scores[index];
    }
#pragma unroll
    for (int index = 0; index < Outputs; ++index) {
      output[index] *= shrink[row_half_of(index)];
    }
  }

  __device__ float top(int half) const {
    return top_[half];
  }

  // Each lane sums its own columns until the end. Needs the whole warp.
  __device__ float total(int half) const {
    const float pair = total_[half] + __shfl_xor_sync(kAllLanes, total_[half], 1);
    return pair + __shfl_xor_sync(kAllLanes, pair, 2);
  }

  // Finite, so that a row with every key masked gives weights of 0 and not NaN.
  static constexpr float kLowestTop = -1e30F;

 private:
  float scale_;
  float top_[2] = {kLowestTop, kLowestTop};
  float total_[2] = {};
};

}  // namespace tilesim::gpu
