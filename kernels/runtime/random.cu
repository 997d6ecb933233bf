#include "kernels/runtime/random.hpp"

#include "kernels/ptx/special.cuh"
#include "kernels/runtime/elements.cuh"
#include "kernels/runtime/launch.hpp"

namespace tilesim::gpu {
namespace {

constexpr LaunchShape kFillShape{.blocks = 2048, .threads = 256};

// SplitMix64 of the element's index, so the values do not depend on the grid.
__device__ std::uint64_t random_bits(std::int64_t index, unsigned seed) {
  std::uint64_t bits = (index + (std::uint64_t{seed} << 40)) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31);
}

// The Box-Muller transform.
__global__ void fill_normal(void* data, Dtype dtype, std::int64_t count, unsigned seed) {
  for (std::int64_t index = grid_thread(); index < count; index += grid_threads()) {
    const std::uint64_t bits = random_bits(index, seed);
    const float uniform = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
    const float turns = static_cast<float>(bits & 0xFFFFFF) * 0x1p-24F;
    write_element(data, dtype, index, sqrtf(-2 * logf(uniform)) * cospif(2 * turns));
  }
}

__global__ void fill_integers(void* data, Dtype dtype, std::int64_t count, int limit,
                              unsigned seed) {
  for (std::int64_t index = grid_thread(); index < count; index += grid_threads()) {
    const int value = static_cast<int>(random_bits(index, seed) >> 33) % (2 * limit + 1) - limit;
    write_element(data, dtype, index, static_cast<float>(value));
  }
}

}  // namespace

Buffer random_normal(Dtype dtype, std::int64_t count, unsigned seed) {
  Buffer buffer(count * bytes_of(dtype));
  launch(fill_normal, kFillShape, buffer.data(), dtype, count, seed);
  return buffer;
}

Buffer random_integers(Dtype dtype, std::int64_t count, int limit, unsigned seed) {
  Buffer buffer(count * bytes_of(dtype));
  launch(fill_integers, kFillShape, buffer.data(), dtype, count, limit, seed);
  return buffer;
}

}  // namespace tilesim::gpu
