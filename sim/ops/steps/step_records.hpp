#pragma once

#include <deque>

#include "sim/ops/steps/site.hpp"
#include "sim/ops/steps/step_collectives.hpp"
#include "sim/ops/steps/step_meaning.hpp"
#include "sim/steps/pe_kinds.hpp"

namespace tilesim {

// By tensor, where each PE's shard starts, if its places are noted from there.
using ShardCorners = std::vector<IndexPair>;

// An action that has work, with all that was declared for it.
struct DeclaredAction {
  Action action;
  // Its barrier, which then has had this many arrivals.
  BarrierId barrier{};
  Count phases = 0;
  // Counts the PE's gemm and math steps, or its collectives, up to this one.
  Count issued = 0;
  Copy copy{};
  Message message{};
  std::optional<CompositeStep> composite{};
  StepCollectives::Call collective{};
  std::optional<Collective::Seat> seat{};
};

// The same, with expressions for its numbers.
struct ActionCall {
  Chosen<Barrier> barrier;
  Index phases{};
  Index issued{};
  CopyCall copy{};
  MessageCall message{};
  FormulaJob formula{};
  Chosen<VectorSpec> vector{};
  Index has_seat{};
  Collective::Part part{};
};

ActionCall call_of(const DeclaredAction& declared, const ShardCorners& corners,
                   Site::Numbers& numbers);

// The CPU's wait for what it has started under one handle.
struct WaitCall {
  Chosen<Barrier> barrier;
  Index phases;
  // Whether that includes a store of its own.
  Index fences;
};

WaitCall wait_of(Site::Numbers& numbers, BarrierId barrier = {}, Count phases = 0,
                 bool fences = false);

// What the PEs did at one step.
struct StepRecord {
  // Actions that need the same lines. Most steps have one form, but a name may stand for a value in
  // one round and for a tensor in the next, and collectives of different sizes are cut differently.
  struct Form {
    DeclaredAction example;
    Site site{};
    // Its vector work, by the operations, special operations and bytes that a tile takes.
    std::map<std::tuple<double, double, Count>, VectorId> vectors{};
  };

  // Each has one number: whether the condition holds; and a loop's rounds, how many handles a wait
  // finds unfinished, or which form an action has, counted from 1.
  Site condition;
  Site outcome;
  std::deque<Site> waits;
  std::deque<Form> forms;
  std::map<std::vector<Count>, std::size_t> form_places;
};

// Takes each kind of PE through a launch whose declarations are complete, and notes each step's
// numbers.
class StepRecords {
 public:
  StepRecords(const BoundProgram& bound, const UserLaunch& steps, const PeKinds& kinds,
              bool streams, StepDeclarations& declarations, const StepCollectives& collectives);

  StepRecord& of(const UserStep& step) { return records_[&step]; }
  // Before a role's first line.
  void start(RoleBuilder& role);
  const ShardCorners& corners() const { return corners_; }

 private:
  class Pass;

  void for_each_site(const std::function<void(Site&)>& visit);

  const UserLaunch& steps_;
  const PeKinds& kinds_;
  ShardCorners corners_;
  // What every role works out once, from its PE's number.
  std::vector<std::pair<Variable, Index>> named_;
  std::map<const UserStep*, StepRecord> records_;
};

}  // namespace tilesim
