#include "kernels/runtime/device.hpp"

#include <array>
#include <fstream>
#include <string>

#include "kernels/runtime/error.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kOldestComputeCapability = 80;

// The runtime knows only which CUDA version the driver supports; the kernel module knows its own.
std::string driver_version() {
  std::ifstream module("/proc/driver/nvidia/version");
  for (std::string word; module >> word;) {
    if (word.find('.') != std::string::npos &&
        word.find_first_not_of("0123456789.") == std::string::npos) {
      return word;
    }
  }
  int version = 0;
  check(cudaDriverGetVersion(&version), "reading the driver's version");
  return "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

DeviceFacts open_device() {
  cudaDeviceProp properties{};
  cudaError_t status = cudaSetDevice(0);
  if (status == cudaSuccess) {
    status = cudaGetDeviceProperties(&properties, 0);
  }
  if (status != cudaSuccess) {
    throw InputError(
        std::string("no GPU found (") + cudaGetErrorString(status) +
        "). This needs an NVIDIA GPU and its driver; `tilesim predict` needs neither.");
  }
  DeviceFacts device{.name = properties.name,
                     .driver = driver_version(),
                     .compute_capability = properties.major * 10 + properties.minor,
                     .sm_count = properties.multiProcessorCount,
                     .smem_per_block = static_cast<int>(properties.sharedMemPerBlockOptin),
                     .smem_per_sm = static_cast<int>(properties.sharedMemPerMultiprocessor),
                     .l2_bytes = properties.l2CacheSize,
                     .memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem)};
  if (device.compute_capability < kOldestComputeCapability) {
    throw InputError(device.name + " is older than sm_80, which the kernels need. " +
                     "Choose another GPU with CUDA_VISIBLE_DEVICES.");
  }
  return device;
}

int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, 0), "reading a device attribute");
  return value;
}

std::string pci_bus_id() {
  std::array<char, 32> id{};
  check(cudaDeviceGetPCIBusId(id.data(), id.size(), 0), "reading the device's address");
  return id.data();
}

void check(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess) {
    throw GpuError(std::string(action) + " failed: " + cudaGetErrorString(status) + ".");
  }
}

void synchronize() {
  check(cudaDeviceSynchronize(), "a kernel");
}

}  // namespace tilesim::gpu
