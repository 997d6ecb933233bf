#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "sim/ops/attention/attention_problem.hpp"
#include "sim/ops/lowering.hpp"
#include "sim/program/role_builder.hpp"

namespace tilesim {

// The lengths of a batch's sequences, as a kernel looks them up.
class SequenceLengths {
 public:
  explicit SequenceLengths(const AttentionProblem& problem)
      : queries_("seq_q", problem.seq_q), keys_("seq_kv", problem.seq_kv) {}

  Index queries_of(const Index& sequence) const { return queries_[sequence]; }
  Index keys_of(const Index& sequence) const { return keys_[sequence]; }

 private:
  Lookup queries_;
  Lookup keys_;
};

// What can hide a key from a query, anywhere in a launch.
struct FlashMask {
  std::optional<Count> window{};
  bool causal = false;
  // Whether a task's last tile can reach past its keys.
  bool ragged = false;
  // The adjacent rows of Q that belong to one query. Absent: all of them do.
  std::optional<Count> rows_each{};

  bool any() const { return window || causal || ragged; }
};

// A tile of queries against a run of keys.
struct FlashTask {
  Index q_matrix{};
  Index q_row{};
  // Where its rows of that matrix of Q and O end.
  Index q_rows{};
  Index kv_matrix{};
  Index first_key{};
  Index end_key{};
  // Tiles of keys. At most 0 if there is nothing to do.
  Index steps{};
  // A query's place among the keys, and its first row counted back from the tile's.
  Index position{};
  Index rows_above{};
  // If not, the rows that pad the query's tile need no mask of their own.
  Index has_later_queries = 1;
  // For partial results: the row to write, and the matrix for the tile's first row.
  Index part{};
  Index first_partial{};
};

// All the tasks of a launch, in the order that they start.
struct FlashGrid {
  GroupShares tasks;
  // Writes the lines that work a task out. Of a known task, every number is known.
  std::function<FlashTask(RoleBuilder&, const Index&)> task;
  FlashMask mask{};
  // The fewest rows of Q that a tile has.
  Count fewest_rows = 1;
  bool has_empty_tasks = false;
  // The groups that share the tasks.
  Level level = Level::Sip;
  // Whether a tile can reach past its task's rows or keys, into another's.
  bool overhangs = false;
  // Moves a load of a task's keys to where they lie, if that is not in a matrix of their own.
  std::function<void(RoleBuilder&, const FlashTask&, CopyCall&)> locate_keys{};
};

// The shortest tile of any sequence, whose queries have `rows_each` rows.
Count fewest_rows(const std::vector<Count>& seq_q, Count rows_each, Count tile_m);

// The order in which blocks take the query tiles of the matrices of Q.
class QueryOrder {
 public:
  // Q has `matrices_each` matrices for each KV head. Up to `most_kv_heads` go together.
  QueryOrder(const KernelRequest& request, const AttentionProblem& problem, Count matrices_each,
             Count most_kv_heads);

  // The matrix and the tile of a task, among `matrices` that have `tiles` each.
  std::pair<Index, Index> place(RoleBuilder& role, const Index& task, Count matrices,
                                const Index& tiles) const;
  Index tile_at(const Index& turn, const Index& tiles) const {
    return longest_first_ ? tiles - 1 - turn : turn;
  }

 private:
  bool longest_first_;
  // Matrices that take their turn at one query tile before the next.
  Count together_;
};

// Which block does which of its group's tasks. A group's first blocks start with its first tasks.
class TaskDeal {
 public:
  TaskDeal() = default;
  // The tasks go round the blocks in turn.
  TaskDeal(GroupShares tasks, GroupShares blocks)
      : tasks_(std::move(tasks)), blocks_(std::move(blocks)) {}

  // Instead, a block that finishes takes the next task left, from a counter in memory.
  void deal_on_demand() { is_on_demand_ = true; }
  // The same, but worked out beforehand, with finishing times that are reckoned in steps.
  void balance(const FlashGrid& grid);

  // If so, a block's task has the block's own number.
  bool is_one_each() const { return tasks_.total() == blocks_.total(); }
  // Writes a loop over the tasks of the role's block.
  void loop(RoleBuilder& role, const RoleBuilder::LoopBody& body) const;

 private:
  GroupShares tasks_;
  GroupShares blocks_;
  // The same block's next task, or the number of all tasks. Absent if they go round in turn.
  std::optional<Lookup> next_;
  bool is_on_demand_ = false;
};

}  // namespace tilesim
