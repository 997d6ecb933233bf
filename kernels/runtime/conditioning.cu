#include "kernels/runtime/conditioning.hpp"

#include <algorithm>

#include "kernels/ptx/special.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

constexpr std::int64_t kSmallestFillerBytes = std::int64_t{256} << 20;

__global__ void read_filler(uint4* filler, std::int64_t count) {
  unsigned seen = 0;
  for (std::int64_t index = grid_thread(); index < count; index += grid_threads()) {
    const uint4 value = __ldcg(filler + index);
    seen |= value.x | value.y | value.z | value.w;
  }
  // The filler is zeros, which the compiler cannot know, so it keeps the loads.
  if (seen != 0) {
    filler->x = seen;
  }
}

__global__ void sleep_for(int nanoseconds) {
  const std::int64_t end = timer_ns() + nanoseconds;
  while (timer_ns() < end) {
    __nanosleep(500);
  }
}

__global__ void write_clock_stamp(ClockStamp* stamps, int sm_count) {
  if (sm_id() < sm_count) {
    stamps[sm_id()] = {clock64(), timer_ns()};
  }
}

}  // namespace

CacheFlusher::CacheFlusher(const DeviceFacts& device)
    : filler_(std::max(kSmallestFillerBytes, 4 * device.l2_bytes)), blocks_(2 * device.sm_count) {}

void CacheFlusher::flush() const {
  launch(read_filler, {.blocks = blocks_, .threads = 1024}, filler_.data<uint4>(),
         filler_.bytes() / 16);
}

void hold_stream(int microseconds) {
  launch(sleep_for, {.threads = 1}, microseconds * 1000);
}

void stamp_clocks(ClockStamp* stamps, int sm_count) {
  launch(write_clock_stamp, {.blocks = sm_count, .threads = 1}, stamps, sm_count);
}

}  // namespace tilesim::gpu
