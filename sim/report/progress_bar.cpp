#include "sim/report/progress_bar.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <boost/interprocess/anonymous_shared_memory.hpp>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <string>
#include <utility>

namespace tilesim {
namespace {

using HostClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFirstDraw{500};
constexpr std::chrono::milliseconds kRedraw{100};
constexpr int kWidth = 30;

// Not through stdio, whose lock a worker that is forked meanwhile would inherit.
void replace_line(const std::string& text) {
  const std::string line = "\r\033[K" + text;
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
}

std::string bar_of(double done, HostClock::duration taken) {
  const double so_far = std::chrono::duration<double>(taken).count();
  return fmt::format("[{:<{}}] {:.0f}%, {}",
                     std::string(static_cast<std::size_t>(kWidth * done), '#'), kWidth, 100 * done,
                     done > 0 ? fmt::format("about {:.0f} s left", so_far * (1 - done) / done)
                              : fmt::format("{:.0f} s so far", so_far));
}

void paint(const std::stop_token& stop, const std::atomic<double>* progress) {
  // Signals must interrupt the thread that does the work.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  const auto sleep = [&](std::chrono::milliseconds length) {
    return !sleeper.wait_for(lock, stop, length, [&] { return stop.stop_requested(); });
  };
  HostClock::time_point started = HostClock::now();
  if (!sleep(kFirstDraw)) {
    return;
  }
  double done = 0;
  do {
    const double before = std::exchange(done, std::clamp(progress->load(), 0.0, 1.0));
    started = done < before / 2 ? HostClock::now() : started;
    replace_line(bar_of(done, HostClock::now() - started));
  } while (sleep(kRedraw));
  replace_line("");
}

}  // namespace

ProgressBar::ProgressBar() {
  if (isatty(STDERR_FILENO) == 0) {
    return;
  }
  const auto memory = std::make_shared<boost::interprocess::mapped_region>(
      boost::interprocess::anonymous_shared_memory(sizeof(std::atomic<double>)));
  done_ = {memory, new (memory->get_address()) std::atomic<double>(0)};
  painter_ = std::jthread(paint, done_.get());
}

}  // namespace tilesim
