#include "sim/engine/memory/tile_cache.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilesim {
namespace {

constexpr std::size_t kBucketsPerEntry = 4;
constexpr Bytes kLine{128};

}  // namespace

TileCache::TileCache(Bytes capacity)
    : capacity_(capacity), entries_(1), buckets_(std::size_t{1} << bucket_bits_, kEnd) {}

[[gnu::noinline]] Bytes TileCache::hold_part(Tile& tile, const ByteBox& box) {
  if (box.byte + box.width <= tile.width && Bytes((box.row + box.rows) * tile.width) <= tile.held) {
    return {};
  }
  std::vector<ByteBox>& parts = parts_[entries_[kEnd].older];
  if (tile.width > 0) {
    parts = {{0, 0, tile.held.count() / tile.width, tile.width}};
  }
  const Bytes added = add_to(parts, box);
  tile.held += added;
  const bool is_plain = parts.size() == 1 && parts.front().is_at_corner();
  tile.width = is_plain ? static_cast<std::int32_t>(parts.front().width) : 0;
  if (is_plain) {
    parts_.erase(entries_[kEnd].older);
  }
  return added;
}

TileCache::Index TileCache::insert(std::uint64_t key) {
  if (free_ == kEnd) [[unlikely]] {
    grow();
  }
  const Index index = std::exchange(free_, entries_[free_].next_in_bucket);
  entries_[index] = {.key = key};
  add_to_bucket(index);
  return index;
}

[[gnu::noinline]] void TileCache::grow() {
  free_ = static_cast<Index>(entries_.size());
  entries_.emplace_back();
  if (entries_.size() * kBucketsPerEntry > buckets_.size()) {
    ++bucket_bits_;
    buckets_.assign(buckets_.size() * 2, kEnd);
    for (Index index = entries_[kEnd].newer; index != kEnd; index = entries_[index].newer) {
      add_to_bucket(index);
    }
  }
}

void TileCache::add_to_bucket(Index index) {
  Index& head = buckets_[bucket_of(entries_[index].key)];
  entries_[index].next_in_bucket = head;
  head = index;
}

void TileCache::evict(Index index) {
  Index* link = &buckets_[bucket_of(entries_[index].key)];
  while (*link != index) {
    link = &entries_[*link].next_in_bucket;
  }
  *link = entries_[index].next_in_bucket;
  unlink(index);
  used_ -= Bytes(entries_[index].room);
  entries_[index].next_in_bucket = std::exchange(free_, index);
  if (entries_[index].tile.width == 0) [[unlikely]] {
    parts_.erase(index);
  }
}

Bytes TileCache::resize_newest(Bytes room) {
  const Index newest = entries_[kEnd].older;
  room = std::max(room, kLine);
  used_ += room - Bytes(entries_[newest].room);
  taken_in_ += room - Bytes(entries_[newest].room);
  entries_[newest].room = static_cast<std::int32_t>(room.count());
  if (used_ <= capacity_) {
    return {};
  }
  Bytes written_back;
  if (stale_ > Bytes(0)) [[unlikely]] {
    const Bytes stale = std::min(stale_, used_ - capacity_);
    stale_ -= stale;
    used_ -= stale;
    written_back = Bytes(std::llround(stale.real() * stale_dirty_part_));
  }
  while (used_ > capacity_ && entries_[kEnd].newer != newest) {
    const Index oldest = entries_[kEnd].newer;
    written_back += entries_[oldest].tile.dirty ? entries_[oldest].tile.held : Bytes(0);
    evict(oldest);
  }
  // What the next eviction will touch has long left the host's caches.
  const Entry& next = entries_[entries_[kEnd].newer];
  __builtin_prefetch(&buckets_[bucket_of(next.key)]);
  __builtin_prefetch(&entries_[next.newer]);
  return written_back;
}

void TileCache::fill_with_stale_tiles() {
  Bytes dirty;
  for (Index index = entries_[kEnd].newer; index != kEnd; index = entries_[index].newer) {
    dirty += entries_[index].tile.dirty ? entries_[index].tile.held : Bytes(0);
  }
  const double dirty_part = dirty.real() / std::max(used_.real(), 1.0);
  *this = TileCache(capacity_);
  used_ = stale_ = capacity_;
  stale_dirty_part_ = dirty_part;
}

void TileCache::restart_time() {
  for (Entry& entry : entries_) {
    entry.tile.ready = {};
    entry.tile.updated = {};
  }
}

}  // namespace tilesim
