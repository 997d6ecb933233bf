#pragma once

#include <vector>

#include "sim/ops/attention/attention_problem.hpp"
#include "sim/ops/attention/flash_grid.hpp"
#include "sim/ops/attention/flash_layout.hpp"
#include "sim/ops/attention/online_softmax.hpp"
#include "sim/ops/spills.hpp"

namespace tilesim {

// Where partitions leave normalised partial results, and the log2 weight of each.
struct PartialTensors {
  TensorId values;
  TensorId weights;
  // A matrix is then one partition of a head of O. Otherwise it is all partitions of one row.
  bool are_like_o = false;
};

// Flash attention, for prefill and decoding: S = Q K^T, online softmax, O += P V.
class FlashKernel {
 public:
  // Without partial tensors, results go to O.
  static void add_launch(const KernelRequest& request, const AttentionProblem& problem,
                         Program& program, FlashGrid grid, PartialTensors partials = {});

 private:
  FlashKernel(const KernelRequest& request, const AttentionProblem& problem, Program& program,
              Launch& launch, FlashGrid grid, PartialTensors partials);

  // The first three load for themselves; the others have a producer.
  enum class Loop { Ring, OneBuffer, Alternating, InTurn, PingPong };

  // The ring of K or of V. A latent V is K's ring, with no load of its own.
  struct Operand {
    BufferId buffer;
    CopyId load;
    BarrierId full;
    BarrierId empty;
    // Stores a tile that was loaded into registers.
    VectorId stage;
  };

  struct MaskedOrNot {
    VectorId plain;
    // No id if nothing is ever masked.
    VectorId masked;
  };

  // The part of the query tile that one role computes.
  struct Band {
    Count first_row = 0;
    // The most of its rows that any task has.
    Count live_rows = 0;
    CopyId load_q;
    BarrierId q_loaded;
    BarrierId turn;
    BarrierId next_turn;
    MmaId scores;
    MmaId values;
    VectorId clear;
    // Where something else happens in the middle of a softmax, `softmax` is only its start.
    MaskedOrNot softmax;
    VectorId end_softmax;
    VectorId normalize;
    VectorId convert;
    CopyId store;
    CopyId store_weight;
    SpillTraffic spills;
  };

  // A producer's search for the sequence of its task.
  struct Scan {
    CopyId load;
    BarrierId loaded;
    VectorId sum;
    // The KV heads of the sequences that one pass covers.
    Count heads = 1;
    Variable first{"first_pass"};
    Variable passes{"passes"};
  };

  // A role at work on one task.
  struct Work {
    RoleBuilder& role;
    FlashTask task;
    // By this block, before the task.
    Index tasks_done;
    Index steps_done;
  };

  // flash_declarations.cpp
  static Loop loop_of(const KernelRequest& request, const FlashLayout& layout);
  bool has_producer() const { return loop_ == Loop::InTurn || loop_ == Loop::PingPong; }
  void declare_operands(const KernelRequest& request, const AttentionProblem& problem,
                        Program& program, Launch& launch);
  void declare_page_table(const AttentionProblem& problem, Program& program, Launch& launch);
  void declare_scan(const KernelRequest& request, const AttentionProblem& problem, Program& program,
                    Launch& launch);
  Band declare_band(const KernelRequest& request, const AttentionProblem& problem,
                    const Program& program, Launch& launch, Count first_row) const;
  void declare_softmax(const KernelRequest& request, Launch& launch, const Meaning& step,
                       Band& band) const;
  void declare_results(const KernelRequest& request, const AttentionProblem& problem,
                       const Program& program, Launch& launch, const OnlineSoftmax& softmax,
                       Band& band) const;

  // flash_kernel.cpp
  // A role that sets itself up, and does `body` for each of its block's tasks.
  Role role_of(const std::string& name, Count warps,
               const std::function<void(const Work&)>& body) const;
  // Where a step of the task lies in the rings of K and V.
  RingPlace place_of(const Work& work, const Index& step, const std::string& slot = "slot") const;
  void load_tile(const Work& work, const Operand& operand, const Index& step,
                 const Index& slot = 0) const;
  // Between a band's rows of the task and Q or O.
  void copy_rows(const Work& work, const Band& band, CopyId spec, BarrierId barrier) const;
  void look_up_pages(const Work& work) const;
  // Starts QK, and moves the step's spills under it.
  void start_scores(const Work& work, const Band& band, const Index& slot = 0) const;
  // `inner`: the step is known to lie before the diagonal and the last key.
  void start_softmax(const Work& work, const Band& band, const Index& step,
                     bool inner = false) const;
  void finish(const Work& work, const Band& band) const;

  // flash_self_loading.cpp
  void load_and_compute(const Work& work) const;
  void ring_loops(const Work& work) const;
  void ring_loop(const Work& work, const Span<Index>& steps, bool inner) const;
  void one_buffer_step(const Work& work, const Index& step) const;
  void alternating_step(const Work& work, const Index& step) const;

  // flash_specialised.cpp
  void produce(const Work& work) const;
  void scan_lengths(const Work& work) const;
  void refill(const Work& work, const Operand& operand, const Index& step) const;
  void consume(const Work& work, const Band& band) const;
  void in_turn_step(const Work& work, const Band& band, const Index& step) const;
  void ping_pong_loop(const Work& work, const Band& band) const;

  FlashGrid grid_;
  TaskDeal deal_;
  PartialTensors partials_;
  FlashLayout layout_;
  Count tile_n_;
  Loop loop_;
  CopyMethod load_method_;
  PipelineShape shape_;
  bool separate_diagonal_;
  bool queries_first_;
  bool serialised_ = false;
  bool short_of_registers_ = false;

  Operand k_;
  Operand v_;
  std::vector<Band> bands_;
  VectorId setup_;
  VectorId next_task_;
  VectorId pass_cache_;
  Variable spill_trips_{"spill_trips"};
  // For a block that goes on to another task.
  BarrierId q_free_;
  BarrierId stored_;
  Count page_size_;
  CopyId load_pages_;
  BarrierId pages_loaded_;
  Scan scan_;
};

}  // namespace tilesim
