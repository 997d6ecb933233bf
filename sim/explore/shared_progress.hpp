#pragma once

#include <atomic>
#include <boost/interprocess/mapped_region.hpp>

#include "sim/explore/workers.hpp"

namespace tilesim {

// The progress of several jobs together, whichever of the forked workers runs each.
class SharedProgress {
 public:
  SharedProgress(std::size_t jobs, Progress tell);

  // Runs one of the jobs, for which `progress_of_job` then stands.
  std::string follow(const std::function<std::string()>& job) const;
  // For work that is not followed.
  void add(double jobs) const;

 private:
  double jobs_;
  Progress tell_;
  boost::interprocess::mapped_region memory_;
  std::atomic<double>* done_ = nullptr;
};

}  // namespace tilesim
