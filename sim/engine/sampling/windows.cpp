#include "sim/engine/sampling/windows.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr std::size_t kWindowsKept = 4;

template <class Choose>
Budgeted each_of(Budgeted a, const Budgeted& b, Choose choose) {
  std::transform(std::begin(a), std::end(a), std::begin(b), std::begin(a), choose);
  return a;
}

double work_in(const Windows::Rates& rates) {
  return rates.per_item[Counter::Mmas] + rates.per_item[Counter::Moves];
}

}  // namespace

Counters rates_at(double item, const Windows::Rates& early, const Windows::Rates& late) {
  const double part = (item - early.middle) / (late.middle - early.middle);
  return early.per_item + (late.per_item - early.per_item) * part;
}

void Windows::add(const Mark& from, const Mark& to) {
  const Span<Count> items{from.item, to.item};
  const Rates rates{real(items.begin + items.end) / 2,
                    (to.counters - from.counters) / real(items.size())};
  Window window{items, rates,
                windows_.empty() ? budgeted(Counters(Counter::Kinds)) : surprise_of(rates),
                !windows_.empty() && windows_.back().items.end != items.begin};
  if (windows_.size() == kWindowsKept) {
    windows_.pop_front();
  }
  windows_.push_back(std::move(window));
}

// Items that change are foretold in proportion to their work, or by the line through two windows.
Budgeted Windows::surprise_of(const Rates& next) const {
  const auto miss = [&](const Counters& foretold) -> Budgeted {
    return std::abs(budgeted(next.per_item - foretold));
  };
  const Rates& last = windows_.back().rates;
  if (!changes_ || work_in(last) == 0) {
    return miss(last.per_item);
  }
  const Budgeted by_work = miss(last.per_item * (work_in(next) / work_in(last)));
  return windows_.size() == 1
             ? by_work
             : each_of(by_work, miss(rates_at(next.middle, windows_.front().rates, last)),
                       std::ranges::min);
}

Windows::Rates Windows::recent() const {
  Span<Count> items{windows_.back().items.end, windows_.back().items.end};
  Counters sum(Counter::Kinds);
  for (auto window = windows_.rbegin();
       window != windows_.rend() && window->items.end == items.begin; ++window) {
    sum += window->rates.per_item * real(window->items.size());
    items.begin = window->items.begin;
  }
  return {real(items.begin + items.end) / 2, sum / real(items.size())};
}

Budgeted Windows::noise(Count items) const {
  Budgeted most = last_surprise() * 0.0;
  for (auto window = windows_.begin(); window != windows_.end(); ++window) {
    // What changed in a gap says no more, once the windows after it have been compared.
    if (window + 1 == windows_.end() || !window->follows_gap) {
      const double shrinks = std::sqrt(real(window->items.size()) / real(items));
      most = each_of(most, window->surprise * shrinks, std::ranges::max);
    }
  }
  return most;
}

}  // namespace tilesim
