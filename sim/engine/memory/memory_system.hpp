#pragma once

#include <map>
#include <vector>

#include "sim/engine/memory/address_map.hpp"
#include "sim/engine/memory/cache_banks.hpp"
#include "sim/engine/memory/memory_channels.hpp"
#include "sim/engine/memory/page_links.hpp"
#include "sim/engine/memory/request_merger.hpp"
#include "sim/engine/memory/tile_cache.hpp"
#include "sim/engine/network/fabric.hpp"
#include "sim/engine/pe/costs.hpp"

namespace tilesim {

inline constexpr RowPattern kPlainRows{};

// Some bytes of one of the cache's tiles.
struct CachedPart {
  std::uint64_t key;
  ByteBox box;
};

// One piece on its way between a PE and a memory.
struct Access {
  int member = 0;
  int memory = 0;
  std::uint64_t key = 0;
  Bytes bytes;
  Time now{};
  // When the PE's own port has passed the last of it.
  Time port_done{};
  const RowPattern& rows = kPlainRows;
  // Where it lies in the tile that `key` names.
  ByteBox box{0, 0, 1, bytes.count()};
  // Of a multicast, in place of the member's own path.
  const Path* tree = nullptr;
  // How much later its last line comes, because other blocks' lines pass the port among its own.
  Time mixed{};
  // The part of a TMA box that lies out of bounds.
  Bytes padding{};
  // False if `explain` will not need to know what it met.
  bool is_explained = true;
  // Of a load that is gathered from several tiles, in place of `box`.
  std::span<const CachedPart> tiles{};
};

// When an update has left the queues on its way, and when its answer is back at the PE.
struct Updated {
  Time accepted;
  Time done;
};

// Everything beyond a PE's port: links, the cache of each SIP, and memories.
class MemorySystem {
 public:
  // `caches` has one for each memory, or none. They outlive a run, so that the next can be warm.
  // Only the `simulated` members, which are in order, may use it.
  MemorySystem(const Topology& topology, const PeSet& pes, std::span<const int> simulated,
               std::vector<TileCache>& caches);

  // Each returns when the data, or the acknowledgement, is back at the PE.
  Time read(const Access& access);
  // Of a box that lies wholly out of bounds, and so has no bytes of its own.
  Time read_padding(const Access& access);
  Time write(const Access& access, double passes);
  Updated update(const Access& access, const UpdatePattern& pattern, const RowAddresses& box);
  // Adds to the critical path why the last of those was `done` no earlier. It was sent after
  // `origin`, and left the PE's ports at `port`.
  Trail explain(CriticalPath& path, Trail origin, Moment port, Time done, LoadTag load = 0);
  // What `round_trip` is the latency of.
  Cause nearest_trip() const {
    return topology_.machine.has_cache() ? Cause::CacheTrip : Cause::MemoryTrip;
  }
  // When a round trip of a fence has passed the writes that are queued ahead of it.
  Time sweep(int member, Time now);

  // When the host's read is back, or its write has landed.
  Time serve_host(int memory, Bytes bytes, bool reads, Time now);
  // Until when full buffers hold the sender of a piece that is `done` then.
  Time pushed_back_until(const Access& access, Time done) { return done - path_of(access).lead; }

  // Each launch deals its blocks from another cube on, so over several launches both halves of a
  // cache come to read every tile.
  void read_from_both_halves() { from_both_halves_ = true; }

  // Gives a memory and its cache the whole state of another.
  void copy_state(int from, int to);
  MemoryChannels& channels_of(int memory) {
    return memories_[static_cast<std::size_t>(memory)].bursts;
  }

  const Topology& topology() const { return topology_; }
  // The number that an access has for a member's own scratchpad.
  int scratchpad_of(int member) const;
  Fabric& fabric() { return fabric_; }

  // To a word in the PE's nearest cache or memory and back, without contention.
  Time round_trip(int member) const;

