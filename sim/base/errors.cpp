#include "sim/base/errors.hpp"

#include <fmt/core.h>

namespace tilesim {
namespace {

[[noreturn]] void refuse_overflow(std::string_view what) {
  throw Refusal("", fmt::format("{} is over the limit of 2^63. Use a smaller problem.", what));
}

}  // namespace

void require(bool invariant, const char* description) {
  if (!invariant) {
    throw std::logic_error(fmt::format("broken invariant: {}", description));
  }
}

Count checked_product(std::initializer_list<Count> factors, std::string_view what) {
  Count product = 1;
  for (const Count factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) {
      refuse_overflow(what);
    }
  }
  return product;
}

Count checked_sum(Count a, Count b, std::string_view what) {
  Count sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    refuse_overflow(what);
  }
  return sum;
}

}  // namespace tilesim
