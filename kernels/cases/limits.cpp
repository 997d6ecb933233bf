#include "kernels/cases/limits.hpp"

#include <algorithm>

#include "kernels/cases/output_table.hpp"
#include "kernels/cases/tilings.hpp"

namespace tilesim::gpu {

std::string name_of(Dtype dtype) {
  constexpr std::array kNames{"f16", "bf16", "f32", "i32", "tf32", "fp8", "i8", "i4"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

Dtype read_dtype(const Row& row, std::string_view key, const std::vector<Dtype>& allowed) {
  std::vector<std::string> names;
  for (const Dtype dtype : allowed) {
    if (row.text(key).empty() || row.text(key) == name_of(dtype)) {
      return dtype;
    }
    names.push_back(name_of(dtype));
  }
  row.refuse(key, "Use " + Row::either(names) + ".");
}

void require_hopper(const DeviceFacts& device, const std::string& what,
                    const std::string& instead) {
  if (!device.is_hopper()) {
    throw Refusal(what + " needs a Hopper GPU (sm_90), and " + device.name + " is sm_" +
                  std::to_string(device.compute_capability) + ". " + instead);
  }
}

void require_memory(const DeviceFacts& device, double bytes) {
  if (bytes > static_cast<double>(device.memory_bytes)) {
    throw Refusal("the tensors need " + format_number(bytes) + " B; " + device.name + " has " +
                  std::to_string(device.memory_bytes) + ". Use a smaller shape.");
  }
}

void require_grid(double blocks) {
  constexpr int kMostBlocks = 1 << 30;
  if (blocks > kMostBlocks) {
    throw Refusal("the grid would have " + format_number(blocks) + " blocks; the limit is " +
                  std::to_string(kMostBlocks) + ". Use larger tiles.");
  }
}

void require_aligned_rows(const Row& row, std::string_view key, int elements, Dtype dtype) {
  const int multiple = 128 / bits_of(dtype);
  if (elements % multiple != 0) {
    row.refuse(
        key, "Rows must be whole 16 B chunks: use a multiple of " + std::to_string(multiple) + ".");
  }
}

int resolve_stages(Row& row, const DeviceFacts& device, StageRange range,
                   const std::function<int(int stages)>& smem_bytes) {
  int fitting = kMostStages;
  while (fitting >= range.least && smem_bytes(fitting) > device.smem_per_block) {
    --fitting;
  }
  const int stages = row.optional_integer("stages", range.least, kMostStages)
                         .value_or(std::clamp(fitting, range.least, range.preferred));
  if (stages > fitting) {
    throw Refusal(std::to_string(stages) + " stages of this tile need " +
                  std::to_string(smem_bytes(stages)) + " B of shared memory; " + device.name +
                  " has " + std::to_string(device.smem_per_block) + ". " +
                  (fitting < range.least ? "Use a smaller tile."
                                         : "At most " + std::to_string(fitting) + " fit."));
  }
  row.set("stages", stages);
  return stages;
}

}  // namespace tilesim::gpu
