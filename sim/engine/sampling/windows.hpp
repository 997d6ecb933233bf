#pragma once

#include <array>
#include <vector>

#include "sim/engine/sampling/estimates.hpp"

namespace tilesim {

// The counters at an item. Lanes that go in step make them a staircase, so they are a mean over the
// wave that begins there.
struct Mark {
  Count item = 0;
  Counters counters{};
};

struct Rates {
  // The item at which they hold.
  double middle = 0;
  Counters per_item{};
};

// On the line through both.
Counters rates_at(double item, const Rates& early, const Rates& late);

// What some windows of simulated work say of the work to come.
struct Forecast {
  Rates rates;
  // Of each window.
  Count items = 0;
  // For each item: the most by which a window differed from what the earlier ones foretold.
  Budgeted noise{};
  // Two points of the way in which the rates change.
  std::array<Rates, 2> trend{};
};

// The marks, at equal steps, since the last gap.
class Windows {
 public:
  // `changes` says that the items grow or shrink steadily.
  Windows(Count step, bool changes) : step_(step), changes_(changes) {}

  Count step() const { return step_; }
  const std::vector<Mark>& marks() const { return marks_; }
  void add(Mark mark);
  // Adds the counters of the gap before it to every mark.
  void shift(const Counters& by);

  // Of the latest windows, for ever longer windows: at least `windows` of them, which together hold
  // at least `items`. Short ones forget a slow start sooner, and long ones are less noisy.
  std::vector<Forecast> forecasts(Count windows, double items) const;
  // Of all of it, as one window. The noise is only how far that is from what was read before the
  // gap.
  Forecast check(const Forecast& before) const;

 private:
  Budgeted surprise(const Rates& next, const Rates& last, const std::array<Rates, 2>& trend) const;

  Count step_;
  bool changes_;
  std::vector<Mark> marks_;
};

Budgeted each_larger(Budgeted a, const Budgeted& b);

}  // namespace tilesim
