#include "sim/ops/attention/decode_grid.hpp"

#include <algorithm>

namespace tilesim {
namespace {

FlashMask decode_mask(const AttentionProblem& problem, bool cuts_tiles) {
  const bool one_query = std::ranges::max(problem.seq_q) == 1;
  return {problem.window, problem.causal && !one_query, cuts_tiles,
          one_query ? std::nullopt : std::optional(problem.group())};
}

// A GPU's grid, with the partitions fastest. Blocks past the end of a short sequence have nothing
// to do.
class DecodeGrid {
 public:
  DecodeGrid(const KernelRequest& request, AttentionProblem problem)
      : problem_(std::move(problem)),
        lengths_(problem_),
        order_(request, problem_, 1, problem_.kv_heads),
        tile_m_(*request.tiling.tile_m),
        tile_n_(*request.tiling.tile_n),
        partition_(*attention_tiling(request.tiling).partition),
        row_tiles_(ceil_div(problem_.packed_rows(), tile_m_)) {
    for (Count sequence = 0; sequence < different_sequences(); ++sequence) {
      const Count keys = keys_of(sequence).size().constant().value();
      parts_of_sequences_.push_back(ceil_div(keys, partition_));
      parts_ = std::max(parts_, parts_of_sequences_.back());
      cuts_tiles_ = cuts_tiles_ || keys % tile_n_ != 0;
    }
    cuts_tiles_ = cuts_tiles_ || (parts_ > 1 && partition_ % tile_n_ != 0);
  }

  // A KV head stays in one SIP, so that its partitions can be merged there.
  DecodeTasks over(Count sips) const {
    return {{GroupShares::even(sips, problem_.kv_heads * problem_.batch, parts_ * row_tiles_),
             *this, decode_mask(problem_, cuts_tiles_),
             fewest_rows(problem_.seq_q, problem_.group(), tile_m_), different_sequences() > 1},
            parts_of_sequences_,
            parts_ > 1};
  }

  FlashTask operator()(RoleBuilder& role, const Index& task) const {
    const Index part = role.let("part", task % parts_);
    const auto [matrix, tile] =
        skips_tiles() ? order_.place(role, task, problem_.kv_heads * problem_.batch, row_tiles_)
                      : std::pair{task / (parts_ * row_tiles_), task / parts_ % row_tiles_};
    const Index row = role.let("row", tile * tile_m_);
    const Index head = role.let("kv_head", matrix);
    const Index sequence = role.let("sequence", head / problem_.kv_heads);
    const Index rows = role.let("q_rows", lengths_.queries_of(sequence) * problem_.group());
    const Span<Index> all = keys_of(sequence, skips_tiles() ? row / problem_.group() : 0);
    const Index begin = role.let("first_key", all.begin + part * partition_);
    const bool is_whole = parts_ > 1 && (all.size() % partition_).is(0);
    const Index end = role.let("end_key", parts_ == 1 ? all.end : min(begin + partition_, all.end));
    const Index seen =
        skips_tiles() && problem_.causal
            ? position_of(sequence) + cdiv(min(row + tile_m_, rows), problem_.group())
            : end;
    const Index steps = cdiv(is_whole ? partition_ : seen - begin, tile_n_);
    return {.q_matrix = head,
            .q_row = row,
            .q_rows = rows,
            .kv_matrix = head,
            .first_key = begin,
            .end_key = end,
            .steps = role.let("steps", has_short_tiles() ? choose(row < rows, steps, 0) : steps),
            .position = role.let("position", position_of(sequence)),
            .rows_above = row,
            .has_later_queries = lengths_.queries_of(sequence) > 1,
            .part = part,
            .first_partial = head * problem_.packed_rows() + row};
  }

 private:
  Count different_sequences() const {
    return std::max(std::ssize(problem_.seq_q), std::ssize(problem_.seq_kv));
  }

  // Whether a sequence can have fewer tiles of rows than the grid.
  bool has_short_tiles() const { return problem_.seq_q.size() > 1 && row_tiles_ > 1; }

  // Whether a tile of rows leaves out the keys that it cannot see. A merge would expect them all.
  bool skips_tiles() const {
    return parts_ == 1 && row_tiles_ > 1 && std::ranges::max(problem_.seq_q) > 1;
  }

  // Of its first query, among its keys.
  Index position_of(const Index& sequence) const {
    return lengths_.keys_of(sequence) - lengths_.queries_of(sequence);
  }

  // A window starts at a whole tile, unless the first partition would then see none of it.
  Span<Index> keys_of(const Index& sequence, const Index& query = 0) const {
    const Index first =
        problem_.window ? max(position_of(sequence) + query + 1 - *problem_.window, 0) : 0;
    return {partition_ >= tile_n_ ? first / tile_n_ * tile_n_ : first, lengths_.keys_of(sequence)};
  }

