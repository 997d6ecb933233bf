#include "sim/inference/chain/chain_trials.hpp"

#include <cmath>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

constexpr int kMostTrials = 4;
// Plans that turn out not to run are not counted among those, up to this many.
constexpr int kMostFailures = 12;
// Another plan is tried if it promises a pass this much quicker.
constexpr double kWorthTrying = 0.97;
// The last plan joins the best parts of the others, and so prefers times that are known.
constexpr double kLastDistrust = 1.25;

struct Trial {
  ChainPlan plan;
  std::vector<double> times{};
  double total = 0;

  // One that fits beats one that does not.
  auto rank() const { return std::tuple{std::isinf(total), !plan.fits, total + plan.price}; }
};

Trial tried(ChainPlan plan, const std::vector<double>& runs, const StepTimer& timer) {
  Trial trial{std::move(plan)};
  const std::vector<double> times = timer(trial.plan.passes);
  std::size_t index = 0;
  for (const Pass& pass : trial.plan.passes) {
    double sum = 0;
    for (const Stage& stage : pass.stages) {
      for (std::size_t step = 0; step < stage.steps.size(); ++step, ++index) {
        sum += times[index] * real(stage.repeats());
        if (!trial.plan.costs.empty()) {
          trial.plan.costs[index]->learn(times[index]);
        }
      }
    }
    trial.total += sum * runs[trial.times.size()];
    trial.times.push_back(sum);
  }
  return trial;
}

bool promises_more(const ChainPlan& plan, const Trial& best) {
  for (std::size_t pass = 0; pass < best.times.size(); ++pass) {
    if (plan.expected[pass] < kWorthTrying * best.times[pass]) {
      return true;
    }
  }
  return plan.fits && !best.plan.fits;
}

}  // namespace

Chain quickest_chain(const Topology& topology, const std::vector<Pass>& passes,
                     const std::vector<double>& runs, bool splits_k, const StepTimer& timer) {
  ChainPlanner planner(topology, passes, runs, splits_k);
  std::optional<Trial> best;
  const auto attempt = [&](ChainPlan plan) {
    if (std::isinf(plan.expected.front())) {
      return false;
    }
    Trial trial = tried(std::move(plan), runs, timer);
    const bool can_run = std::isfinite(trial.total);
    if (!best || std::isinf(best->total) || trial.rank() < best->rank()) {
      best = std::move(trial);
    }
    return can_run;
  };
  int trials = 0;
  for (int failures = 0; trials < kMostTrials && failures < kMostFailures;) {
    ChainPlan plan = planner.plan();
    if (std::isinf(plan.expected.front()) || (trials > 0 && !promises_more(plan, *best))) {
      break;
    }
    ++(attempt(std::move(plan)) ? trials : failures);
  }
  if (trials > 1) {
    attempt(planner.plan(kLastDistrust));
  }
  require(best.has_value(), "every step has a mapping");
  // With all of them in a memory that every PE shares, no activation needs to move.
  if (!topology.machine.network.sliced() && tried({passes}, runs, timer).total <= best->total) {
    return {passes, {}};
  }
  return {std::move(best->plan.passes), best->plan.placed};
}

}  // namespace tilesim
