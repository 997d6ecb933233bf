#pragma once

#include "sim/schedule/host_device.hpp"

namespace tilesim {

template <class Index>
TILESIM_HOST_DEVICE constexpr Index ceil_div(Index total, Index part) {
  return (total + part - 1) / part;
}

template <class Index>
TILESIM_HOST_DEVICE constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

// std::min is not callable in device code.
template <class Index>
TILESIM_HOST_DEVICE constexpr Index smaller(Index a, Index b) {
  return b < a ? b : a;
}

// The half-open range [begin, end).
template <class Index>
struct Span {
  Index begin = 0;
  Index end = 0;

  TILESIM_HOST_DEVICE constexpr Index size() const { return end - begin; }
};

// Splits `total` items in order over `parts` owners; the first owners take one extra.
template <class Index>
struct EvenShares {
  Index total = 0;
  Index parts = 1;

  TILESIM_HOST_DEVICE constexpr Span<Index> of(Index owner) const {
    const Index base = total / parts;
    const Index extra = total % parts;
    const Index begin = owner * base + smaller(owner, extra);
    return {begin, begin + base + (owner < extra ? 1 : 0)};
  }

  TILESIM_HOST_DEVICE constexpr Index owner_of(Index item) const {
    const Index base = total / parts;
    const Index extra = total % parts;
    const Index in_larger_shares = extra * (base + 1);
    return item < in_larger_shares ? item / (base + 1) : extra + (item - in_larger_shares) / base;
  }
};

}  // namespace tilesim
