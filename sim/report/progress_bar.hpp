#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace tilesim {

// Shown on stderr when that is a terminal and the work has taken a while; erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string noun);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::size_t done, std::size_t total);

 private:
  using HostClock = std::chrono::steady_clock;

  std::string noun_;
  bool on_terminal_;
  bool shown_ = false;
  HostClock::time_point started_;
  HostClock::time_point next_draw_;
};

}  // namespace tilesim
