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

// One of `values` numbers, which start at `least` and lie `step` apart.
__global__ void fill_evenly(void* data, Dtype dtype, std::int64_t count, int values, float least,
                            float step, unsigned seed) {
  for (std::int64_t index = grid_thread(); index < count; index += grid_threads()) {
    const int choice = static_cast<int>(random_bits(index, seed) >> 33) % values;
    write_element(data, dtype, index, least + step * static_cast<float>(choice));
  }
}

Buffer random_choices(Dtype dtype, std::int64_t count, int values, float least, float step,
                      unsigned seed) {
  Buffer buffer(bytes_of(dtype, count));
  launch(fill_evenly, kFillShape, buffer.data(), dtype, count, values, least, step, seed);
  return buffer;
}

}  // namespace

Buffer random_normal(Dtype dtype, std::int64_t count, unsigned seed) {
  Buffer buffer(bytes_of(dtype, count));
  launch(fill_normal, kFillShape, buffer.data(), dtype, count, seed);
  return buffer;
}

Buffer random_integers(Dtype dtype, std::int64_t count, int limit, unsigned seed) {
  return random_choices(dtype, count, 2 * limit + 1, static_cast<float>(-limit), 1, seed);
}

Buffer random_scales(Dtype dtype, std::int64_t count, unsigned seed) {
  return random_choices(dtype, count, 1 << 16, 0.5F, 0x1p-16F, seed);
}

Buffer random_bytes(std::int64_t count, unsigned seed) {
  return random_choices(Dtype::I8, count, 256, -128, 1, seed);
}

}  // namespace tilesim::gpu
