#pragma once

#include <array>
#include <optional>

#include "sim/engine/engine.hpp"
#include "sim/ops/workload.hpp"

namespace tilesim {

// The least that one cluster takes of the machine, wherever and whenever it runs.
struct BlockDemand {
  // How long it holds its place.
  Time residence{};
  // For each kind of resource within a PE, over all its blocks.
  std::array<Time, kResourceKindCount> busy{};
  Bytes loaded;
  Count mmas = 0;
};

// Runs a launch's clusters one at a time, on PEs of their own. Every load hits the nearest cache,
// nothing outside the PE has a limit, no lock is waited for, and the clock does not droop.
class LoneBlocks {
 public:
  // The program and its launch must outlive this.
  LoneBlocks(const Machine& machine, const Workload& workload, const Program& program,
             const Launch& launch);

  // Absent if it cannot run alone.
  std::optional<BlockDemand> demand_of(Count cluster);

 private:
  const Launch& launch_;
  Topology ideal_;
  Program program_;
  RunOptions options_;
};

}  // namespace tilesim
