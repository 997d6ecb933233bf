#pragma once

#include <optional>

#include "sim/engine/energy.hpp"

namespace tilesim {

// The PE clock in a burst, which follows the load. It changes at short epochs, for work issued
// afterwards.
class Clock {
 public:
  static constexpr Time kEpoch = std::chrono::nanoseconds(500);

  // `pes` is the number that share the packages' power.
  Clock(const Machine& machine, const Program& program, Count pes, std::optional<Frequency> pinned);

  Time time(Cycles cycles) const { return picoseconds(cycles.real() * period_); }
  Frequency fastest() const { return fastest_; }
  // When a steady load has given a steady clock.
  Time steady_from() const;
  // How long it takes to follow a change of the load.
  Time settling() const;

  Cycles matrix_work() const { return matrix_work_; }
  void add_matrix_work(Cycles work) { matrix_work_ += work; }
  // Called at a PE's first MMA. True if there are now enough of them to lower the clock.
  bool add_matrix_pes(Count pes);
  void retune(Time now);

  // Both are totals so far; `memory_busy` is the mean busy time of the memories.
  void start_epoch(Time now, const Traffic& traffic, Time memory_busy);
  Cycles elapsed(Time now) const;

 private:
  Cycles work_so_far(const Traffic& traffic, Time memory_busy) const;

  ThrottleSpec throttle_;
  EnergyModel energy_;
  Frequency fastest_;
  bool pinned_;
  bool follows_load_;
  double pes_;
  Time smoothing_;
  Time sag_start_;
  Time sag_end_;

  // In picoseconds.
  double period_;
  Time tuned_at_{};
  Cycles elapsed_when_tuned_;

  Count matrix_pes_ = 0;
  Cycles matrix_work_;
  double load_ = 0;
  Time epoch_start_{};
  Cycles work_at_epoch_;
};

}  // namespace tilesim
