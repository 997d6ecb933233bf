#pragma once

#include <vector>

#include "sim/base/hash.hpp"
#include "sim/engine/resource.hpp"
#include "sim/schedule/shares.hpp"
#include "sim/topology/machine.hpp"

namespace tilesim {

// The channels of a memory without a cache. A piece is whole bursts, dealt round the channels from
// one that its address picks.
class MemoryChannels {
 public:
  MemoryChannels() = default;
  explicit MemoryChannels(const MemorySpec& memory)
      : burst_(memory.burst), channels_(static_cast<std::size_t>(memory.channels)) {}

  // Returns when a piece has passed. `service` is its time at the rate of the `whole` memory.
  Time serve(Resource& whole, Time now, std::uint64_t key, Bytes bytes, Time service) {
    const Count bursts = ceil_div(bytes.count(), burst_.count());
    const Count channels = std::ssize(channels_);
    if (bursts * burst_.count() != bytes.count()) {
      service = scaled(service, (burst_ * bursts).real() / bytes.real());
    }
    Time done = whole.reserve(now, service);
    if (channels == 1) {
      return done;
    }
    const Time round = service / bursts * channels;
    const Count rounds = bursts / channels;
    const Count extra = bursts % channels;
    std::size_t next = hashed(key, 32) % channels_.size();
    for (Count index = 0; index < std::min(bursts, channels); ++index) {
      Resource& channel = channels_[next];
      // The time of one burst is part of the memory's latency.
      done = std::max(done, std::max(now, channel.free_at()) + service);
      channel.reserve(now, round * (index < extra ? rounds + 1 : rounds));
      next = next + 1 == channels_.size() ? 0 : next + 1;
    }
    return done;
  }

 private:
  Bytes burst_{1};
  std::vector<Resource> channels_;
};

}  // namespace tilesim
