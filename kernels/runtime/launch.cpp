#include "kernels/runtime/launch.hpp"

#include "kernels/runtime/device.hpp"

namespace tilesim::gpu {
namespace {

constexpr int kLargestPortableCluster = 8;

// `cluster` must outlive the configuration, which points to it.
cudaLaunchConfig_t configure(const void* kernel, const LaunchShape& shape,
                             cudaLaunchAttribute& cluster) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.smem_bytes),
        "reserving shared memory");
  if (shape.cluster > kLargestPortableCluster) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
          "allowing a large cluster");
  }
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(static_cast<unsigned>(shape.threads));
  config.dynamicSmemBytes = static_cast<std::size_t>(shape.smem_bytes);
  config.attrs = &cluster;
  config.numAttrs = shape.cluster > 1 ? 1 : 0;
  return config;
}

}  // namespace

void launch_untyped(const void* kernel, const LaunchShape& shape, void** arguments) {
  cudaLaunchAttribute cluster{};
  const cudaLaunchConfig_t config = configure(kernel, shape, cluster);
  check(cudaLaunchKernelExC(&config, kernel, arguments), "a launch");
}

int resident_clusters(const void* kernel, const LaunchShape& shape) {
  cudaLaunchAttribute cluster{};
  cudaLaunchConfig_t config = configure(kernel, shape, cluster);
  int count = 0;
  if (shape.cluster > 1) {
    config.gridDim = dim3(static_cast<unsigned>(shape.cluster));
    check(cudaOccupancyMaxActiveClusters(&count, kernel, &config), "counting resident clusters");
    return count;
  }
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, shape.threads,
                                                      config.dynamicSmemBytes),
        "counting resident blocks");
  return count * device_attribute(cudaDevAttrMultiProcessorCount);
}

int spilled_words(const void* kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "reading a kernel's attributes");
  return static_cast<int>(attributes.localSizeBytes / 4);
}

}  // namespace tilesim::gpu
