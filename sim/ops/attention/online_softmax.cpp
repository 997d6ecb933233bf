#include "sim/ops/attention/online_softmax.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace tilesim {
namespace {

bool needs_position(const FlashMask& mask) {
  return mask.window || mask.causal;
}

bool needs_rows_above(const FlashMask& mask) {
  return needs_position(mask) && mask.rows_each > 1;
}

// The place of each row's query among the tile's keys.
std::string positions(const FlashMask& mask, Count rows) {
  if (needs_rows_above(mask)) {
    return fmt::format("position + (above + rows({})) // {}", rows, *mask.rows_each);
  }
  return mask.rows_each ? fmt::format("position + rows({})", rows) : "position";
}

}  // namespace

OnlineSoftmax::OnlineSoftmax(Launch& launch, Extent results)
    : accumulator_(launch.buffers.add({"accumulator", Space::Registers, Dtype::F32, results})),
      maximum_(launch.buffers.add({"maximum", Space::Registers, Dtype::F32, {results.rows, 1}})),
      sum_(launch.buffers.add({"sum", Space::Registers, Dtype::F32, {results.rows, 1}})) {}

Meaning OnlineSoftmax::with_state(Meaning meaning) const {
  meaning.buffers.insert(meaning.buffers.end(),
                         {{"o", accumulator_}, {"m", maximum_}, {"l", sum_}});
  return meaning;
}

// The maximum is finite, so that a row that has seen no key never takes inf from inf.
Meaning OnlineSoftmax::clear() const {
  return with_state({"o = 0; m = -1e30; l = 0"});
}

Meaning OnlineSoftmax::step(BufferId scores, BufferId probabilities, Count head_dim,
                            std::optional<double> soft_cap) const {
  const double root = std::sqrt(real(head_dim));
  // A masked score stays masked under the cap.
  const std::string scaled =
      soft_cap ? fmt::format("if(s == -inf, s, tanh(s * {:.9g}) * {:.9g})", 1 / (root * *soft_cap),
                             *soft_cap * std::numbers::log2e)
               : fmt::format("s * {:.9g}", std::numbers::log2e / root);
  return with_state(
      {fmt::format("x = {}; top = max(m, row_max(x)); shrink = exp2(m - top); "
                   "e = exp2(x - top); p = e; o = o * shrink; l = l * shrink + row_sum(e); m = top",
                   scaled),
       {{"s", scores}, {"p", probabilities}}});
}

Meaning OnlineSoftmax::merge(BufferId values, BufferId weights, Count rows) const {
  return with_state(
      {fmt::format("x = if(columns({}) < left, w.T, -inf); top = max(m, row_max(x)); "
                   "shrink = exp2(m - top); e = exp2(x - top); o = o * shrink + e @ v; "
                   "l = l * shrink + row_sum(e); m = top",
                   rows),
       {{"v", values}, {"w", weights}},
       {"left"}});
}

Meaning OnlineSoftmax::merge_one(BufferId values, BufferId weights) const {
  return with_state(
      {"top = max(m, w); shrink = exp2(m - top); e = exp2(w - top); o = o * shrink + v * e; "
       "l = l * shrink + e; m = top",
       {{"v", values}, {"w", weights}}});
}

// A partition may hold no key that a row sees. Its result then has no weight.
Meaning OnlineSoftmax::normalize(BufferId weights) const {
  Meaning meaning{"o = o * if(l == 0, 0, 1 / l)", {{"o", accumulator_}, {"l", sum_}}};
  if (weights) {
    meaning.formula += "; w = if(l == 0, m, m + log2(l))";
    meaning.buffers.insert(meaning.buffers.end(), {{"m", maximum_}, {"w", weights}});
  }
  return meaning;
}

Meaning masked(Meaning step, const FlashMask& mask, BufferId scores, Extent tile) {
  std::string formula = fmt::format("key = columns({}); ", tile.columns);
  std::vector<std::string> seen;
  if (needs_position(mask)) {
    formula += fmt::format("query = {}; ", positions(mask, tile.rows));
    step.parameters.emplace_back("position");
  }
  if (mask.window) {
    seen.push_back(fmt::format("key > query - {}", *mask.window));
  }
  if (mask.causal) {
    seen.emplace_back("key <= query");
  }
  if (mask.ragged) {
    seen.emplace_back("key < end");
    step.parameters.emplace_back("end");
  }
  if (needs_rows_above(mask)) {
    step.parameters.emplace_back("above");
  }
  formula += fmt::format("s = if({}, s, -inf)", fmt::join(seen, " and "));
  if (step.formula.empty()) {
    step.buffers = {{"s", scores}};
  }
  step.formula = step.formula.empty() ? formula : formula + "; " + step.formula;
  return step;
}

std::vector<Index> mask_arguments(const FlashMask& mask, const Index& position, const Index& end,
                                  const Index& rows_above) {
  std::vector<Index> arguments;
  if (needs_position(mask)) {
    arguments.push_back(mask.rows_each == 1 ? position + rows_above : position);
  }
  if (mask.ragged) {
    arguments.push_back(end);
  }
  if (needs_rows_above(mask)) {
    arguments.push_back(rows_above);
  }
  return arguments;
}

}  // namespace tilesim
