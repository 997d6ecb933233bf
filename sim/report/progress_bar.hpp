#pragma once

#include <atomic>
#include <memory>
#include <thread>

namespace tilesim {

// Shown on stderr when that is a terminal and the work has taken a while; erased at the end. A
// thread draws it, so it shows even while the work has nothing to tell.
class ProgressBar {
 public:
  ProgressBar();

  // A fraction that falls by half starts a new piece of work. Forked workers may call it too.
  void update(double done) {
    if (done_) {
      *done_ = done;
    }
  }

 private:
  // In memory that forked workers share. Null unless there is a terminal.
  std::shared_ptr<std::atomic<double>> done_;
  std::jthread painter_;
};

}  // namespace tilesim
