#pragma once

#include <vector>

#include "sim/ops/gemm/epilogue.hpp"
#include "sim/schedule/tile_order.hpp"

namespace tilesim {

// Numbers the patches of output tiles that the clusters of each SIP, cube or PE compute, matrix by
// matrix.
class GemmTiles {
 public:
  // A patch is `cluster` tiles. Of the order, only the group and its axis count.
  GemmTiles(const GemmProblem& problem, Extent tile, Extent cluster, TileOrder<Count> order);
  // In the tiling's own order. Throws Refusal if that breaks the style's rules on shapes.
  GemmTiles(const KernelRequest& request, const GemmProblem& problem);

  const GroupShares& patches() const { return patches_; }
  // The block's tile of one of a group's patches. At the edge it may lie wholly outside the matrix.
  TilePlace place(RoleBuilder& role, const Index& group, const Index& patch) const;

 private:
  Extent tile_;
  Extent cluster_;
  TileOrder<Count> order_;
  std::vector<Count> first_rows_;
  ShardedWork work_;
  GroupShares patches_;
};

}  // namespace tilesim
