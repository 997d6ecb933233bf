#pragma once

#include <cstdint>

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/dtype.hpp"

namespace tilesim::gpu {

// Values of mean 0 and variance 1. Zeros would hide wrong indexing, and draw less power.
Buffer random_normal(Dtype dtype, std::int64_t count, unsigned seed);

// Whole numbers from -limit to limit, whose sums are exact in any order.
Buffer random_integers(Dtype dtype, std::int64_t count, int limit, unsigned seed);

// Values from 0.5 to 1.5.
Buffer random_scales(Dtype dtype, std::int64_t count, unsigned seed);

// Every pattern of bits is as likely as any other.
Buffer random_bytes(std::int64_t count, unsigned seed);

}  // namespace tilesim::gpu