  // Of the cache that has taken in the most; 0 without one.
  double cache_fills() const;
  Time mean_memory_busy() const;
  const Traffic& traffic() const { return traffic_; }
  Traffic& traffic() { return traffic_; }
  // The traffic so far, less what still waits at the memories and the caches.
  Traffic served_by(Time now) const;
  void add_usage(Usage& usage) const;

 private:
  struct Memory {
    Resource channels;
    LoadedLatency latency;
    TileCache* cache = nullptr;
    CacheBanks banks;
    Resource bridge;
    PageLinks links;
    MemoryChannels bursts;
  };

  struct Client {
    int pe;
    int memory;
    const Path* path;
    std::size_t half;
    std::size_t cube;
    // The part by which its reads wait longer than their turn.
    double handicap;
    // Its number within its SIP.
    std::uint64_t place;
  };

  const Path& path_of(const Access& access);
  // These note what an access meets, for `explain`. The last two return when it has been served.
  void begin_trip(Cause trip, const Path& path) { latest_ = {trip, path.round_trip}; }
  Time meet(Cause cause, const Resource& queue, Time served) {
    return latest_.holdup.meet(cause, queue.busy_since(), served);
  }
  Time cross(const Lane& lane, Time now, double bytes) {
    const Time done = lane.carry(now, bytes);
    lane.blame(latest_.holdup, done);
    return done;
  }
  // The cubes' SRAMs and the PEs' scratchpads are numbered after the memories.
  bool is_on_chip(const Access& access) const { return access.memory >= first_on_chip_; }
  Time read_without_cache(const Access& access);
  Time use_on_chip(const Access& access, bool reads);
  // When an SRAM or a scratchpad has served some bytes that a link has carried by then.
  Time serve_on_chip(int memory, Bytes bytes, bool reads, bool is_own, Time now, Time carried);
  // Where atomic updates wait for each other.
  Resource& update_queue(Memory& memory) const;
  // An atomic load, which the cache serves like any other, but a line at a time.
  Updated peek(Memory& memory, const Access& access, Time carried);
  // Brings what the tile lacks of the access from memory, and returns how much that is.
  Bytes fill(Memory& memory, TileCache::Tile& tile, const Access& access);
  // Notes what a read met at the cache, which has `served` it, and on its way back.
  void blame_read(Memory& memory, const Access& access, Time ready, Time served, Time crossed);
  // Notes why a tile that an access waits for is `ready` no earlier.
  void blame_fill(Memory& memory, Time now, Time ready);
  // Returns when the evicted data has been written.
  Time make_room(Memory& memory, const TileCache::Tile& tile, Time now);
  // What rows out of bounds take of the cache, in bytes that are read.
  double padding_work(const Resource& banks, Bytes padding, Time now) const;
  // When the access's part of the tile is in the client's half of the cache.
  Time bring_near(Memory& memory, const Client& client, const Access& access);
  Time bring_all_near(Memory& memory, const Client& client, const Access& access);

  const Topology& topology_;
  Fabric fabric_;
  std::vector<Client> clients_;
  std::vector<Memory> memories_;
  int first_on_chip_;
  // Of each PE whose scratchpad holds a tensor: the ports by which that is written and read.
  std::map<int, std::array<Resource, 2>> scratchpad_ports_;
  RequestMerger merger_;

  ByteTime memory_read_;
  ByteTime memory_write_;
  ByteTime cache_read_;
  ByteTime cache_write_;
  ByteTime atomic_update_;
  ByteTime bridge_;
  Time far_latency_;
  Time padding_wait_;
  bool from_both_halves_ = false;

  Time line_interval_;
  Time update_latency_;
  // What one line of memory takes longer than `memory.latency`, which is that of a whole box.
  Time line_miss_offset_;
  Traffic traffic_;

  struct Trip {
    Cause cause = Cause::MemoryTrip;
    Time in_network{};
    Holdup holdup{};
  };
  Trip latest_;
};

}  // namespace tilesim
