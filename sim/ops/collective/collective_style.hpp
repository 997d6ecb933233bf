#pragma once

#include <fmt/core.h>

#include "sim/ops/collective/collective_keys.hpp"
#include "sim/ops/style.hpp"
#include "sim/topology/network_spec.hpp"

namespace tilesim {

struct ProtocolStyle {
  std::optional<Count> slots;
  std::optional<Bytes> slot;
  Delay handover;
  Delay setup;
};

// How a library builds its collectives.
struct CollectiveStyle {
  // For each collective and each algorithm.
  std::array<std::array<std::vector<Protocol>, names_of(Algorithm{}).size()>,
             names_of(CollectiveOp{}).size()>
      choices;
  std::array<ProtocolStyle, names_of(Protocol{}).size()> protocols;
  std::optional<Count> channels;
  Bytes channel_bytes{512};
  std::optional<Bytes> pair_bytes;
  std::optional<Bytes> pair_ll_bytes;
  std::optional<Bytes> below_bytes;
  std::optional<Count> most_devices;
  std::optional<Home> home;
  bool by_threads = false;
  Count prefetch = 2;

  void declare(Parameters& keys) {
    for (std::size_t op = 0; op < choices.size(); ++op) {
      for (std::size_t algorithm = 0; algorithm < choices[op].size(); ++algorithm) {
        if (!can_carry(static_cast<Algorithm>(algorithm), static_cast<CollectiveOp>(op))) {
          continue;
        }
        keys.optional(fmt::format("collective.{}.{}", names_of(CollectiveOp{})[op],
                                  names_of(Algorithm{})[algorithm]),
                      choices[op][algorithm], "The protocols that are tried with this algorithm");
      }
    }
    for (std::size_t index = 0; index < protocols.size(); ++index) {
      const std::string section = fmt::format("collective.{}.", names_of(Protocol{})[index]);
      ProtocolStyle& protocol = protocols[index];
      keys.optional(section + "slots", protocol.slots,
                    "Slots of a queue. Absent: `network.queue.slots`", {1, 65536});
      keys.optional(section + "slot", protocol.slot,
                    "The data in one slot. Absent: `network.queue.slot`", {16, 0x1p30});
      keys.optional(section + "handover", protocol.handover,
                    "From data's arrival to the receiver's seeing it: fences, flags and polling")
          .fit_within("0 us", "10 us");
      keys.optional(section + "setup", protocol.setup,
                    "What starting and ending this protocol adds to `costs.setup`")
          .fit_within("0 us", "20 us");
    }
    keys.optional("collective.channels", channels,
                  "Most PEs of a device that take part. Absent: all", {1, 65536});
    keys.optional("collective.channel_bytes", channel_bytes,
                  "Fewer take part if each would get less than this of a shard", {1, 0x1p30});
    keys.optional("collective.pair_bytes", pair_bytes,
                  "In an all-to-all through the switch, each peer is served by PEs of its own: one "
                  "for this much of a shard. Absent: all PEs serve one peer after another",
                  {1, 0x1p30});
    keys.optional("collective.pair_ll_bytes", pair_ll_bytes,
                  "The largest shard for which an all-to-all tries `ll`. Absent: any", {1, 0x1p40});
    keys.optional("collective.below_bytes", below_bytes,
                  "From this size on, the style's fallback runs. Absent: it takes any",
                  {1, 0x1p40});
    keys.optional("collective.most_devices", most_devices, "The same for more devices than these",
                  {1, 65536});
    keys.optional("collective.home", home,
                  "Where the queues' slots are. Absent: `network.queue.home`");
    keys.optional("collective.by_threads", by_threads,
                  "Threads move the data through their registers, and so wait for their own sends");
    keys.optional("collective.prefetch", prefetch,
                  "How many slices ahead a device loads its own data", {0, 64});
  }
};

inline const CollectiveStyle& collective_style(const Style& style) {
  return style.own<CollectiveStyle>();
}

}  // namespace tilesim
