#pragma once

// The headers of this folder are compiled by both the simulator and the CUDA kernels.
#ifdef __CUDACC__
#define TILESIM_HOST_DEVICE __host__ __device__
#else
#define TILESIM_HOST_DEVICE
#endif
