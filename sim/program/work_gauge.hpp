#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "sim/program/facts.hpp"

namespace tilesim {

// Turns the counts of what a run has issued into parts of its work.
class WorkGauge {
 public:
  explicit WorkGauge(const Program& program) : program_(program) {}

  // The counts are of the whole run so far.
  void note(std::size_t launch, Count mmas, Count moves) {
    launch = std::min(launch, program_.launches.size() - 1);
    issued_ = program_.launches[launch].mmas.size() > 0 ? mmas : moves;
    if (launch != launch_) {
      launch_ = launch;
      before_launch_ = issued_;
    }
  }

  double of_launch() { return std::min(real(issued_ - before_launch_) / steps()[launch_], 1.0); }

  double of_program() {
    const std::vector<double>& all = steps();
    const auto running = all.begin() + static_cast<std::ptrdiff_t>(launch_);
    return std::reduce(all.begin(), running, *running * of_launch()) /
           std::reduce(all.begin(), all.end());
  }

 private:
  // Most runs are never asked.
  const std::vector<double>& steps() {
    while (steps_.size() < program_.launches.size()) {
      steps_.push_back(std::max(count_steps(program_, program_.launches[steps_.size()]), 1.0));
    }
    return steps_;
  }

  const Program& program_;
  std::vector<double> steps_;
  std::size_t launch_ = 0;
  Count issued_ = 0;
  Count before_launch_ = 0;
};

}  // namespace tilesim
