#pragma once

#include "sim/schedule/shares.hpp"

namespace tilesim {

enum class GroupAxis { M, N };

template <class Index>
struct TilePosition {
  Index m = 0;
  Index n = 0;
};

// The order in which output tiles are handed out. With clusters, a tile here is a cluster's patch.
//
// Grouped along m, it takes `group` rows of tiles at a time and walks down each column of them; a
// group of 1 is row-major order. Grouped along n, it is the mirror image.
template <class Index>
struct TileOrder {
  Index tiles_m = 1;
  Index tiles_n = 1;
  Index group = 1;
  GroupAxis axis = GroupAxis::M;

  TILESIM_HOST_DEVICE constexpr Index size() const { return tiles_m * tiles_n; }

  TILESIM_HOST_DEVICE constexpr TilePosition<Index> at(Index tile) const {
    const bool along_m = axis == GroupAxis::M;
    const Index grouped = along_m ? tiles_m : tiles_n;
    const Index across = along_m ? tiles_n : tiles_m;
    const Index first = tile / (group * across) * group;
    const Index width = smaller(grouped - first, group);
    const Index within = tile - first * across;
    const Index fast = first + within % width;
    const Index slow = within / width;
    return along_m ? TilePosition<Index>{fast, slow} : TilePosition<Index>{slow, fast};
  }
};

// `group_m` and `group_n` count tiles, and the order counts clusters.
template <class Index>
TILESIM_HOST_DEVICE constexpr Index group_in_clusters(Index group, Index cluster) {
  return ceil_div(group, cluster);
}

}  // namespace tilesim
