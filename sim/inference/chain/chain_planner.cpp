#include "sim/inference/chain/chain_planner.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// Copies that filled the whole memory would have to save this part of the request's time.
constexpr double kWorthOfMemory = 0.1;
// While a plan does not fit, the price of memory rises this much, this many times at most.
constexpr double kPriceRise = 16;
constexpr int kMostRises = 5;

Bytes rounded_bytes(double bytes) {
  return Bytes(std::llround(std::min(bytes, 0x1p62)));
}

}  // namespace

ChainPlanner::ChainPlanner(const Topology& topology, const std::vector<Pass>& passes,
                           std::vector<double> runs, bool splits_k)
    : device_(topology),
      passes_(passes),
      runs_(std::move(runs)),
      home_orders_{{Home::Scratchpad}, {}},
      streams_(device_.combinations<Sharding>({Sharding::RowWise, Sharding::Replicate})),
      choices_(passes.size()),
      cache_(cache_placements(device_).front()) {
  if (topology.machine.network.sram.capacity > Bytes(0)) {
    home_orders_.insert(home_orders_.end(), {{Home::Sram}, {Home::Scratchpad, Home::Sram}});
  }
  for (const Pass& pass : passes) {
    steps_.emplace_back();
    for (const Stage& stage : pass.stages) {
      steps_.back().emplace_back();
      for (const ModelStep& step : stage.steps) {
        steps_.back().back().emplace_back(device_, stage, step, splits_k);
      }
    }
  }
}

ChainPlanner::Weights::Copy ChainPlanner::copy_of(const KeptMatrices& matrices,
                                                  const Placement& placement) const {
  const Layout layout = device_.layout(placement, Home::Memory);
  const Tensor tensor = tensor_at(matrices.extent, Dtype::I8, layout, matrices.matrices);
  const double size = matrices.size.real();
  double replicas = 1;
  for (const std::size_t level : device_.levels()) {
    replicas *= layout.placement[level] == Sharding::Replicate ? real(device_.members(level)) : 1;
  }
  return {size * device_.share(tensor) / size_of(tensor).real(), size * replicas};
}

ChainPlanner::PassRoutes ChainPlanner::route(std::size_t pass, PassChoice choice,
                                             const Draft& so_far, const Terms& terms) {
  PassRoutes routes;
  for (std::size_t index = 0; index < passes_[pass].stages.size(); ++index) {
    const Stage& stage = passes_[pass].stages[index];
    const double runs = runs_[pass] * real(stage.repeats());
    const double layers = real(std::ranges::max(stage.counts));
    const auto price_of_weights = [&](const KeptMatrices& matrices, const Placement& placement) {
      const auto held = so_far.weights.copies.find(matrices.name);
      const Placement place = device_.layout(placement, Home::Memory).placement;
      if (held != so_far.weights.copies.end() && held->second.contains(place)) {
        return 0.0;
      }
      // A head that shares the embedding finds it cut by columns.
      const bool is_shared = !matrices.name.starts_with(stage.name + " ");
      const Placement usual =
          device_.layout(at_every_level(Sharding::ColumnWise), Home::Memory).placement;
      return is_shared && place == usual
                 ? 0
                 : terms.price * copy_of(matrices, place).fullest * layers / runs;
    };
    routes.stages.push_back(quickest_route(
        device_, stage, steps_[pass][index], moves_,
        {home_orders_[choice.homes], streams_[choice.stream], so_far.cache, price_of_weights,
         terms.price / runs / real(std::ssize(stage.steps) * std::ssize(passes_[pass].stages)),
         terms.distrust}));
    routes.cost += routes.stages.back().cost * runs;
  }
  return routes;
}

void ChainPlanner::hold_weights(std::size_t pass, const PassRoutes& routes,
                                Weights& weights) const {
  for (std::size_t index = 0; index < routes.stages.size(); ++index) {
    const Stage& stage = passes_[pass].stages[index];
    for (const ChainLink& link : routes.stages[index].links) {
      if (link.move) {
        continue;
      }
      if (const std::optional<KeptMatrices>& matrices = stage.steps[link.step].data.weights) {
        const Placement& placement =
            steps_[pass][index][link.step].mappings()[link.choice.mapping].weights;
        weights.copies[matrices->name].emplace(device_.layout(placement, Home::Memory).placement,
                                               copy_of(*matrices, placement));
        weights.owners.emplace(matrices->name, &stage);
      }
    }
  }
}

// The pass that goes second finds the first one's weights there already.
ChainPlanner::Draft ChainPlanner::draft(const Placement& cache, const Terms& terms, bool explores) {
  Draft made{0, cache, std::vector<PassRoutes>(passes_.size())};
  for (std::size_t stage = 0; stage < held_.size(); ++stage) {
    made.cost = std::max(made.cost, terms.price * fullest_cache(cache, stage));
  }
  for (std::size_t turn = 0; turn < passes_.size(); ++turn) {
    const std::size_t pass = terms.decoding_first ? passes_.size() - 1 - turn : turn;
    PassRoutes& best = made.passes[pass] = route(pass, choices_[pass], made, terms);
    for (const auto& [field, count] : {std::pair{&PassChoice::stream, streams_.size()},
                                       {&PassChoice::homes, home_orders_.size()}}) {
      const PassChoice start = choices_[pass];
      for (std::size_t value = 0; value < count && explores; ++value) {
        PassChoice other = start;
        other.*field = value;
        if (PassRoutes routes = value == start.*field ? best : route(pass, other, made, terms);
            routes.cost < best.cost) {
          best = std::move(routes);
          choices_[pass] = other;
        }
      }
    }
    made.cost += best.cost;
    hold_weights(pass, best, made.weights);
  }
  return made;
}

