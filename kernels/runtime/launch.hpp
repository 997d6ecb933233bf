#pragma once

#include <array>
#include <type_traits>

namespace tilesim::gpu {

// Every grid is one-dimensional: the kernels work out their own tile from the block's index.
struct LaunchShape {
  int blocks = 1;
  int threads = 32;
  int smem_bytes = 0;
  int cluster = 1;
};

void launch_untyped(const void* kernel, const LaunchShape& shape, void** arguments);

// How many clusters (blocks, for a cluster of 1) the whole GPU holds at once.
int resident_clusters(const void* kernel, const LaunchShape& shape);

// Local memory, in 4-byte words a thread.
int spilled_words(const void* kernel);

template <class... Parameters>
const void* address_of(void (*kernel)(Parameters...)) {
  return reinterpret_cast<const void*>(kernel);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape,
            std::type_identity_t<Parameters>... arguments) {
  std::array<void*, sizeof...(Parameters)> pointers{static_cast<void*>(&arguments)...};
  launch_untyped(address_of(kernel), shape, pointers.data());
}

}  // namespace tilesim::gpu
