#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cases/row.hpp"
#include "kernels/runtime/device_facts.hpp"
#include "kernels/runtime/dtype.hpp"

// Rules that several kernels share. Each throws Refusal.
namespace tilesim::gpu {

// With these, the kernels' 32-bit indices cannot overflow.
inline constexpr int kLargestDimension = 1 << 24;
inline constexpr int kLargestCount = 1 << 16;

// Reads a type that must be one of `allowed`. If the row has none, it is the first.
Dtype read_dtype(const Row& row, std::string_view key, const std::vector<Dtype>& allowed);
std::string name_of(Dtype dtype);

void require_hopper(const DeviceFacts& device, const std::string& what, const std::string& instead);

// Sizes are doubles, because those of a case that is refused can pass 2^63.
void require_memory(const DeviceFacts& device, double bytes);
void require_grid(double blocks);

// TMA and 16 B copies need every row to start on 16 B.
void require_aligned_rows(const Row& row, std::string_view key, int elements, Dtype dtype);

struct StageRange {
  int least = 2;
  int preferred = 4;
};

// Reads `stages`. If the row has none, it gets the preferred number, or as many as fit.
int resolve_stages(Row& row, const DeviceFacts& device, StageRange range,
                   const std::function<int(int stages)>& smem_bytes);

}  // namespace tilesim::gpu
