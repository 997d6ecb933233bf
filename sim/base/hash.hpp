#pragma once

#include <cstdint>

namespace tilesim {

// Fibonacci hashing: the top `bits` bits of the key times 2^64 over the golden ratio.
constexpr std::uint64_t hashed(std::uint64_t key, int bits) {
  return key * 0x9E3779B97F4A7C15 >> (64 - bits);
}

}  // namespace tilesim
