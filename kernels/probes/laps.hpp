#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/conditioning.hpp"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {

// The timed part of one block's life.
struct Lap {
  ClockStamp start;
  ClockStamp end;
  int sm = 0;
  // Where a probe leaves what it computed, so that the compiler keeps the work.
  unsigned residue = 0;
};

// The laps of one launch's blocks, without those of blocks that took no part.
class Laps {
 public:
  explicit Laps(const Buffer& buffer);

  const std::vector<Lap>& all() const { return laps_; }
  double count() const { return static_cast<double>(laps_.size()); }
  double mean_cycles() const;
  double mean_ns() const;
  // From the first start to the last end.
  double span_ns() const;
  double clock_mhz() const { return 1000 * mean_cycles() / mean_ns(); }

 private:
  std::vector<Lap> laps_;
};

// Launches a kernel whose first parameter takes a lap for each block.
template <class... Parameters>
Laps time_once(void (*kernel)(Lap*, Parameters...), const LaunchShape& shape,
               std::type_identity_t<Parameters>... arguments) {
  const Buffer laps(shape.blocks * std::int64_t{sizeof(Lap)});
  launch(kernel, shape, laps.data<Lap>(), arguments...);
  return Laps(laps);
}

// The median of three launches, after one that brings the code and the data into the caches.
template <class... Parameters>
Laps time_warm(void (*kernel)(Lap*, Parameters...), const LaunchShape& shape,
               std::type_identity_t<Parameters>... arguments) {
  time_once(kernel, shape, arguments...);
  std::array laps{time_once(kernel, shape, arguments...), time_once(kernel, shape, arguments...),
                  time_once(kernel, shape, arguments...)};
  std::ranges::sort(laps, {}, &Laps::mean_ns);
  return laps[1];
}

}  // namespace tilesim::gpu
