#pragma once

#include <algorithm>
#include <optional>

#include "sim/base/units.hpp"

namespace tilesim {

// Anything that serves one request after another: a unit, a port, a link, a memory. A request's end
// is known as soon as it is made, so waiting costs no events.
class Resource {
 public:
  // Returns when the request ends.
  Time reserve(Time from, Time service) {
    busy_since_ = from > free_at_ ? from : busy_since_;
    free_at_ = std::max(free_at_, from) + service;
    busy_ += service;
    return free_at_;
  }

  Time free_at() const { return free_at_; }
  Time busy() const { return busy_; }
  // When it last left off being idle.
  Time busy_since() const { return busy_since_; }

 private:
  Time free_at_{};
  Time busy_{};
  Time busy_since_{};
};

// The time that a bandwidth takes for each byte; none for an unlimited one.
class ByteTime {
 public:
  ByteTime() = default;
  ByteTime(std::optional<Bandwidth> bandwidth, Frequency clock, double factor = 1)
      : picoseconds_(bandwidth ? factor * kPicosecondsPerSecond / bandwidth->per_second(clock)
                               : 0) {}

  // Weighted byte counts need not be whole.
  Time operator()(double bytes) const { return picoseconds(bytes * picoseconds_); }

 private:
  double picoseconds_ = 0;
};

// A latency that grows with the square of a resource's recent utilisation. It stands for queueing
// at banks and channels, which is finer than a tile.
class LoadedLatency {
 public:
  LoadedLatency() = default;
  LoadedLatency(Time unloaded, Time at_full_load, Time smoothing)
      : unloaded_(unloaded),
        at_full_load_(at_full_load),
        smoothing_(smoothing),
        sample_period_(std::max(smoothing / kSamplesInSmoothing, Time(1))) {}

  Time unloaded() const { return unloaded_; }
  Time at_last() const { return unloaded_ + picoseconds(queued_); }

  // `queueing` scales the part that is due to the load.
  Time at(Time now, const Resource& resource, double queueing = 1) {
    if (now - sampled_at_ >= sample_period_) [[unlikely]] {
      const Time served = resource.busy() - std::max(resource.free_at() - now, Time::zero());
      const double utilisation = ratio(served - served_, now - sampled_at_);
      const double weight = ratio(now - sampled_at_, now - sampled_at_ + smoothing_);
      utilisation_ += weight * (std::clamp(utilisation, 0.0, 1.0) - utilisation_);
      queued_ = real(at_full_load_.count()) * utilisation_ * utilisation_;
      sampled_at_ = now;
      served_ = served;
    }
    return unloaded_ + picoseconds(queued_ * queueing);
  }

 private:
  static constexpr int kSamplesInSmoothing = 3;

  Time unloaded_{};
  Time at_full_load_{};
  Time smoothing_{};
  Time sample_period_{1};
  // In picoseconds.
  double queued_ = 0;
  Time sampled_at_{};
  Time served_{};
  double utilisation_ = 0;
};

}  // namespace tilesim
