#include "sim/engine/sampling/windows.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr Count kUsualWindows = 4;
constexpr Count kMostWindows = 8;
constexpr std::size_t kMostSteps = 64;

Rates rates_between(const Mark& from, const Mark& to) {
  return {real(from.item + to.item) / 2, (to.counters - from.counters) / real(to.item - from.item)};
}

double work_in(const Rates& rates) {
  return rates.per_item[Counter::Mmas] + rates.per_item[Counter::Moves];
}

}  // namespace

Budgeted each_larger(Budgeted a, const Budgeted& b) {
  std::ranges::transform(a, b, std::begin(a), std::ranges::max);
  return a;
}

Counters rates_at(double item, const Rates& early, const Rates& late) {
  const double part = (item - early.middle) / (late.middle - early.middle);
  return early.per_item + (late.per_item - early.per_item) * part;
}

void Windows::add(Mark mark) {
  marks_.push_back(std::move(mark));
  if (marks_.size() > kMostSteps) {
    for (std::size_t kept = 1; 2 * kept < marks_.size(); ++kept) {
      marks_[kept] = marks_[2 * kept];
    }
    marks_.resize(kMostSteps / 2 + 1);
    step_ *= 2;
  }
}

void Windows::shift(const Counters& by) {
  for (Mark& mark : marks_) {
    mark.counters += by;
  }
}

// Items that change are foretold in proportion to their work, or by their trend.
Budgeted Windows::surprise(const Rates& next, const Rates& last,
                           const std::array<Rates, 2>& trend) const {
  const auto miss = [&](const Counters& foretold) -> Budgeted {
    return std::abs(budgeted(next.per_item - foretold));
  };
  if (!changes_ || work_in(last) == 0) {
    return miss(last.per_item);
  }
  Budgeted by_work = miss(last.per_item * (work_in(next) / work_in(last)));
  if (trend[0].middle == trend[1].middle) {
    return by_work;
  }
  return -each_larger(-by_work, -miss(rates_at(next.middle, trend[0], trend[1])));
}

std::vector<Forecast> Windows::forecasts(Count windows, double items) const {
  std::vector<Forecast> found;
  const Count steps = std::ssize(marks_) - 1;
  const auto fewest = static_cast<Count>(std::ceil(items / real(kUsualWindows * step_)));
  for (Count length = std::max<Count>(fewest, 1); length * windows <= steps; length *= 2) {
    // A noisy run is calm now and then, so a third of its windows must be.
    const Count count =
        std::min(std::clamp(steps / length / 3, kUsualWindows, kMostWindows), steps / length);
    const auto first = marks_.end() - 1 - count * length;
    const Rates opening = rates_between(first[0], first[length]);
    Forecast forecast{rates_between(*first, marks_.back()),
                      length * step_,
                      budgeted(Counters(Counter::Kinds)),
                      {opening, opening}};
    for (auto from = first + length; from + 1 != marks_.end(); from += length) {
      const Rates next = rates_between(from[0], from[length]);
      forecast.noise =
          each_larger(forecast.noise, surprise(next, forecast.trend[1], forecast.trend));
      if (!changes_) {
        forecast.noise = each_larger(forecast.noise, surprise(next, opening, forecast.trend));
      }
      forecast.trend[1] = next;
    }
    if (real(count * forecast.items) >= items) {
      found.push_back(std::move(forecast));
    }
  }
  return found;
}

Forecast Windows::check(const Forecast& before) const {
  const Rates rates = rates_between(marks_.front(), marks_.back());
  return {rates,
          marks_.back().item - marks_.front().item,
          surprise(rates, before.rates, before.trend),
          {before.rates, rates}};
}

}  // namespace tilesim
