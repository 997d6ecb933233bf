#include "sim/explore/shared_progress.hpp"

#include <boost/interprocess/anonymous_shared_memory.hpp>
#include <memory>
#include <utility>

namespace tilesim {
namespace {

Progress& running_job() {
  static Progress progress;
  return progress;
}

class JobScope {
 public:
  explicit JobScope(Progress progress)
      : enclosing_(std::exchange(running_job(), std::move(progress))) {}
  JobScope(const JobScope&) = delete;
  JobScope& operator=(const JobScope&) = delete;
  ~JobScope() { running_job() = std::move(enclosing_); }

 private:
  Progress enclosing_;
};

}  // namespace

Progress progress_of_job() {
  return running_job();
}

SharedProgress::SharedProgress(std::size_t jobs, Progress tell)
    : jobs_(static_cast<double>(jobs)), tell_(std::move(tell)) {
  if (tell_) {
    memory_ = boost::interprocess::anonymous_shared_memory(sizeof(std::atomic<double>));
    done_ = std::construct_at(static_cast<std::atomic<double>*>(memory_.get_address()), 0.0);
  }
}

std::string SharedProgress::follow(const std::function<std::string()>& job) const {
  double told = 0;
  const auto reach = [&](double done) {
    if (done > told) {
      add(done - std::exchange(told, done));
    }
  };
  const JobScope scope(tell_ ? Progress(reach) : Progress());
  std::string result = job();
  reach(1);
  return result;
}

void SharedProgress::add(double jobs) const {
  if (tell_) {
    tell_((*done_ += jobs) / jobs_);
  }
}

}  // namespace tilesim
