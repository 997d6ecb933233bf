#pragma once

#include <utility>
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
    if (is_watched_ && bursts % channels != 0) [[unlikely]] {
      note_uneven(key, now);
    }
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

  // Since the last call, the keys of the pieces for which it mattered what channel they started at.
  std::optional<Span<std::uint64_t>> take_clashes() {
    is_watched_ = true;
    return std::exchange(clashes_, {});
  }

 private:
  // A piece that loads some channels more than others clashes with an earlier one of its kind.
  void note_uneven(std::uint64_t key, Time now) {
    const auto [first, last] = std::ranges::minmax_element(channels_, {}, &Resource::free_at);
    if (last->free_at() > std::max(first->free_at(), now)) {
      const Span<std::uint64_t> keys = clashes_.value_or(Span<std::uint64_t>{key, key});
      clashes_ = {std::min({keys.begin, key, last_uneven_}),
                  std::max({keys.end, key + 1, last_uneven_ + 1})};
    }
    last_uneven_ = key;
  }

  bool is_watched_ = false;
  std::uint64_t last_uneven_ = 0;
  std::optional<Span<std::uint64_t>> clashes_;
  Bytes burst_{1};
  std::vector<Resource> channels_;
};

}  // namespace tilesim
