#pragma once

#include <functional>
#include <vector>

#include "sim/ops/attention_problem.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/spills.hpp"

namespace tilesim {

// One block's share of attention: a tile of queries against a run of keys.
struct FlashTask {
  Count q_matrix = 0;
  Count q_row = 0;
  Count kv_matrix = 0;
  // Empty for a block with nothing to do.
  Span<Count> keys;
  // For the tile's first row, in key positions.
  Mask mask;
  // For partial results: the row to write, and the matrix and number of the tile's heads.
  Count part = 0;
  Span<Count> heads{};
};

// Where decoding leaves normalised partial results, and the log2 weight of each.
struct PartialTensors {
  TensorId values;
  TensorId weights;
};

// Flash attention's loop, for prefill and decoding: S = Q K^T, online softmax, O += P V.
class FlashKernel {
 public:
  using TaskOf = std::function<FlashTask(Count block)>;

  // The rows of Q that one role handles, and of K and V that one copy brings.
  static Count query_rows(const KernelRequest& request);
  static Count key_rows(const KernelRequest& request);

  // Adds a launch of `blocks` blocks. Without partial tensors, results go to O.
  static void add_launch(const KernelRequest& request, const AttentionProblem& problem,
                         Program& program, Count blocks, TaskOf task_of,
                         PartialTensors partials = {});

  FlashKernel(const KernelRequest& request, const AttentionProblem& problem, Program& program,
              Launch& launch, TaskOf task_of, PartialTensors partials);

 private:
  // The ring of K or of V.
  struct Operand {
    BufferId buffer;
    CopyId load;
    BarrierId full;
    BarrierId empty;
  };

  // The part of the query tile that one role computes.
  struct Band {
    Count first_row = 0;
    CopyId load_q;
    BarrierId q_loaded;
    ProductId scores;
    ProductId values;
    VectorId clear_sum;
    VectorId clear_statistics;
    VectorId softmax;
    VectorId masked_softmax;
    VectorId normalize;
    VectorId convert;
    CopyId store;
    CopyId store_weight;
    SpillTraffic spills;
  };

  struct Progress {
    Count block;
    FlashTask task;
    RingCursor loading;
    RingCursor computing;
    Count spill_trips = 0;
  };

  void declare_operands(const KernelRequest& request, const AttentionProblem& problem,
                        Program& program, Launch& launch, CopyMethod method, Count bands);
  Band declare_band(const KernelRequest& request, const AttentionProblem& problem,
                    const Program& program, Launch& launch, CopyMethod method) const;

  Script producer(BlockIndex block) const;
  Script consumer(std::size_t band_index, BlockIndex block) const;
  Script look_up_pages(const FlashTask& task) const;
  Script load_queries(const Band& band, const FlashTask& task) const;
  Script consume(const Band& band, Progress& progress) const;
  Script load_and_compute(const Band& band, Span<Count> keys, Progress& progress) const;
  Script finish(const Band& band, const FlashTask& task) const;

  // The copy of the page that starts `row` rows into the tile at `key`.
  static Copy load(const Operand& operand, const FlashTask& task, Count key, Count row, int slot);
  Vector softmax(const Band& band, const FlashTask& task, Count key) const;
  // The first key of the tiles that reach the causal diagonal.
  Count diagonal(const FlashTask& task) const;

  TaskOf task_of_;
  PartialTensors partials_;
  Count band_rows_;
  Count tile_n_;
  Count key_rows_;
  ProductMethod product_method_;
  PipelineShape shape_;
  bool has_producer_;
  bool separate_diagonal_;
  // With one stage, V waits until K is done with the buffer that they share.
  bool late_v_ = false;

  Operand k_;
  Operand v_;
  std::vector<Band> bands_;
  VectorId setup_;
  Count page_size_ = 0;
  CopyId load_pages_;
  BarrierId pages_loaded_;
};

}  // namespace tilesim
