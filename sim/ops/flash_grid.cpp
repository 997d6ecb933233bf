#include "sim/ops/flash_grid.hpp"

#include <algorithm>
#include <queue>
#include <utility>

namespace tilesim {
namespace {

// With more, each block has so many that taking turns is as even, and needs no table.
constexpr Count kMostTasksDealt = Count{1} << 20;

}  // namespace

TaskDeal::TaskDeal(const FlashGrid& grid, Count blocks, Count tile_n)
    : blocks_(std::min(blocks, grid.tasks)) {
  if (grid.tasks == blocks_ || grid.tasks > kMostTasksDealt) {
    return;
  }
  next_.assign(static_cast<std::size_t>(grid.tasks), grid.tasks);
  using EndAndTask = std::pair<Count, Count>;
  std::priority_queue<EndAndTask, std::vector<EndAndTask>, std::greater<>> running;
  for (Count task = 0; task < grid.tasks; ++task) {
    Count start = 0;
    if (task >= blocks_) {
      start = running.top().first;
      next_[static_cast<std::size_t>(running.top().second)] = task;
      running.pop();
    }
    // Filling and draining take about one step more.
    running.emplace(start + ceil_div(grid.task(task).keys.size(), tile_n) + 1, task);
  }
}

}  // namespace tilesim
