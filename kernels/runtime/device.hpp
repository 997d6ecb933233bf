#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "kernels/runtime/device_facts.hpp"

namespace tilesim::gpu {

// Opens the first visible GPU. Throws InputError when there is none that the kernels can use.
DeviceFacts open_device();

int device_attribute(cudaDeviceAttr attribute);
std::string pci_bus_id();

// Throws GpuError, saying that `action` failed.
void check(cudaError_t status, std::string_view action);

void synchronize();

}  // namespace tilesim::gpu
