#pragma once

#include <deque>

#include "sim/engine/sampling/estimates.hpp"

namespace tilesim {

// The counters at an item. Lanes that go in step make them a staircase, so they are a mean over the
// wave that begins there.
struct Mark {
  Count item = 0;
  Counters counters{};
};

// The latest stretches of some work that were simulated, and what they say of the rest.
class Windows {
 public:
  struct Rates {
    // The item at which they hold.
    double middle = 0;
    Counters per_item{};
  };

  // `changes` says that the items grow or shrink steadily.
  explicit Windows(bool changes = false) : changes_(changes) {}

  void add(const Mark& from, const Mark& to);

  // Over the latest windows that follow each other without a gap.
  Rates recent() const;
  // How far a window of so many items may be off, for each item, in the budgeted figures. It is the
  // most by which the latest windows differed from what the earlier ones foretold.
  Budgeted noise(Count items) const;
  const Budgeted& last_surprise() const { return windows_.back().surprise; }

 private:
  struct Window {
    Span<Count> items;
    Rates rates;
    Budgeted surprise;
    bool follows_gap;
  };

  Budgeted surprise_of(const Rates& next) const;

  bool changes_;
  std::deque<Window> windows_;
};

// On the line through both.
Counters rates_at(double item, const Windows::Rates& early, const Windows::Rates& late);

}  // namespace tilesim
