#pragma once

#include <deque>
#include <vector>

#include "sim/base/units.hpp"
#include "sim/schedule/shares.hpp"

namespace tilesim {

// Chooses the PEs of each cluster as a GPU's work distributor does. A launch's first blocks spread
// one to a PE before any PE gets a second. Lone blocks are then numbered cube by cube, whereas
// clusters go round the cubes in turn. Later blocks take places in the order they were freed.
class BlockPlacer {
 public:
  // `cubes` lists the members that may be used. Those in `first`, which rise, get lone blocks
  // before the others.
  BlockPlacer(const std::vector<Span<int>>& cubes, Count blocks_per_pe, int cluster_size,
              Count clusters, const std::vector<int>& first = {});

  // Fills `members` with one PE for each rank. False if no cube has room.
  bool place(std::vector<int>& members);
  void release(int member);

 private:
  struct Place {
    int member;
    // Lower tickets are used first.
    Count ticket;
  };

  // Takes a cube's oldest places on distinct PEs, if it has enough.
  bool take(std::deque<Place>& places, std::vector<int>& members) const;

  std::size_t cluster_size_;
  int first_member_;
  // For lone blocks, all cubes count as one.
  std::vector<std::size_t> cube_of_;
  std::vector<std::deque<Place>> free_;
  Count next_ticket_ = 0;
};

}  // namespace tilesim
