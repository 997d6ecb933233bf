#pragma once

#include <cstdint>

#include "kernels/probes/bench.hpp"
#include "kernels/probes/laps.hpp"

namespace tilesim::gpu {

enum class Move { Load, AsyncCopy, Store, Copy };

// Each of some SMs goes through its own slice of the arena with 16 B accesses that bypass L1.
struct Traffic {
  static constexpr std::int64_t kSliceMultiple = 16 * kKiB;

  Move move = Move::Load;
  SmList sms;
  std::int64_t slice_bytes = 0;
  int passes = 1;

  double bytes_per_sm() const { return static_cast<double>(slice_bytes) * passes; }
};

Laps run_traffic_once(const Bench& bench, const Traffic& traffic);
Laps run_traffic_warm(const Bench& bench, const Traffic& traffic);

// Leaves each of the arena's first lines in the half of L2 that is its home, and not in the other.
void place_in_home_l2(const Bench& bench, std::int64_t bytes);

}  // namespace tilesim::gpu
