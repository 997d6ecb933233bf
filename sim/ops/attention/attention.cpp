#include <algorithm>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_operation.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/attention/cache_append.hpp"
#include "sim/ops/attention/flash_kernel.hpp"
#include "sim/ops/attention/split_keys.hpp"

namespace tilesim {
namespace {

// Prefill's grid: a task for each query tile of each head of each sequence.
class PrefillGrid {
 public:
  PrefillGrid(const KernelRequest& request, AttentionProblem problem, const Program& program)
      : problem_(std::move(problem)),
        lengths_(problem_),
        tile_m_(*request.tiling.tile_m),
        tile_n_(*request.tiling.tile_n),
        order_(request, problem_, problem_.group(),
               ceil_div<Count>(problem_.kv_heads * problem_.batch, program.pes.sips())),
        heads_alike_(problem_.q_heads * (is_ragged() ? 1 : problem_.batch)) {
    std::vector<Count> first_tasks;
    for (const Count queries : problem_.seq_q) {
      first_tasks.push_back(tasks_);
      tasks_ += ceil_div(queries, tile_m_) * heads_alike_;
    }
    first_tasks_ = {"first_task", std::move(first_tasks)};
    if (const std::optional<Placement> placement = work_placement(problem_, program, false)) {
      sharded_.emplace(program.pes, program.tensors[problem_.o], placement);
      sharded_->number([&](const ShardedWork::Run& run) {
        return run.matrices.size() * ceil_div(run.rows.size(), tile_m_);
      });
    }
  }

  FlashGrid over(Count sips) const {
    const auto is_cut = [&](Count keys) { return keys % tile_n_ != 0; };
    return {sharded_ ? sharded_->shares() : GroupShares::even(sips, tasks_),
            *this,
            {problem_.window, problem_.causal, std::ranges::any_of(problem_.seq_kv, is_cut), 1},
            fewest_rows(problem_.seq_q, 1, tile_m_),
            false,
            sharded_ ? sharded_->level() : Level::Sip,
            sharded_.has_value()};
  }

  FlashTask operator()(RoleBuilder& role, const Index& task) const {
    const auto [sequence, head, row, end_row] =
        sharded_ ? place_in_shard(role, task) : place_of(role, task);
    const Index queries = lengths_.queries_of(sequence);
    const Index keys = role.let("keys", lengths_.keys_of(sequence));
    const Index position = role.let("position", row + (keys - queries));
    const Index first_key =
        role.let("first_key",
                 problem_.window ? max(position + 1 - *problem_.window, 0) / tile_n_ * tile_n_ : 0);
    const Index seen = problem_.causal ? position + min(end_row - row, tile_m_) : keys;
    return {.q_matrix = head,
            .q_row = row,
            .q_rows = end_row,
            .kv_matrix = role.let("kv_head", head / problem_.group()),
            .first_key = first_key,
            .end_key = keys,
            .steps = role.let("steps", cdiv(seen - first_key, tile_n_)),
            .position = position};
  }

 private:
  struct Place {
    Index sequence;
    // Counted through the whole batch.
    Index head;
    Index row;
    Index end_row;
  };

  bool is_ragged() const { return problem_.seq_q.size() > 1; }

  Place place_of(RoleBuilder& role, const Index& task) const {
    const Index sequence =
        role.let("sequence", is_ragged() ? first_tasks_.count_up_to(task) - 1 : 0);
    const Index within = is_ragged() ? role.let("within", task - first_tasks_[sequence]) : task;
    const Index tiles = role.let("tiles", cdiv(lengths_.queries_of(sequence), tile_m_));
    const auto [turn, tile] = order_.place(role, within, heads_alike_, tiles);
    const Index head = role.let("head", sequence * problem_.q_heads + turn);
    const Index own = is_ragged() ? sequence : head / problem_.q_heads;
    return {own, head, role.let("row", tile * tile_m_), lengths_.queries_of(own)};
  }

  // Under a causal mask a shard's heads take each tile together, which orders the tasks by length.
  Place place_in_shard(RoleBuilder& role, const Index& task) const {
    const auto [run, within] = sharded_->find(role, task);
    const auto heads = sharded_->side(role, "head", run, &ShardedWork::Run::matrices, 1);
    const auto rows = sharded_->side(role, "row", run, &ShardedWork::Run::rows, tile_m_);
    const Index head = role.let(
        "head", heads.first + (problem_.causal ? within % heads.tiles : within / rows.tiles));
    const Index turn = problem_.causal ? within / heads.tiles : within % rows.tiles;
    const Index tile = order_.tile_at(turn, rows.tiles);
    return {head / problem_.q_heads, head, role.let("row", rows.first + tile * tile_m_),
            sharded_->value(role, "end_row", run,
                            [](const ShardedWork::Run& one) { return one.rows.end; })};
  }

  AttentionProblem problem_;
  SequenceLengths lengths_;
  Count tile_m_;
  Count tile_n_;
  QueryOrder order_;
  // Heads go together across sequences only if all have the same tiles.
  Count heads_alike_;
  Lookup first_tasks_;
  Count tasks_ = 0;
  // Absent if no tensor is placed.
  std::optional<ShardedWork> sharded_;
};

}  // namespace

void lower_attention(const KernelRequest& request, Program& program) {
  const FlashLayout layout(request);
  const AttentionProblem problem(request.workload, program, false, layout.rows, layout.key_rows);
  problem.place(request, program);
  add_cache_append(request, problem, program);
  const FlashGrid grid = PrefillGrid(request, problem, program).over(program.pes.sips());
  if (attention_tiling(request.tiling).partition) {
    add_split_launches(request, problem, program, grid);
  } else {
    FlashKernel::add_launch(request, problem, program, grid);
  }
}

}  // namespace tilesim