ChainPlanner::Draft ChainPlanner::best_draft(const Terms& terms) {
  Draft best = draft(cache_, terms, true);
  for (const Placement& cache : cache_placements(device_)) {
    if (Draft other = cache == cache_ ? best : draft(cache, terms, false); other.cost < best.cost) {
      best = std::move(other);
    }
  }
  cache_ = best.cache;
  return best;
}

double ChainPlanner::fullest_cache(const Placement& cache, std::size_t pipeline_stage) const {
  double bytes = 0;
  for (const Stage& stage : passes_.front().stages) {
    for (const ModelStep& step : stage.steps) {
      if (step.data.cache) {
        bytes += copy_of(*step.data.cache, cache).fullest * real(stage.counts[pipeline_stage]);
      }
    }
  }
  return bytes;
}

Placed ChainPlanner::placed_by(const Draft& draft, std::size_t pipeline_stage) const {
  const Holdings& held = held_[pipeline_stage];
  const double memories = real(device_.memories());
  // Norms and biases lie beside every PE. States, and experts that no token reaches, are spread
  // evenly.
  double fullest = held.vectors.real() / (device_.machine().network.sliced() ? 1 : memories) +
                   fullest_cache(draft.cache, pipeline_stage);
  double unplaced = (held.weights - held.vectors + held.state).real();
  double copied = 0;
  std::map<std::string, double> counted;
  for (const Stage& stage : passes_.front().stages) {
    for (const ModelStep& step : stage.steps) {
      if (const std::optional<KeptMatrices>& weights = step.data.weights) {
        counted[weights->name] = weights->size.real();
      }
    }
  }
  for (const auto& [name, copies] : draft.weights.copies) {
    const double layers = real(draft.weights.owners.at(name)->counts[pipeline_stage]);
    unplaced -= counted[name] * layers;
    copied -= counted[name] * layers;
    for (const auto& [placement, copy] : copies) {
      fullest += copy.fullest * layers;
      copied += copy.whole * layers;
    }
  }
  // Their usual room is kept free even if they all live on the chip.
  double activations = held.activations.real() / memories;
  for (const PassRoutes& pass : draft.passes) {
    for (const StageRoute& stage : pass.stages) {
      for (const ChainLink& link : stage.links) {
        activations = std::max(activations, link.memory);
      }
    }
  }
  return {rounded_bytes(std::max(copied, 0.0)),
          rounded_bytes(fullest + std::max(unplaced, 0.0) / memories + activations)};
}

std::vector<Placed> ChainPlanner::placed_by(const Draft& draft) const {
  std::vector<Placed> placed;
  placed.reserve(held_.size());
  for (std::size_t stage = 0; stage < held_.size(); ++stage) {
    placed.push_back(placed_by(draft, stage));
  }
  return placed;
}

ChainPlan ChainPlanner::written(const Draft& draft, const Terms& terms) const {
  ChainPlan plan{.passes = passes_, .placed = placed_by(draft)};
  plan.fits = fullest_memory(plan.placed) <= device_.machine().memory.capacity;
  plan.price = usual_price_ * fullest_memory(plan.placed).real();
  for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
    plan.expected.push_back(std::isfinite(draft.cost) ? 0 : HUGE_VAL);
    for (std::size_t index = 0; index < passes_[pass].stages.size(); ++index) {
      const Stage& stage = passes_[pass].stages[index];
      std::vector<ModelStep>& steps = plan.passes[pass].stages[index].steps;
      steps.clear();
      for (const ChainLink& link : draft.passes[pass].stages[index].links) {
        const bool is_last = link.step == stage.steps.size();
        const ModelStep& served = stage.steps[link.step - (is_last ? 1 : 0)];
        steps.push_back(link.move ? MoveCosts::step_of(
                                        *link.move,
                                        (is_last ? "reshard_after_" : "reshard_for_") + served.name,
                                        served)
                                  : steps_[pass][index][link.step].chosen(link.choice));
        if (const Bytes others = rounded_bytes(link.other_scratchpad); others > Bytes(0)) {
          set_key(steps.back().keys, "scratchpad_in_use", print(others.count()) + " B");
        }
        plan.costs.push_back(link.cost);
        plan.expected.back() += link.cost->time(terms.distrust) * real(stage.repeats());
      }
    }
  }
  return plan;
}

ChainPlan ChainPlanner::plan(double distrust) {
  const double capacity = device_.machine().memory.capacity.real();
  if (!terms_) {
    const Draft first = draft(cache_, {}, false);
    const double time = std::isfinite(first.cost) ? first.cost : 0;
    usual_price_ = kWorthOfMemory * time / capacity;
    terms_ = {usual_price_, first.passes.back().cost > first.passes.front().cost};
  }
  Terms terms = *terms_;
  terms.distrust = distrust;
  Draft best = best_draft(terms);
  // Of two that do not fit, the smaller is the better.
  const auto rank = [&](const Draft& one) {
    return std::pair{std::max(fullest_memory(placed_by(one)).real(), capacity), one.cost};
  };
  while (rank(best).first > capacity &&
         terms.price < usual_price_ * std::pow(kPriceRise, kMostRises)) {
    terms.price *= kPriceRise;
    best = best_draft(terms);
    Terms turned = terms;
    turned.decoding_first = !terms.decoding_first;
    if (Draft other = draft(cache_, turned, false); rank(other) < rank(best)) {
      best = std::move(other);
      terms = turned;
    }
  }
  terms_ = terms;
  return written(best, terms);
}

}  // namespace tilesim
