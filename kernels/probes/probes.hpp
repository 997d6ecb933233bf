#pragma once

#include "kernels/probes/bench.hpp"

namespace tilesim::gpu {

// Runs every probe that the GPU supports.
void run_probes(const DeviceFacts& device, OutputTable& output);

// For sm_80 and later.
void probe_launches(Bench& bench);
void probe_latencies(Bench& bench);
void probe_bandwidths(Bench& bench);
void probe_sm_units(Bench& bench);
void probe_atomics(Bench& bench);
void probe_power(Bench& bench);

// For Hopper.
void probe_clusters(Bench& bench);
void probe_tma_loads(Bench& bench);
void probe_tma_stores(Bench& bench);
void probe_wgmma(Bench& bench);
void probe_wgmma_power(Bench& bench);

}  // namespace tilesim::gpu
