#include "sim/engine/sampling/drift.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilesim {
namespace {

// Against the speed of all. Lags that were seen beside longer items could make a lane stand still.
constexpr double kSlowestLane = 0.01;
// In items. Lanes that share their items and are spread more widely than this are spread evenly.
constexpr double kEvenSpread = 0.5;
// Between two measurements, against the stretch before.
constexpr double kShortestStretch = 0.25;
constexpr std::size_t kSlipsKept = 4;
// The part of their variance that must be the same in all of them.
constexpr double kLeastLasting = 0.3;
// In items, from the first lane to the last.
constexpr double kMarkedGrowth = 0.1;

double root_mean_square(const std::valarray<double>& values) {
  return std::sqrt((values * values).sum() / static_cast<double>(values.size()));
}

// Of lanes that share their work.
double joint_pace(const std::vector<double>& paces, Span<std::size_t> lanes) {
  double speed = 0;
  for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane) {
    speed += 1 / paces[lane];
  }
  return static_cast<double>(lanes.size()) / speed;
}

}  // namespace

Drift::Lane Drift::mean_of(const std::vector<Lane>& lanes) {
  Lane mean;
  for (const Lane& lane : lanes) {
    mean.items += lane.items / real(std::ssize(lanes));
    mean.latest += lane.latest / real(std::ssize(lanes));
  }
  return mean;
}

void Drift::measure(double waves) {
  // Over a short stretch, jostling looks like a quick drift.
  const Lane before = mean_of(measured_);
  const Lane mean = mean_of(lanes_);
  const double passed = mean.items - before.items;
  if (passed < kShortestStretch * stretch_ && !follows_gap_) {
    return;
  }
  stretch_ = passed;
  const std::vector<Lane> earlier = std::exchange(measured_, lanes_);
  if (before.items == 0) {
    return;
  }
  pace_ = std::max((mean.latest - before.latest) / passed, 1.0);
  // The jolt of a gap is no sign of drift.
  if (!std::exchange(follows_gap_, false)) {
    std::valarray<double> slip(lanes_.size());
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      slip[lane] = lanes_[lane].latest - earlier[lane].latest -
                   (lanes_[lane].items - earlier[lane].items) * pace_;
    }
    lags_ += slip;
    slips_.emplace_back(slip / passed);
  }
  if (slips_.size() > kSlipsKept) {
    slips_.pop_front();
  }
  lags_ -= lags_.sum() / real(std::ssize(lanes_));
  spreads_.push_back({waves - 1, root_mean_square(lags_)});
  while (spreads_.size() > 2 && 2 * spreads_[1].waves <= spreads_.back().waves) {
    spreads_.pop_front();
  }
}

bool Drift::is_in_step() const {
  return spread() < kEvenSpread / 2;
}

bool Drift::have_all_moved(Time since) const {
  return std::ranges::min(lanes_, {}, &Lane::latest).latest >= real(since.count());
}

// The spread grows as a power of time: the first if the same lanes are always slow, the half if
// they walk at random, and not at all if something holds them together.
std::valarray<double> Drift::lags_after(double waves) const {
  const Spread& early = spreads_.front();
  const Spread& late = spreads_.back();
  const double power = early.size > 0 && late.waves > early.waves
                           ? std::log(late.size / early.size) / std::log(late.waves / early.waves)
                           : 0;
  const double growth = std::pow(1 + waves / late.waves, std::clamp(power, 0.0, 1.0)) - 1;
  std::valarray<double> spreading = lags_ * growth;

  // A wide spread hides a slow drift, but that shows as the same lanes slipping every time.
  std::valarray<double> mean(lanes_.size());
  double all = 0;
  const double count = real(std::ssize(slips_));
  for (const std::valarray<double>& slip : slips_) {
    mean += slip / count;
    all += (slip * slip).sum() / count;
  }
  // By chance alone, the means of n slips hold 1 / n of their variance.
  const double lasting =
      count > 2 && all > 0 ? ((mean * mean).sum() / all * count - 1) / (count - 1) : 0;
  const bool slips =
      lasting > kLeastLasting && root_mean_square(mean) * waves > root_mean_square(spreading);
  return slips ? std::valarray<double>(mean * waves) : spreading;
}

