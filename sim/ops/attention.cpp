#include <algorithm>

#include "sim/ops/flash_kernel.hpp"

namespace tilesim {
namespace {

// Prefill's grid: a block for each query tile of each head of each sequence, tiles fastest.
class PrefillGrid {
 public:
  PrefillGrid(const KernelRequest& request, AttentionProblem problem)
      : problem_(std::move(problem)),
        tile_m_(*request.tiling.tile_m),
        tile_n_(*request.tiling.tile_n),
        longest_first_(request.style.attention.longest_first),
        heads_together_(request.style.attention.heads_fastest ? problem_.q_heads / problem_.kv_heads
                                                              : 1) {
    for (Count sequence = 0; sequence < problem_.batch; ++sequence) {
      first_block_.push_back(blocks_);
      blocks_ += tiles_of(sequence) * problem_.q_heads;
    }
  }

  Count blocks() const { return blocks_; }

  FlashTask operator()(Count block) const {
    const auto first = std::ranges::upper_bound(first_block_, block) - 1;
    const Count sequence = first - first_block_.begin();
    const Count tiles = tiles_of(sequence);
    const Count within = block - *first;
    const Count head =
        within / (tiles * heads_together_) * heads_together_ + within % heads_together_;
    const Count index = within / heads_together_ % tiles;
    const Count row = (longest_first_ ? tiles - 1 - index : index) * tile_m_;
    const Count keys = problem_.keys_of(sequence);
    const Span<Count> top = problem_.visible(sequence, row);
    const Span<Count> bottom = problem_.visible(sequence, row + tile_m_ - 1);
    return {
        .q_matrix = sequence * problem_.q_heads + head,
        .q_row = row,
        .kv_matrix = sequence * problem_.kv_heads + head / (problem_.q_heads / problem_.kv_heads),
        .keys = {std::max<Count>(top.begin, 0) / tile_n_ * tile_n_,
                 std::min(round_up(bottom.end, tile_n_), keys)},
        .mask = {top.begin, top.end, 1, keys}};
  }

 private:
  Count tiles_of(Count sequence) const { return ceil_div(problem_.queries_of(sequence), tile_m_); }

  AttentionProblem problem_;
  Count tile_m_;
  Count tile_n_;
  bool longest_first_;
  // Heads that take their turn at one query tile before the next.
  Count heads_together_;
  std::vector<Count> first_block_;
  Count blocks_ = 0;
};

}  // namespace

void lower_attention(const KernelRequest& request, Program& program) {
  const Tiling& tiling = request.tiling;
  if (tiling.partition) {
    throw Refusal("partition", "partition is for decoding. Remove it, or use a decoding style.");
  }
  const AttentionProblem problem(request.workload, program, false, FlashKernel::query_rows(request),
                                 FlashKernel::key_rows(request));
  const PrefillGrid grid(request, problem);
  const Count step_flops = 4 * std::min(*tiling.tile_m, std::ranges::max(problem.seq_q)) *
                           *tiling.tile_n * problem.head_dim;
  program.steps = static_cast<double>(program.useful_flops) / static_cast<double>(step_flops) +
                  static_cast<double>(grid.blocks());
  FlashKernel::add_launch(request, problem, program, grid.blocks(), grid);
}

}  // namespace tilesim