  AttentionProblem problem_;
  SequenceLengths lengths_;
  QueryOrder order_;
  Count tile_m_;
  Count tile_n_;
  Count partition_;
  Count row_tiles_;
  std::vector<Count> parts_of_sequences_;
  Count parts_ = 1;
  bool cuts_tiles_ = false;
};

// Each group of PEs takes the keys that it holds, in partitions that count from its first.
class ShardedDecodeGrid {
 public:
  ShardedDecodeGrid(const KernelRequest& request, AttentionProblem problem, const Program& program,
                    const Placement& placement)
      : problem_(std::move(problem)),
        lengths_(problem_),
        tile_m_(*request.tiling.tile_m),
        tile_n_(*request.tiling.tile_n),
        partition_(*attention_tiling(request.tiling).partition),
        work_(program.pes, keys_in_runs(program), placement),
        parts_(static_cast<std::size_t>(problem_.batch * problem_.kv_heads)) {
    for (const Run& run : work_.runs()) {
      const auto first = parts_.begin() + run.matrices.begin;
      first_parts_.push_back(*first);
      std::fill_n(first, run.matrices.size(), first_parts_.back() + parts_of(run));
    }
    work_.number(
        [&](const Run& run) { return run.matrices.size() * row_tiles(run) * parts_of(run); });
  }

  DecodeTasks tasks() const {
    const auto any = [&](const auto& test) { return std::ranges::any_of(work_.runs(), test); };
    const bool cuts_shards = any([&](const Run& run) { return parts_of(run) > 1; });
    const bool cuts_tiles = any([&](const Run& run) { return seen(run).size() % tile_n_ != 0; }) ||
                            (cuts_shards && partition_ % tile_n_ != 0);
    const bool are_alike = std::ranges::count(parts_, parts_.front()) == std::ssize(parts_);
    return {{work_.shares(), *this, decode_mask(problem_, cuts_tiles),
             fewest_rows(problem_.seq_q, problem_.group(), tile_m_), false, work_.level(), true},
            are_alike ? std::vector{parts_.front()} : parts_,
            cuts_shards};
  }

  FlashTask operator()(RoleBuilder& role, const Index& task) const {
    const ShardedWork::Item item = work_.find(role, task);
    const Index& within = item.within;
    const auto of_run = [&](const char* name, const auto& field) {
      return work_.value(role, name, item.run, field);
    };
    const Index parts = of_run("parts", [&](const Run& one) { return parts_of(one); });
    const Index tiles = of_run("row_tiles", [&](const Run& one) { return row_tiles(one); });
    const Index part = role.let("part", within % parts);
    const Index row = role.let("row", within / parts % tiles * tile_m_);
    const Index head = role.let("kv_head", of_run("first_head", [](const Run& one) {
                                             return one.matrices.begin;
                                           }) + within / (parts * tiles));
    const Index sequence = role.let("sequence", head / problem_.kv_heads);
    const Index queries = lengths_.queries_of(sequence);
    const Index begin = role.let("first_key", of_run("shard_begin", [&](const Run& one) {
                                                return seen(one).begin;
                                              }) + part * partition_);
    const Index end = role.let(
        "end_key",
        min(begin + partition_, of_run("shard_end", [](const Run& one) { return one.rows.end; })));
    return {
        .q_matrix = head,
        .q_row = row,
        .q_rows = role.let("q_rows", queries * problem_.group()),
        .kv_matrix = head,
        .first_key = begin,
        .end_key = end,
        .steps = role.let("steps", cdiv(end - begin, tile_n_)),
        .position = role.let("position", lengths_.keys_of(sequence) - queries),
        .rows_above = row,
        .has_later_queries = queries > 1,
        .part = part + of_run("first_part",
                              [&](const Run& one) { return first_parts_[work_.index_of(one)]; }),
        .first_partial = head * problem_.packed_rows() + row};
  }

 private:
  using Run = ShardedWork::Run;

  // K, with as many runs of matrices as can differ in their tasks. Where cubes differ in size, two
  // heads of one sequence may be cut at different keys.
  Tensor keys_in_runs(const Program& program) const {
    const PeSet& pes = program.pes;
    Tensor keys = program.tensors[problem_.k];
    const bool is_even = std::ranges::all_of(
        pes.cubes(), [&](Span<int> cube) { return pes.counts(cube.begin) == pes.counts(0); });
    if (!is_even || problem_.seq_q.size() > 1) {
      keys.ragged.clear();
      for (Count head = 0; head < keys.batch; head += is_even ? problem_.kv_heads : 1) {
        keys.ragged.push_back({problem_.keys_of(head / problem_.kv_heads), keys.extent.columns});
      }
    }
    return keys;
  }

  Count sequence_of(const Run& run) const { return run.matrices.begin / problem_.kv_heads; }
  Span<Count> seen(const Run& run) const {
    const Count first = problem_.visible(sequence_of(run), 0).begin;
    return {std::clamp(first, run.rows.begin, run.rows.end), run.rows.end};
  }
  Count parts_of(const Run& run) const { return ceil_div(seen(run).size(), partition_); }
  Count row_tiles(const Run& run) const {
    return ceil_div(problem_.queries_of(sequence_of(run)) * problem_.group(), tile_m_);
  }

  AttentionProblem problem_;
  SequenceLengths lengths_;
  Count tile_m_;
  Count tile_n_;
  Count partition_;
  ShardedWork work_;
  // Of each KV head, and where those of each run start among them.
  std::vector<Count> parts_;
  std::vector<Count> first_parts_;
};

}  // namespace

DecodeTasks decode_tasks(const KernelRequest& request, const AttentionProblem& problem,
                         const Program& program) {
  const std::optional<Placement> placement = work_placement(problem, program, true);
  return placement ? ShardedDecodeGrid(request, problem, program, *placement).tasks()
                   : DecodeGrid(request, problem).over(program.pes.sips());
}

}  // namespace tilesim
