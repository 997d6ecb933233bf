#pragma once

#include <deque>

#include "sim/inference/chain/placed.hpp"
#include "sim/inference/chain/stage_search.hpp"

// Where a model's tensors lie on a device, from the embedding to the head and from prefill to
// decoding.
namespace tilesim {

struct ChainPlan {
  // With the keys that place each step, and with the reshards among them.
  std::vector<Pass> passes;
  // One for each of those steps, in order.
  std::vector<Cost*> costs;
  // In seconds, for each pass. Infinite if there is no plan.
  std::vector<double> expected;
  // What the copies must gain to be worth their room, in seconds of the whole request.
  double price = 0;
  // For each stage of the pipeline.
  std::vector<Placed> placed;
  bool fits = false;
};

class ChainPlanner {
 public:
  // `runs` says how often each pass runs. The topology and the passes must outlive the planner.
  ChainPlanner(const Topology& topology, const std::vector<Pass>& passes, std::vector<double> runs,
               bool splits_k);

  // The best by what is known so far. Estimates count `distrust` times.
  ChainPlan plan(double distrust = 1);

 private:
  // The placements of each matrix of weights, with its bytes in the fullest memory under each.
  struct Weights {
    // Of one layer.
    struct Copy {
      double fullest;
      double whole;
    };
    std::map<std::string, std::map<Placement, Copy>> copies;
    // The first stage that uses each.
    std::map<std::string, const Stage*> owners;
  };
  struct PassChoice {
    std::size_t homes = 0;
    std::size_t stream = 0;
  };
  struct PassRoutes {
    double cost = 0;
    std::vector<StageRoute> stages;
  };
  struct Draft {
    double cost = 0;
    Placement cache{};
    std::vector<PassRoutes> passes;
    Weights weights;
  };
  // The price is in seconds for each byte of the fullest memory.
  struct Terms {
    double price = 0;
    bool decoding_first = false;
    double distrust = 1;
  };

  Weights::Copy copy_of(const KeptMatrices& matrices, const Placement& placement) const;
  PassRoutes route(std::size_t pass, PassChoice choice, const Draft& so_far, const Terms& terms);
  void hold_weights(std::size_t pass, const PassRoutes& routes, Weights& weights) const;
  // `explores` says whether each pass's choice is looked for, or is the last one.
  Draft draft(const Placement& cache, const Terms& terms, bool explores);
  Draft best_draft(const Terms& terms);
  double fullest_cache(const Placement& cache, std::size_t pipeline_stage) const;
  Placed placed_by(const Draft& draft, std::size_t pipeline_stage) const;
  std::vector<Placed> placed_by(const Draft& draft) const;
  ChainPlan written(const Draft& draft, const Terms& terms) const;

  Device device_;
  const std::vector<Pass>& passes_;
  std::vector<double> runs_;
  // For each stage of the pipeline.
  std::vector<Holdings> held_ = holdings_by_stage(passes_);
  // Of each step of each stage of each pass.
  std::deque<std::deque<std::deque<StepCosts>>> steps_;
  MoveCosts moves_{device_};
  std::vector<std::vector<Home>> home_orders_;
  std::vector<Placement> streams_;

  // What the last plan settled on, which the next starts from.
  std::vector<PassChoice> choices_;
  Placement cache_;
  std::optional<Terms> terms_;
  // The price while everything fits.
  double usual_price_ = 0;
};

}  // namespace tilesim
