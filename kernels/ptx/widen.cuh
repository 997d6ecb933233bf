#pragma once

#include "kernels/ptx/half.cuh"

// Narrow elements become pairs of 16-bit ones.
namespace tilesim::gpu {

constexpr std::uint32_t twice(std::uint32_t half) {
  return half * 0x10001;
}

template <class Half>
constexpr std::uint32_t power_of_two(int exponent) {
  return twice((Half::kBias + exponent) << Half::kMantissaBits);
}

template <class Half>
__device__ std::uint32_t fma_pairs(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t result;
  asm("fma.rn.%4x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "C"(Half::kName));
  return result;
}

inline constexpr std::uint32_t kSigns = 0x80008000;

template <class Half>
__device__ std::uint32_t multiply_pairs(std::uint32_t a, std::uint32_t b) {
  return fma_pairs<Half>(a, b, kSigns);
}

// (bits & mask) | rest. The compiler would take two instructions where both are constants.
__device__ inline std::uint32_t merge_bits(std::uint32_t bits, std::uint32_t mask,
                                           std::uint32_t rest) {
  std::uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(result) : "r"(bits), "r"(mask), "r"(rest));
  return result;
}

// Four of E4M3 as two pairs of f16.
__device__ inline uint2 widen_fp8(std::uint32_t word) {
#if __CUDA_ARCH__ >= 890
  uint2 pairs;
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2;\n"
      "cvt.rn.f16x2.e4m3x2 %0, low; cvt.rn.f16x2.e4m3x2 %1, high; }"
      : "=r"(pairs.x), "=r"(pairs.y)
      : "r"(word));
  return pairs;
#else
  // With its exponent one place lower, a byte is an f16 that is 2^8 times too small.
  const auto widen = [](std::uint32_t bytes) {
    return multiply_pairs<F16>(merge_bits(bytes >> 1, twice(0x3F80), bytes & kSigns),
                               power_of_two<F16>(8));
  };
  return {widen(__byte_perm(word, 0, 0x1404)), widen(__byte_perm(word, 0, 0x3424))};
#endif
}

// Turns one group's 4-bit weights into (weight - zero) * scale. As the last bits of a mantissa
// whose unit is 1, they count from a power of two, which is subtracted along with the zero point.
template <class Half>
class WeightGroup {
 public:
  WeightGroup() = default;
  __device__ WeightGroup(std::uint16_t scale, std::uint32_t zero)
      : scale_(twice(scale)), offset_(twice(zero) + (kOrigin | kSigns)) {}

  // Nibbles `index` and `index` + 4 of a word.
  __device__ std::uint32_t pair(std::uint32_t word, int index) const {
    const std::uint32_t raised = merge_bits(word >> 4 * index, twice(0xF), kOrigin);
    return multiply_pairs<Half>(fma_pairs<Half>(raised, power_of_two<Half>(0), offset_), scale_);
  }

 private:
  static constexpr std::uint32_t kOrigin = power_of_two<Half>(Half::kMantissaBits);

  std::uint32_t scale_;
  std::uint32_t offset_;
};

}  // namespace tilesim::gpu
