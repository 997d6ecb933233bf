#include "sim/report/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

namespace tilesim {
namespace {

constexpr std::chrono::milliseconds kFirstDraw{500};
constexpr std::chrono::milliseconds kRedraw{100};
constexpr int kWidth = 30;
constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

ProgressBar::ProgressBar()
    : on_terminal_(isatty(STDERR_FILENO) != 0),
      started_(HostClock::now()),
      next_draw_(started_ + kFirstDraw) {}

ProgressBar::~ProgressBar() {
  if (shown_) {
    std::fputs(kEraseLine, stderr);
  }
}

void ProgressBar::update(double done) {
  if (!on_terminal_) {
    return;
  }
  const HostClock::time_point now = HostClock::now();
  if (done < std::exchange(done_, done)) {
    started_ = now;
  }
  if (now < next_draw_ || done <= 0 || done > 1) {
    return;
  }
  next_draw_ = now + kRedraw;
  shown_ = true;
  const double left = std::chrono::duration<double>(now - started_).count() * (1 - done) / done;
  const std::string bar(static_cast<std::size_t>(kWidth * done), '#');
  const std::string line = fmt::format("{}[{:<{}}] {:.0f}%, about {:.0f} s left", kEraseLine, bar,
                                       kWidth, 100 * done, left);
  std::fputs(line.c_str(), stderr);
}

}  // namespace tilesim
