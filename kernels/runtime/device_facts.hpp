#pragma once

#include <cstdint>
#include <string>

namespace tilesim::gpu {

struct DeviceFacts {
  std::string name;
  std::string driver;
  // Major times ten plus minor: 90 for Hopper.
  int compute_capability = 0;
  int sm_count = 0;
  int smem_per_block = 0;
  int smem_per_sm = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;

  // WGMMA exists on compute capability 9.0 alone.
  bool is_hopper() const { return compute_capability == 90; }
};

}  // namespace tilesim::gpu
