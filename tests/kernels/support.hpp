#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "kernels/runtime/device_facts.hpp"

namespace tilesim::gpu {

inline DeviceFacts h100() {
  return {.name = "H100",
          .driver = "580.1",
          .compute_capability = 90,
          .sm_count = 132,
          .smem_per_block = 232448,
          .smem_per_sm = 233472,
          .l2_bytes = 50 << 20,
          .memory_bytes = std::int64_t{80} << 30};
}

inline DeviceFacts a100() {
  DeviceFacts device = h100();
  device.name = "A100";
  device.compute_capability = 80;
  device.sm_count = 108;
  device.smem_per_block = 166912;
  return device;
}

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) == std::string::npos) {
    return testing::AssertionFailure() << "'" << part << "' is not in '" << text << "'";
  }
  return testing::AssertionSuccess();
}

// The message of the Error that `action` throws, or "no error".
template <class Error, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

// A free path, which is removed at the end.
class ScratchFile {
 public:
  ScratchFile() : path_(testing::TempDir() + "tilesim_gpu_" + std::to_string(getpid()) + ".csv") {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tilesim::gpu
