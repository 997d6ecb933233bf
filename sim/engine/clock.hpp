#pragma once

#include <optional>

#include "sim/topology/machine.hpp"

namespace tilesim {

// The PE clock, which follows the load. It changes at short epochs, for work issued afterwards.
class Clock {
 public:
  static constexpr Time kEpoch = std::chrono::nanoseconds(500);

  // `pes` is the number that share the package's power. Only the `live` part of the products draws
  // power: padding multiplies zeros.
  Clock(const PeSpec& pe, Count pes, double live, std::optional<Frequency> pinned);

  Time time(Cycles cycles) const { return picoseconds(cycles.real() * period_); }
  Frequency fastest() const { return fastest_; }

  void add_matrix_work(Cycles work) { matrix_work_ += work; }
  // Called once for each PE, at its first product.
  void add_matrix_pe(Time now);

  // `memory_busy` is the mean busy time of the memories so far.
  void start_epoch(Time now, Time memory_busy);
  Cycles elapsed(Time now) const;

 private:
  void retune(Time now);

  ThrottleSpec throttle_;
  Frequency fastest_;
  bool pinned_;
  double pes_;
  double live_;
  Time smoothing_;

  // In picoseconds.
  double period_;
  Time tuned_at_{};
  Cycles elapsed_when_tuned_;

  Count matrix_pes_ = 0;
  Cycles matrix_work_;
  double load_ = 0;
  Time epoch_start_{};
  Cycles matrix_work_at_epoch_;
  Time memory_busy_at_epoch_{};
};

}  // namespace tilesim
