#include "sim/engine/clock.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr double kSlowestRatio = 0.01;

}  // namespace

Clock::Clock(const PeSpec& pe, Count pes, double live, std::optional<Frequency> pinned)
    : throttle_(pe.throttle),
      fastest_(pinned.value_or(pe.clock)),
      pinned_(pinned.has_value()),
      pes_(static_cast<double>(pes)),
      live_(live),
      smoothing_(std::max(pe.throttle.smoothing.time(pe.clock), Time(1))),
      period_(kPicosecondsPerSecond / fastest_.real()) {}

void Clock::add_matrix_pe(Time now) {
  if (++matrix_pes_ == throttle_.matrix_pes) {
    retune(now);
  }
}

void Clock::start_epoch(Time now, Time memory_busy) {
  const Time length = now - epoch_start_;
  const double matrix =
      (matrix_work_ - matrix_work_at_epoch_).real() / (pes_ * seconds(length) * fastest_.real());
  const double memory = ratio(memory_busy - memory_busy_at_epoch_, length);
  const double load = live_ * matrix + throttle_.memory_weight * memory;
  load_ = load + (load_ - load) * std::exp(-ratio(length, smoothing_));
  epoch_start_ = now;
  matrix_work_at_epoch_ = matrix_work_;
  memory_busy_at_epoch_ = memory_busy;
  retune(now);
}

void Clock::retune(Time now) {
  if (pinned_ || matrix_pes_ < throttle_.matrix_pes) {
    return;
  }
  elapsed_when_tuned_ = elapsed(now);
  tuned_at_ = now;
  const double share =
      throttle_.matrix_ratio - throttle_.droop * std::max(load_ - throttle_.onset, 0.0);
  period_ = kPicosecondsPerSecond / (fastest_.real() * std::max(share, kSlowestRatio));
}

Cycles Clock::elapsed(Time now) const {
  return elapsed_when_tuned_ + Cycles(static_cast<double>((now - tuned_at_).count()) / period_);
}

}  // namespace tilesim
