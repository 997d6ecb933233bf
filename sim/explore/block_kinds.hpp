#pragma once

#include <vector>

#include "sim/explore/kernels.hpp"

namespace tilesim {

// Clusters of one launch that run the same instructions on boxes of the same sizes, and so differ
// only in the addresses that they touch.
struct BlockKind {
  Count example = 0;
  Count count = 0;
  // How many lie in each run of `segment_length` clusters, in the order of dispatch.
  std::vector<Count> by_segment{};
};

Count segment_length(const Launch& launch);

// The commonest first, of a launch of several clusters. They may leave clusters out: rare kinds,
// and all but the first and the last if no PE gets a second block. Unless the workload is exact, a
// large launch is counted in a sample, or by its first and last if its clusters are very long.
std::vector<BlockKind> block_kinds(const Workload& workload, const Kernel& kernel,
                                   const Launch& launch);

}  // namespace tilesim
