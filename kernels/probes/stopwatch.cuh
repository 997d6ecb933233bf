#pragma once

#include "kernels/probes/laps.hpp"
#include "kernels/ptx/special.cuh"

namespace tilesim::gpu {

// Times a whole block. Every thread must make one, and stop it.
class Stopwatch {
 public:
  __device__ Stopwatch() {
    __syncthreads();
    start_.ns = timer_ns();
    start_.cycles = clock64();
  }

  __device__ void stop(Lap* laps, unsigned residue = 0) const {
    const int any = __syncthreads_or(residue == 1);
    const ClockStamp end{clock64(), timer_ns()};
    if (threadIdx.x == 0) {
      laps[blockIdx.x] = {start_, end, sm_id(), static_cast<unsigned>(any)};
    }
  }

 private:
  ClockStamp start_;
};

// This SM's place in a rank table, or -1. A block with no place lingers, so that its SM stays taken
// until the whole grid has been handed out.
__device__ inline int rank_or_linger(const int* ranks) {
  const int rank = ranks[sm_id()];
  if (rank < 0) {
    __nanosleep(5000);
  }
  return rank;
}

}  // namespace tilesim::gpu
