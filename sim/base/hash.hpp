#pragma once

#include <cstdint>

namespace tilesim {

// Fibonacci hashing: the top `bits` bits of the key times 2^64 over the golden ratio.
constexpr std::uint64_t hashed(std::uint64_t key, int bits) {
  return key * 0x9E3779B97F4A7C15 >> (64 - bits);
}

// A number from 0 to 1 that looks random, and is the same for the same key.
constexpr double scattered(std::uint64_t key) {
  constexpr int kBits = 24;
  const std::uint64_t once = hashed(key + 1, 64);
  return static_cast<double>(hashed(once ^ once >> 29, kBits)) / (1 << kBits);
}

}  // namespace tilesim
