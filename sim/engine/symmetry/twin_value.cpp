#include "sim/engine/symmetry/twin_value.hpp"

namespace tilesim {
namespace {

// For an operator that only rises or only falls with each operand.
ValueRange over_corners(Index::Operator op, ValueRange a, ValueRange b) {
  ValueRange all{ValueRange().high, ValueRange().low};
  for (const Count left : {a.low, a.high}) {
    for (const Count right : {b.low, b.high}) {
      const std::optional<Count> value = apply(op, left, right);
      if (!value) {
        return {};
      }
      all = all.joined({*value, *value});
    }
  }
  return all;
}

ValueRange range_after(Index::Operator op, ValueRange a, ValueRange b) {
  using enum Index::Operator;
  switch (op) {
    case Add:
      return a + b;
    case Divide:
    case DivideUp:
      return b.low > 0 ? over_corners(op, a, b) : ValueRange{};
    case Remainder:
      return b.low > 0 ? ValueRange{0, b.high - 1} : ValueRange{};
    case Equal:
    case Unequal:
    case And:
    case Or:
      return {0, 1};
    default:
      return over_corners(op, a, b);
  }
}

std::optional<Count> shift_after(Index::Operator op, const TwinValue& a, const TwinValue& b) {
  using enum Index::Operator;
  if (!a.shift || !b.shift) {
    return std::nullopt;
  }
  if (op == Add || op == Subtract) {
    return apply(op, *a.shift, *b.shift);
  }
  if (a.shift == 0 && b.shift == 0) {
    return 0;
  }
  const auto is_constant = [](const TwinValue& one) { return one.is_known() && one.shift == 0; };
  if (op == Multiply && (is_constant(a) || is_constant(b))) {
    return is_constant(a) ? apply(op, a.range.low, *b.shift) : apply(op, *a.shift, b.range.low);
  }
  if ((op == Divide || op == DivideUp || op == Remainder) && is_constant(b) &&
      apply(Remainder, *a.shift, b.range.low) == 0) {
    return apply(op, *a.shift, b.range.low);
  }
  if (op >= Min && a.shift == b.shift) {
    return op == Min || op == Max ? a.shift : 0;
  }
  return std::nullopt;
}

}  // namespace

std::optional<bool> truth_in(ValueRange range) {
  if (range.low > 0 || range.high < 0) {
    return true;
  }
  return range.is_point() ? std::optional(false) : std::nullopt;
}

TwinValue apply(Index::Operator op, const TwinValue& a, const TwinValue& b) {
  if (Count shift = 0; op == Index::Operator::Add && a.shift && b.shift &&
                       !__builtin_add_overflow(*a.shift, *b.shift, &shift)) {
    return {a.range + b.range, shift};
  }
  if (a.is_known() && b.is_known()) {
    const std::optional<Count> first = apply(op, a.range.low, b.range.low);
    const bool are_same = a.shift == 0 && b.shift == 0;
    return TwinValue::of(first, are_same ? first : apply(op, a.second().low, b.second().low));
  }
  const TwinValue result{range_after(op, a.range, b.range), shift_after(op, a, b)};
  if (!result.shift && result.range.is_point()) {
    if (const ValueRange second = range_after(op, a.second(), b.second()); second.is_point()) {
      return TwinValue::of(result.range.low, second.low);
    }
  }
  return result;
}

}  // namespace tilesim
