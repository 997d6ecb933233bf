#pragma once

#include "sim/base/dtype.hpp"

namespace tilesim {

// The nearest value of the type, ties to even. fp8 is E4M3; it and the integers saturate.
float rounded(float value, Dtype dtype);

// The largest relative error of that rounding; 0 for integers.
double unit_roundoff(Dtype dtype);

}  // namespace tilesim
