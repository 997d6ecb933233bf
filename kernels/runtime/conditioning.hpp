#pragma once

#include <cstdint>

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/device_facts.hpp"

namespace tilesim::gpu {

// Leaves L2 clean, and without the data or the code that it held, by reading a larger buffer.
class CacheFlusher {
 public:
  explicit CacheFlusher(const DeviceFacts& device);
  void flush() const;

 private:
  Buffer filler_;
  int blocks_;
};

// Holds the stream while one thread sleeps, so that the host can queue what follows without gaps.
void hold_stream(int microseconds);

// An SM's cycle counter beside the GPU's nanosecond timer.
struct ClockStamp {
  std::int64_t cycles = 0;
  std::int64_t ns = 0;
};

// Each SM that gets a block writes stamps[its id], if its id is below `sm_count`.
void stamp_clocks(ClockStamp* stamps, int sm_count);

// Part of that kernel's name in a trace.
inline constexpr const char* kStampKernelName = "write_clock_stamp";

}  // namespace tilesim::gpu
