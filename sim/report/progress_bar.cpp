#include "sim/report/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace tilesim {
namespace {

constexpr std::chrono::milliseconds kFirstDraw{500};
constexpr std::chrono::milliseconds kRedraw{100};
constexpr std::size_t kWidth = 30;
constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

ProgressBar::ProgressBar(std::string noun)
    : noun_(std::move(noun)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      started_(HostClock::now()),
      next_draw_(started_ + kFirstDraw) {}

ProgressBar::~ProgressBar() {
  if (shown_) {
    std::fputs(kEraseLine, stderr);
  }
}

void ProgressBar::update(std::size_t done, std::size_t total) {
  const HostClock::time_point now = HostClock::now();
  if (!on_terminal_ || now < next_draw_) {
    return;
  }
  next_draw_ = now + kRedraw;
  shown_ = true;
  const double spent = std::chrono::duration<double>(now - started_).count();
  const double left = spent * static_cast<double>(total - done) / static_cast<double>(done);
  const std::string line =
      fmt::format("{}[{:<{}}] {}/{} {}, about {:.0f} s left", kEraseLine,
                  std::string(kWidth * done / total, '#'), kWidth, done, total, noun_, left);
  std::fputs(line.c_str(), stderr);
}

}  // namespace tilesim
