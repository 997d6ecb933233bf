#include "kernels/runtime/kernel_trace.hpp"

#include <cupti.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "kernels/runtime/device.hpp"
#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 18;
constexpr CUpti_ActivityKind kKernels = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;

// CUPTI's callbacks carry no user pointer, and may come from its own thread.
std::mutex collected_mutex;
std::vector<KernelRecord> collected;

void check_cupti(CUptiResult status) {
  if (status != CUPTI_SUCCESS) {
    const char* text = "unknown error";
    cuptiGetResultString(status, &text);
    throw InputError(std::string("CUPTI cannot time kernels (") + text +
                     "). Under a profiler or a sanitizer, use `tilesim-gpu check`.");
  }
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *bytes = *buffer == nullptr ? 0 : kBufferBytes;
  *max_records = 0;
}

void CUPTIAPI collect_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                             std::size_t /*bytes*/, std::size_t used_bytes) {
  const std::scoped_lock lock(collected_mutex);
  CUpti_Activity* activity = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used_bytes, &activity) == CUPTI_SUCCESS) {
    if (activity->kind != kKernels) {
      continue;
    }
    // Later versions of the record only append fields.
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(activity);
    collected.push_back({.name = kernel.name,
                         .start_ns = kernel.start,
                         .end_ns = kernel.end,
                         .registers = kernel.registersPerThread,
                         .smem_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory,
                         .blocks = std::int64_t{kernel.gridX} * kernel.gridY * kernel.gridZ});
  }
  std::free(buffer);
}

std::vector<KernelRecord> take_collected() {
  check_cupti(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::scoped_lock lock(collected_mutex);
  return std::exchange(collected, {});
}

// Tracing adds a little work to every block, so it is on only while it is needed.
class Tracing {
 public:
  Tracing() {
    static const CUptiResult registered =
        cuptiActivityRegisterCallbacks(lend_buffer, collect_buffer);
    check_cupti(registered);
    check_cupti(cuptiActivityEnable(kKernels));
  }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing() { cuptiActivityDisable(kKernels); }
};

}  // namespace

std::vector<KernelRecord> trace_kernels(const std::function<void()>& work) {
  const Tracing tracing;
  take_collected();
  work();
  synchronize();
  std::vector<KernelRecord> records = take_collected();
  std::ranges::sort(records, {}, &KernelRecord::start_ns);
  return records;
}

}  // namespace tilesim::gpu
