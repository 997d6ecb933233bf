#pragma once

#include <chrono>

namespace tilesim {

// Shown on stderr when that is a terminal and the work has taken a while; erased at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // A fraction that falls starts a new piece of work.
  void update(double done);

 private:
  using HostClock = std::chrono::steady_clock;

  double done_ = 0;
  bool on_terminal_;
  bool shown_ = false;
  HostClock::time_point started_;
  HostClock::time_point next_draw_;
};

}  // namespace tilesim
