#include "sim/ops/attention/flash_grid.hpp"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

#include "sim/program/schedules.hpp"

namespace tilesim {
namespace {

// With more, each block has so many that taking turns is as even, and needs no table.
constexpr Count kMostTasksDealt = Count{1} << 20;

}  // namespace

Count fewest_rows(const std::vector<Count>& seq_q, Count rows_each, Count tile_m) {
  Count fewest = tile_m;
  for (const Count queries : seq_q) {
    fewest = std::min(fewest, (queries * rows_each - 1) % tile_m + 1);
  }
  return fewest;
}

QueryOrder::QueryOrder(const KernelRequest& request, const AttentionProblem& problem,
                       Count matrices_each, Count most_kv_heads)
    : longest_first_(attention_style(request.style).longest_first),
      together_(attention_style(request.style).heads_fastest ? matrices_each : 1) {
  const std::optional<Bytes> section = attention_style(request.style).causal_section;
  if (section && problem.causal) {
    const Bytes token =
        size_of(request.workload.dtype_of_b(), problem.head_dim + problem.value_dim);
    const Count fitting = section->count() / token.count() / std::ranges::max(problem.seq_kv);
    const auto kv_heads = std::bit_floor(static_cast<std::uint64_t>(std::max<Count>(fitting, 1)));
    together_ = matrices_each * std::min(static_cast<Count>(kv_heads), most_kv_heads);
  }
}

std::pair<Index, Index> QueryOrder::place(RoleBuilder& role, const Index& task, Count matrices,
                                          const Index& tiles) const {
  const Index section = tiles * together_;
  const Index first = task / section * together_;
  const Index heads =
      matrices % together_ == 0 ? together_ : role.let("heads", min(matrices - first, together_));
  const Index rest = task % section;
  return {first + rest % heads, tile_at(rest / heads, tiles)};
}

void TaskDeal::balance(const FlashGrid& grid) {
  if (is_one_each() || tasks_.total() > kMostTasksDealt) {
    return;
  }
  std::vector<Count> next(static_cast<std::size_t>(tasks_.total()), tasks_.total());
  bool is_in_turn = true;
  RoleBuilder unwritten("", 0);
  for (Count group = 0; group < tasks_.groups(); ++group) {
    using EndAndTask = std::pair<Count, Count>;
    std::priority_queue<EndAndTask, std::vector<EndAndTask>, std::greater<>> running;
    const Count blocks = blocks_.of(group).size();
    for (Count task = tasks_.of(group).begin; task < tasks_.of(group).end; ++task) {
      Count start = 0;
      if (std::ssize(running) == blocks) {
        const auto [end, before] = running.top();
        running.pop();
        start = end;
        next[static_cast<std::size_t>(before)] = task;
        is_in_turn = is_in_turn && task == before + blocks;
      }
      // Filling and draining take about one step more.
      running.emplace(start + grid.task(unwritten, task).steps.constant().value() + 1, task);
    }
  }
  if (!is_in_turn) {
    next_ = Lookup("next_task", std::move(next));
  }
}

void TaskDeal::loop(RoleBuilder& role, const RoleBuilder::LoopBody& body) const {
  const Index group = role.let("group", owner_of(blocks_, cluster_index()));
  const Span<Index> tasks = share_of(tasks_, group);
  const Span<Index> blocks = share_of(blocks_, group);
  const Index first = tasks.begin + cluster_index() - blocks.begin;
  if (is_on_demand_) {
    role.loop_on_demand("task", first, tasks.end, blocks.size(), body);
    return;
  }
  if (!next_) {
    role.loop("task", first, tasks.end, blocks.size(), body);
    return;
  }
  const Variable task = role.variable("task", first);
  role.loop_while(task < tasks_.total(), [&] {
    body(task);
    role.set(task, (*next_)[task]);
  });
}

}  // namespace tilesim
