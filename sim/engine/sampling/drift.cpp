#include "sim/engine/sampling/drift.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// Against the speed of all. Lags that were seen beside longer items could make a lane stand still.
constexpr double kSlowestLane = 0.01;
// In items. Lanes that share their items and are spread more widely than this are spread evenly.
constexpr double kEvenSpread = 0.5;

double root_mean_square(const std::valarray<double>& values) {
  return std::sqrt((values * values).sum() / static_cast<double>(values.size()));
}

}  // namespace

double joint_pace(std::span<const double> paces) {
  double speed = 0;
  for (const double pace : paces) {
    speed += 1 / pace;
  }
  return real(std::ssize(paces)) / speed;
}

void Drift::measure(double waves) {
  Lane mean;
  for (const Lane& lane : lanes_) {
    mean.items += lane.items / real(std::ssize(lanes_));
    mean.latest += lane.latest / real(std::ssize(lanes_));
  }
  const bool is_first = mean_.items == 0;
  pace_ = is_first ? 0 : std::max((mean.latest - mean_.latest) / (mean.items - mean_.items), 1.0);
  mean_ = mean;
  lags_.resize(lanes_.size());
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    const Lane& lane = lanes_[index];
    lags_[index] =
        lane.items > 0 ? lane.latest - mean.latest - (lane.items - mean.items) * pace_ : 0;
  }
  if (is_first) {
    origins_ = lags_;
    return;
  }
  lags_ -= origins_;
  lags_ -= lags_.sum() / real(std::ssize(lanes_));
  spreads_.push_back({waves - 1, root_mean_square(lags_)});
  // clang-format off
  if (getenv("SS")) fprintf(stderr, "  spread %.0f %.4f\n", waves, spreads_.back().size/pace_); // DEBUG
  // clang-format on
  while (spreads_.size() > 2 && 2 * spreads_[1].waves <= spreads_.back().waves) {
    spreads_.pop_front();
  }
}

bool Drift::is_in_step() const {
  return spreads_.empty() || spreads_.back().size < kEvenSpread / 2 * pace_;
}

// The spread grows as a power of time: the first if the same lanes are always slow, the half if
// they walk at random, and not at all if something holds them together.
std::vector<double> Drift::paces(double waves, const std::vector<Strand>& strands) const {
  const Spread& early = spreads_.front();
  const Spread& late = spreads_.back();
  const double power = early.size > 0 && late.waves > early.waves
                           ? std::log(late.size / early.size) / std::log(late.waves / early.waves)
                           : 0;
  const double growth = std::pow(1 + waves / late.waves, std::clamp(power, 0.0, 1.0)) - 1;
  std::vector<double> paces;
  for (const Strand& strand : strands) {
    std::valarray<double> lags = lags_[std::slice(strand.lanes.begin, strand.lanes.size(), 1)];
    const double mean = lags.sum() / static_cast<double>(lags.size());
    if (root_mean_square(lags - mean) > kEvenSpread * pace_) {
      lags = mean;
    }
    for (const double lag : lags) {
      // A lane that lags by a part of the time has done that part less.
      const double slowness = std::min(lag * growth / waves / pace_, 1 - kSlowestLane);
      paces.push_back(pace_ / (1 - slowness));
    }
  }
  return paces;
}

}  // namespace tilesim
