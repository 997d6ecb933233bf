#include "sim/engine/clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilesim {
namespace {

constexpr double kSlowestRatio = 0.01;

}  // namespace

Clock::Clock(const Machine& machine, const Program& program, Count pes,
             std::optional<Frequency> pinned)
    : throttle_(machine.pe.throttle),
      energy_(machine, program),
      fastest_(pinned.value_or(machine.pe.clock)),
      pinned_(pinned.has_value()),
      follows_load_(
          !pinned && throttle_.droop > 0 &&
          (throttle_.matrix_pes == 0 ||
           std::ranges::any_of(program.launches,
                               [](const Launch& launch) { return launch.mmas.size() > 0; }))),
      pes_(static_cast<double>(pes)),
      smoothing_(std::max(throttle_.smoothing.time(machine.pe.clock), Time(1))),
      sag_start_(throttle_.sag_start.time(machine.pe.clock)),
      sag_end_(throttle_.sag_end.time(machine.pe.clock)),
      period_(kPicosecondsPerSecond / fastest_.real()) {}

[[gnu::noinline]] bool Clock::add_matrix_pes(Count pes) {
  const Count before = std::exchange(matrix_pes_, matrix_pes_ + pes);
  return before < throttle_.matrix_pes && matrix_pes_ >= throttle_.matrix_pes;
}

// In the cycles of f16 MMAs that would draw as much.
Cycles Clock::work_so_far(const Traffic& traffic, Time memory_busy) const {
  Cycles work = matrix_work_ * energy_.matrix_weight() +
                Cycles(throttle_.memory_weight * pes_ * seconds(memory_busy) * fastest_.real());
  if (const Energy cycle = energy_.peak_matrix_cycle(); cycle > Energy(0)) {
    work += Cycles((energy_.of_cache(traffic) + energy_.of_memory(traffic)).real() / cycle.real());
  }
  return work;
}

void Clock::start_epoch(Time now, const Traffic& traffic, Time memory_busy) {
  const Time length = now - epoch_start_;
  const Cycles work = work_so_far(traffic, memory_busy);
  const double load = (work - work_at_epoch_).real() / (pes_ * seconds(length) * fastest_.real());
  load_ = load + (load_ - load) * std::exp(-ratio(length, smoothing_));
  epoch_start_ = now;
  work_at_epoch_ = work;
  retune(now);
}

[[gnu::noinline]] void Clock::retune(Time now) {
  if (pinned_ || matrix_pes_ < throttle_.matrix_pes) {
    return;
  }
  elapsed_when_tuned_ = elapsed(now);
  tuned_at_ = now;
  const double load = load_ * (now >= sag_start_ && now < sag_end_ ? throttle_.sag_gain : 1);
  const double share =
      throttle_.matrix_ratio - throttle_.droop * std::max(load - throttle_.onset, 0.0);
  period_ = kPicosecondsPerSecond / (fastest_.real() * std::max(share, kSlowestRatio));
}

Time Clock::settling() const {
  return follows_load_ ? 3 * smoothing_ : Time::zero();
}

Time Clock::steady_from() const {
  return follows_load_ ? std::max(sag_end_, settling()) : Time::zero();
}

Cycles Clock::elapsed(Time now) const {
  return elapsed_when_tuned_ + Cycles(static_cast<double>((now - tuned_at_).count()) / period_);
}

}  // namespace tilesim