std::vector<double> Drift::paces(double waves, const std::vector<Strand>& strands) const {
  const std::valarray<double> to_come = lags_after(waves);
  std::vector<double> paces;
  for (const Strand& strand : strands) {
    const std::slice own(strand.lanes.begin, strand.lanes.size(), 1);
    const auto average = [&](const std::valarray<double>& values) {
      return values.sum() / static_cast<double>(own.size());
    };
    const std::valarray<double> present = lags_[own];
    std::valarray<double> lags = to_come[own];
    if (shuffle_ || root_mean_square(present - average(present)) > kEvenSpread * pace_) {
      lags = average(lags);
    }
    for (const double lag : lags) {
      // A lane that lags by a part of the time has done that part less.
      const double slowness = std::min(lag / waves / pace_, 1 - kSlowestLane);
      paces.push_back(pace_ / (1 - slowness));
    }
  }
  return paces;
}

bool Drift::grows(double waves, const std::vector<Strand>& strands) const {
  const auto [quickest, slowest] = std::ranges::minmax(paces(waves, strands));
  return (slowest - quickest) * waves > kMarkedGrowth * pace_;
}

std::vector<double> Drift::speeds(double waves, const std::vector<Strand>& strands) const {
  const std::vector<double> all = paces(waves, strands);
  std::vector<double> speeds;
  speeds.reserve(strands.size());
  for (const Strand& strand : strands) {
    speeds.push_back(static_cast<double>(strand.lanes.size()) * pace_ /
                     joint_pace(all, strand.lanes));
  }
  return speeds;
}

Drift::Omission Drift::leave_out(SampledWork& work, Count waves) {
  const std::vector<Strand> strands = work.strands();
  const std::vector<double> all = paces(real(waves), strands);
  const bool sets_locks = work.any(&BodyFlow::sets_locks);
  Omission omission;
  std::vector<double> ends(all.size());
  for (std::size_t index = 0; index < strands.size(); ++index) {
    const Span<std::size_t> lanes = strands[index].lanes;
    const auto width = static_cast<Count>(lanes.size());
    const Count due = std::llround(real(waves) * pace_ / joint_pace(all, lanes)) * width;
    const std::optional<Count> planned =
        work.plan_gap(index, due - (width > 1 ? due % shuffle_.value_or(1) : 0));
    if (planned.value_or(0) == 0) {
      return {};
    }
    omission.items += *planned;
    for (Count item = 0; sets_locks && item < *planned; ++item) {
      const std::optional<Outline> outline = work.outline(index, strands[index].items.begin + item);
      if (!outline) {
        return {};
      }
      omission.locks.insert(omission.locks.end(), outline->locks_set.begin(),
                            outline->locks_set.end());
    }
    for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane) {
      ends[lane] = all[lane] * real(*planned) / real(width);
    }
  }
  const double first = std::ranges::min(ends);
  // Then whole items are near enough, and lanes that share a PE keep their turns.
  const bool is_spread_out = spread() > kEvenSpread && strands.size() == all.size();
  for (std::size_t index = 0; index < strands.size(); ++index) {
    const Span<std::size_t> lanes = strands[index].lanes;
    std::vector<Time> delays;
    for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane) {
      // Where lanes share their items, one that is a whole item behind has just taken one fewer.
      const double behind = ends[lane] - first;
      const double delay = is_spread_out      ? 0
                           : lanes.size() > 1 ? std::fmod(behind, all[lane])
                                              : behind;
      delays.push_back(picoseconds(delay));
      omission.delay =
          std::max(omission.delay, static_cast<Count>(delay / pace_ + 1 - kMarkedGrowth));
      lags_[lane] += real(waves) * (1 - pace_ / all[lane]) * pace_;
    }
    work.open_gap(index, delays);
  }
  follows_gap_ = true;
  return omission;
}

}  // namespace tilesim
