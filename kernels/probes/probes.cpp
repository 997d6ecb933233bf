#include "kernels/probes/probes.hpp"

#include <array>

#include "kernels/runtime/device.hpp"

namespace tilesim::gpu {
namespace {

struct Attribute {
  const char* probe;
  cudaDeviceAttr attribute;
  Unit unit;
  double scale = 1;
};

constexpr std::array kAttributes{
    Attribute{"sm_count", cudaDevAttrMultiProcessorCount, Unit::Count},
    Attribute{"smem_per_sm", cudaDevAttrMaxSharedMemoryPerMultiprocessor, Unit::Bytes},
    Attribute{"smem_per_block", cudaDevAttrMaxSharedMemoryPerBlockOptin, Unit::Bytes},
    Attribute{"smem_reserved_per_block", cudaDevAttrReservedSharedMemoryPerBlock, Unit::Bytes},
    Attribute{"registers_per_sm", cudaDevAttrMaxRegistersPerMultiprocessor, Unit::Count},
    Attribute{"threads_per_sm", cudaDevAttrMaxThreadsPerMultiProcessor, Unit::Count},
    Attribute{"threads_per_block", cudaDevAttrMaxThreadsPerBlock, Unit::Count},
    Attribute{"blocks_per_sm", cudaDevAttrMaxBlocksPerMultiprocessor, Unit::Count},
    Attribute{"l2_size", cudaDevAttrL2CacheSize, Unit::Bytes},
    Attribute{"clock_nominal", cudaDevAttrClockRate, Unit::Mhz, 1e-3},
};

void report_device_facts(Bench& bench) {
  const std::string method = "Read from the device.";
  bench.report("compute_capability", bench.device.compute_capability, Unit::Count, method);
  for (const Attribute& fact : kAttributes) {
    bench.report(fact.probe, fact.scale * device_attribute(fact.attribute), fact.unit, method);
  }
  bench.report("memory_size", static_cast<double>(bench.device.memory_bytes), Unit::Bytes, method);
  const double transfers_per_ns = 2e-6 * device_attribute(cudaDevAttrMemoryClockRate);
  bench.report("dram_nominal_bandwidth",
               transfers_per_ns * device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
               Unit::GbPerSecond, "Twice the memory clock times the bus width.");
}

}  // namespace

void run_probes(const DeviceFacts& device, OutputTable& output) {
  Bench bench(device, output);
  report_device_facts(bench);
  if (device.is_hopper()) {
    probe_clusters(bench);
  }
  probe_launches(bench);
  probe_latencies(bench);
  probe_bandwidths(bench);
  probe_sm_units(bench);
  probe_atomics(bench);
  if (device.is_hopper()) {
    probe_tma_loads(bench);
    probe_tma_stores(bench);
  }
  // Last, because they heat the GPU.
  probe_power(bench);
  if (device.is_hopper()) {
    probe_wgmma_power(bench);
    probe_wgmma(bench);
  }
}

}  // namespace tilesim::gpu
