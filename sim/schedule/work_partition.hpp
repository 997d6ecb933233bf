#pragma once

#include "sim/schedule/shares.hpp"

namespace tilesim {

enum class Schedule { DataParallel, Persistent, SplitK, StreamK };

// Some or all of the k-steps of one output tile.
template <class Index>
struct WorkItem {
  Index tile = 0;
  Span<Index> steps;
};

// How many tiles Stream-K splits. A small remainder takes a full wave with it, so that shares stay
// long; a remainder that nearly fills a wave is not worth splitting.
template <class Index>
TILESIM_HOST_DEVICE constexpr Index cooperative_tile_count(Index tiles, Index workers) {
  const Index remainder = tiles % workers;
  if (tiles < workers) {
    return remainder;
  }
  if (2 * remainder < workers) {
    return remainder + workers;
  }
  return 5 * remainder > 4 * workers ? 0 : remainder;
}

// Which worker (a block, or a cluster of blocks) computes which k-steps of which tiles.
//
// Every schedule has the same two phases. First the k-steps of tiles [0, cooperative_tiles) are
// shared evenly. Then the other tiles, each cut into `splits` parts, are dealt out in turn.
template <class Index>
struct WorkPartition {
  Index tiles = 1;
  Index steps_per_tile = 1;
  Index workers = 1;
  Index cooperative_tiles = 0;
  Index splits = 1;

  // `resident` is the number of workers that persistent and Stream-K schedules launch.
  TILESIM_HOST_DEVICE static constexpr WorkPartition make(Schedule schedule, Index tiles,
                                                          Index steps, Index resident,
                                                          Index split_k) {
    switch (schedule) {
      case Schedule::Persistent:
        return {tiles, steps, smaller(tiles, resident), 0, 1};
      case Schedule::SplitK:
        return {tiles, steps, tiles * smaller(split_k, steps), 0, smaller(split_k, steps)};
      case Schedule::StreamK:
        return {tiles, steps, resident, cooperative_tile_count(tiles, resident), 1};
      case Schedule::DataParallel:
        break;
    }
    return {tiles, steps, tiles, 0, 1};
  }

  // Shares of the cooperative tiles' k-steps, laid end to end.
  TILESIM_HOST_DEVICE constexpr EvenShares<Index> shares() const {
    return {cooperative_tiles * steps_per_tile, workers};
  }

  TILESIM_HOST_DEVICE constexpr Index cooperative_item_count(Index worker) const {
    const Span<Index> share = shares().of(worker);
    if (share.size() == 0) {
      return 0;
    }
    return (share.end - 1) / steps_per_tile - share.begin / steps_per_tile + 1;
  }

  TILESIM_HOST_DEVICE constexpr Index item_count(Index worker) const {
    const Index dealt = (tiles - cooperative_tiles) * splits;
    return cooperative_item_count(worker) + EvenShares<Index>{dealt, workers}.of(worker).size();
  }

  TILESIM_HOST_DEVICE constexpr WorkItem<Index> item(Index worker, Index index) const {
    const Index cooperative = cooperative_item_count(worker);
    if (index < cooperative) {
      const Span<Index> share = shares().of(worker);
      const Index tile = share.begin / steps_per_tile + index;
      const Index origin = tile * steps_per_tile;
      const Index begin = index == 0 ? share.begin - origin : 0;
      return {tile, {begin, smaller(share.end - origin, steps_per_tile)}};
    }
    const Index dealt = worker + (index - cooperative) * workers;
    const Index whole_tiles = tiles - cooperative_tiles;
    const EvenShares<Index> parts{steps_per_tile, splits};
    return {cooperative_tiles + dealt % whole_tiles, parts.of(dealt / whole_tiles)};
  }

  // The workers that hold a part of a cooperative tile. None of them has an empty share.
  TILESIM_HOST_DEVICE constexpr Span<Index> workers_of(Index tile) const {
    const Index origin = tile * steps_per_tile;
    return {shares().owner_of(origin), shares().owner_of(origin + steps_per_tile - 1) + 1};
  }
};

}  // namespace tilesim
