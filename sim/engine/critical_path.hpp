#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <memory>
#include <vector>

#include "sim/engine/cause.hpp"
#include "sim/engine/resource.hpp"

namespace tilesim {

// A copy's number among its launch's loads, from 1; 0 for anything else.
using LoadTag = std::uint8_t;
// In its place on an epilogue, after which a pipeline fills anew however deep it is.
inline constexpr LoadTag kEndsPipeline = 255;

// The last of a chain of waits, each of which followed from the one before. 0 is the empty chain.
using Trail = std::uint64_t;

// A time, and why it was no earlier.
struct Moment {
  Time time{};
  Trail trail = 0;

  void keep_later(const Moment& other) {
    if (other.time >= time) {
      *this = other;
    }
  }
};

// Of the queues that a request passed side by side, the one that served it last. A queue that has
// been busy since before the request came is to blame from then on.
struct Holdup {
  Cause cause = Cause::Memory;
  Time since{};
  Time until{};

  // Returns `served`.
  Time meet(Cause other, Time busy_since, Time served) {
    if (served >= until) {
      *this = {other, busy_since, served};
    }
    return served;
  }
};

// Finds what the PEs that end each launch waited for. The engine notes each wait with the one that
// led to it, and chains are read backwards, so a wait lasts until the next one on the chain begins.
// Only recent waits are kept, and a PE's chain is summed up before they are lost. Noting them
// costs the host its caches, so a long launch is sampled.
class CriticalPath {
 public:
  explicit CriticalPath(int pes);

  // For a limit, `from` is when the request began to wait for it.
  Trail add(Trail before, Cause cause, Time from, LoadTag load = 0) {
    if (is_paused_) {
      return 0;
    }
    ++last_;
    waits_[last_ & mask_] = {from, static_cast<std::uint32_t>(std::min(last_ - before, kFarBack)),
                             cause, load};
    return last_;
  }
  Trail add(Trail before, const Holdup& holdup, LoadTag load = 0) {
    return add(before, holdup.cause, holdup.since, load);
  }

  bool is_recording() const { return !is_paused_; }

  // To be asked now and then: whether it is time to sum up.
  bool is_due(Time now);
  // Both take each PE's latest moment.
  void sum_up(const std::vector<Moment>& pes, Time now);
  // A PE that is not simulated, and does what one of those does, but starts `lead` sooner.
  struct Follower {
    std::size_t pe;
    Time lead;
  };
  // What follows the last of them until `end` is the host's copies.
  void end_launch(const std::vector<Moment>& pes, std::vector<Follower> followers, Time end);

  // Parts of the whole run, whose launches took that long with what sampling left out. Each
  // launch has stages of its own, so only those of the longest count.
  std::map<Cause, double> shares(const std::vector<Time>& launch_times) const;

 private:
  static constexpr std::uint64_t kFarBack = std::numeric_limits<std::uint32_t>::max();

  // Without initialisers, so that a short run touches little memory.
  struct Wait {
    Time from;
    std::uint32_t back;
    Cause cause;
    LoadTag load;
  };

  using Parts = std::array<double, kCauseCount>;

  // In seconds, from the launch's start.
  struct Sum {
    Parts parts{};
    Time until{};
  };

  void extend(Sum& sum, Moment to) const;
  Sum& sum_of(std::size_t pe);

  std::uint64_t mask_;
  std::unique_ptr<Wait[]> waits_;  // NOLINT(*-avoid-c-arrays): a vector would clear it.
  Trail last_ = 0;
  Trail summed_at_ = 0;
  Time launch_start_{};
  // The end of the latest pause, which is over unless `is_paused_`.
  Time resumed_at_{};
  bool is_paused_ = false;
  std::map<std::size_t, Sum> sums_;
  // Each as parts of its own time.
  std::vector<Parts> launches_;
};

}  // namespace tilesim
