#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tilesim::gpu {

struct KernelRecord {
  std::string name;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  int registers = 0;
  int smem_bytes = 0;
  std::int64_t blocks = 0;

  double duration_ns() const { return static_cast<double>(end_ns - start_ns); }
};

// The kernels that `work` launches, as CUPTI times them, in the order that they started.
std::vector<KernelRecord> trace_kernels(const std::function<void()>& work);

}  // namespace tilesim::gpu
