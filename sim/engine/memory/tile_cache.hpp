#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sim/base/hash.hpp"
#include "sim/engine/memory/byte_box.hpp"

namespace tilesim {

// A fully associative LRU cache of tiles, which knows just which bytes of each it holds. Its size
// in host memory follows its capacity, never the problem.
class TileCache {
 public:
  struct Tile {
    // When the data is in each half. Later requests wait for a miss that is in flight.
    std::array<Time, 2> ready{};
    // When the last atomic update ends.
    Time updated{};
    Bytes held;
    // One bit for each half that has read it.
    std::uint8_t halves = 0;
    bool dirty = false;
    // What it holds is nearly always a box at its corner, which is then this wide; otherwise 0.
    std::int32_t width = 0;
  };

  explicit TileCache(Bytes capacity);

  // Makes the tile the most recently used; a new one holds nothing. Valid until the next call.
  Tile& touch(std::uint64_t key) {
    Index index = buckets_[bucket_of(key)];
    while (index != kEnd && entries_[index].key != key) {
      index = entries_[index].next_in_bucket;
    }
    if (index == kEnd) {
      index = insert(key);
    } else {
      unlink(index);
    }
    link_as_newest(index);
    return entries_[index].tile;
  }

  // Has the host fetch what `touch` will look at.
  void prefetch(std::uint64_t key) const {
    __builtin_prefetch(&entries_[buckets_[bucket_of(key)]]);
  }

  // Adds the box to what the last touched tile holds. Returns how much of it is new.
  Bytes hold(Tile& tile, const ByteBox& box) {
    if (!box.is_at_corner() || (tile.width != box.width && tile.held > Bytes(0))) [[unlikely]] {
      return hold_part(tile, box);
    }
    const Bytes added = std::max(box.size() - tile.held, Bytes(0));
    tile.held += added;
    tile.width = static_cast<std::int32_t>(box.width);
    return added;
  }

  // Sets the room that the last touched tile takes, and evicts others to find it. Returns the dirty
  // bytes that must go to memory.
  Bytes resize_newest(Bytes room);

  // Keeps the contents for another run, which starts at time zero.
  void restart_time();
  // Becomes as run after run on other data leaves it: full of tiles that will not be asked for
  // again, of which as large a part is dirty as now.
  void fill_with_stale_tiles();

  // How many times its capacity it has taken in.
  double fills() const { return taken_in_.real() / std::max(capacity_.real(), 1.0); }

 private:
  using Index = std::uint32_t;
  // Entry 0 closes the LRU ring and ends every chain.
  static constexpr Index kEnd = 0;

  // One line of the host's cache.
  struct alignas(64) Entry {
    std::uint64_t key = 0;
    Index next_in_bucket = kEnd;
    Index newer = kEnd;
    Index older = kEnd;
    std::int32_t room = 0;
    Tile tile{};
  };

  // Neighbouring tiles tend to be used together, so their buckets share a line of the host's cache.
  std::size_t bucket_of(std::uint64_t key) const {
    constexpr std::uint64_t kInLine = 16;
    return hashed(key / kInLine, bucket_bits_) ^ key % kInLine;
  }

  void unlink(Index index) {
    const Entry& entry = entries_[index];
    entries_[entry.older].newer = entry.newer;
    entries_[entry.newer].older = entry.older;
  }

  void link_as_newest(Index index) {
    const Index newest = entries_[kEnd].older;
    entries_[index].older = newest;
    entries_[index].newer = kEnd;
    entries_[newest].newer = index;
    entries_[kEnd].older = index;
  }

  Bytes hold_part(Tile& tile, const ByteBox& box);
  Index insert(std::uint64_t key);
  // Adds an unused entry.
  void grow();
  void add_to_bucket(Index index);
  void evict(Index index);

  Bytes capacity_;
  Bytes used_;
  Bytes taken_in_;
  // The part of `used_` that stale tiles take, and their dirty bytes for each byte of it.
  Bytes stale_;
  double stale_dirty_part_ = 0;
  std::vector<Entry> entries_;
  // The first of a chain of unused entries.
  Index free_ = kEnd;
  int bucket_bits_ = 8;
  std::vector<Index> buckets_;
  // What the other tiles hold.
  std::unordered_map<Index, std::vector<ByteBox>> parts_;
};

}  // namespace tilesim
