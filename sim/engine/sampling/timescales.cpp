#include "sim/engine/sampling/timescales.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr double kFewestWaves = 2;
// A shorter window would be noisy, and cost more to look at than to simulate.
constexpr double kFewestActivations = 8192;
// What it may cost to see a whole beat, unless memory sets the pace.
constexpr double kMostActivationsInBeat = 100'000;

}  // namespace

Count Timescales::whole_waves(double items) const {
  return std::llround(std::ceil(items / real(width))) * width;
}

double Timescales::turnover() const {
  return rates[Counter::CacheFills] > 0 ? 1 / rates[Counter::CacheFills] : 0;
}

Count Timescales::window() const {
  const Count least =
      whole_waves(std::max({real(settling.count()) / 2 / rates[Counter::Time],
                            kFewestActivations / activations, kFewestWaves * real(width)}));
  return round_up(least - std::min(period, width) / 2, period);
}

// Small windows may agree by chance, and another costs little.
Count Timescales::windows() const {
  const double size = real(window()) * activations / kFewestActivations;
  return size > 8 ? 2 : size > 2 ? 3 : 4;
}

// Where lanes go in step, it matters where in a wave a period ends, and that takes a beat to come
// round. If memory sets the pace, one unlucky wave can put them out of step for good.
double Timescales::sample() const {
  const double longer = real(std::max(period, width));
  const double ratio = longer / real(std::min(period, width));
  const double shift = std::abs(ratio - std::round(ratio));
  const double beat = is_in_step && shift > 0 ? longer / shift : 0;
  return std::max(real(windows() * window()),
                  is_bound_by_memory ? beat : std::min(beat, kMostActivationsInBeat / activations));
}

// The caches lack what a period would have left there, or as much of it as they hold. One more wave
// is for the lanes' delays.
Count Timescales::warm_up() const {
  return width + whole_waves(std::max({real(settling.count()) / rates[Counter::Time],
                                       std::min(turnover(), real(period)), real(width)}));
}

// The window must end before the quickest lane does, and what follows must find the caches as it
// would have.
double Timescales::tail(Count window) const {
  constexpr double kMargin = 1.05;
  return std::max(real(warm_up() + 2 * width) + kMargin * real(window), turnover());
}

double Timescales::saving(double items) const {
  return 1 - (sample() + real(width) + tail(window())) / std::max(items, 1.0);
}

}  // namespace tilesim
