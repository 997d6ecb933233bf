#pragma once

#include <functional>
#include <vector>

#include "sim/program/instruction.hpp"
#include "sim/schedule/shares.hpp"

namespace tilesim {

// A tile of queries against a run of keys.
struct FlashTask {
  Count q_matrix = 0;
  Count q_row = 0;
  Count kv_matrix = 0;
  // Empty if there is nothing to do.
  Span<Count> keys;
  // For the tile's first row, in key positions.
  Mask mask;
  // For partial results: the row to write, and the matrix and number of the tile's heads.
  Count part = 0;
  Span<Count> heads{};
};

// All the tasks of a launch, in the order that they start.
struct FlashGrid {
  Count tasks = 0;
  std::function<FlashTask(Count)> task;
};

// Which block does which tasks. Block i starts with task i.
class TaskDeal {
 public:
  TaskDeal() = default;
  // The tasks go round the blocks in turn.
  explicit TaskDeal(Count blocks) : blocks_(blocks) {}
  // A block that finishes takes the next task left, as it would from a counter in memory.
  // Finishing times are reckoned in steps.
  TaskDeal(const FlashGrid& grid, Count blocks, Count tile_n);

  // The same block's next task; at least `grid.tasks` if it has none.
  Count after(Count task) const {
    return next_.empty() ? task + blocks_ : next_[static_cast<std::size_t>(task)];
  }

 private:
  Count blocks_ = 0;
  // Empty if the tasks go round the blocks in turn.
  std::vector<Count> next_;
};

}  // namespace tilesim
