#include "sim/inference/chain/chain_costs.hpp"

#include <algorithm>
#include <cmath>

#include "sim/ops/reshard/reshard_plan.hpp"
#include "sim/ops/sharded_work.hpp"

namespace tilesim {
namespace {

// Estimates leave out the same things in every way to run a step, so the others are scaled as the
// simulated ones were. A time further off than this is that way's own fault.
constexpr double kMostBias = 1.3;
// A kernel that reads far away waits for about this many round trips.
constexpr double kExposedTrips = 4;

void name_homes(Settings& keys, const std::vector<std::pair<std::string, Home>>& tensors) {
  for (const auto& [key, home] :
       {std::pair{"in_scratchpad", Home::Scratchpad}, {"in_sram", Home::Sram}}) {
    std::vector<std::string> names;
    for (const auto& tensor : tensors) {
      if (tensor.second == home) {
        names.push_back(tensor.first);
      }
    }
    if (!names.empty()) {
      set_key(keys, key, print_value(names));
    }
  }
}

}  // namespace

double Cost::time(double distrust) const {
  return simulated_ ? *simulated_ : estimate_ * distrust * std::min(bias_->value_or(1), kMostBias);
}

void Cost::learn(double simulated) {
  simulated_ = simulated;
  if (std::isfinite(simulated) && estimate_ > 0) {
    *bias_ = std::min(bias_->value_or(HUGE_VAL), simulated / estimate_);
  }
}

StepCosts::StepCosts(const Device& device, const Stage& stage, const ModelStep& step, bool splits_k)
    : device_(device),
      stage_(stage),
      step_(step),
      mappings_(mappings_of(device, stage, step, splits_k)) {}

// Rows that are picked at random are as good as interleaved, wherever they are cut.
Placement StepCosts::as_read(const OperandMapping& operand, const Layout& layout,
                             bool by_rows) const {
  const Placement found = device_.as_found(layout, operand.beside);
  const auto* cut = std::ranges::find_if(found, [](Sharding level) {
    return level == Sharding::RowWise || level == Sharding::BlockWise;
  });
  return operand.picked_rows == 0 || by_rows
             ? found
             : down_to(found, static_cast<Level>(cut - found.begin()));
}

const StepCosts::Access& StepCosts::access(std::size_t mapping, std::size_t operand,
                                           const Layout& layout) {
  const auto [known, is_new] = accesses_.try_emplace({mapping, operand, layout});
  if (!is_new) {
    return known->second;
  }
  const StepMapping& way = mappings_[mapping];
  const bool writes = operand == way.reads.size();
  const OperandMapping use = writes ? OperandMapping{way.result} : way.reads[operand];
  Activations parts = writes ? Activations{} : step_.data.reads[operand].parts;
  for (const StepOperand& result : step_.data.writes) {
    parts = writes ? both(parts, result.parts) : parts;
  }
  Access& total = known->second = {0, true};
  double trip = 0;
  for (const std::size_t part : parts) {
    const Activation& activation = stage_.activations[part];
    const Count rows = use.picked_rows > 0 ? ceil_div<Count>(use.picked_rows, std::ssize(parts))
                       : writes            ? activation.extent.rows
                                           : activation.needed_rows;
    const auto from = [&](const Layout& place) {
      return device_.exchange().access(
          tensor_at({rows, activation.extent.columns}, activation.dtype, place), use.readers);
    };
    const ExchangeModel::Estimate there = from({as_read(use, layout, false), layout.home});
    const ExchangeModel::Estimate usual = from({use.beside});
    total.delay += there.streaming - usual.streaming;
    total.is_local = total.is_local && there.is_local;
    trip = (there.round_trip - usual.round_trip) * (there.is_local ? 1 : kExposedTrips);
  }
  total.delay += trip;
  return total;
}

bool StepCosts::can_read(std::size_t mapping, std::size_t operand, const Layout& layout) {
  const OperandMapping& use = mappings_[mapping].reads[operand];
  if (layout == device_.layout(use.beside, layout.home)) {
    return true;
  }
  // What is changed in place must be changed in every replica.
  return !step_.data.in_place && (!use.key.empty() || access(mapping, operand, layout).is_local);
}

Cost& StepCosts::cost_of(const StepChoice& choice) {
  if (const auto known = costs_.find(choice); known != costs_.end()) {
    return known->second;
  }
  const StepMapping& way = mappings_[choice.mapping];
  // A nearer home shortens only what the kernel waited for, but a longer way adds to all of it.
  double gain = 0;
  double loss = 0;
  for (std::size_t operand = 0; operand <= way.reads.size(); ++operand) {
    const Layout layout = operand < way.reads.size() ? choice.reads[operand]
                                                     : device_.layout(way.result, choice.home);
    const double delay = access(choice.mapping, operand, layout).delay;
    (delay < 0 ? gain : loss) += std::abs(delay);
  }
  const double hidden = std::max(way.usual - gain, way.least);
  return costs_.try_emplace(choice, hidden + loss, bias_).first->second;
}

ModelStep StepCosts::chosen(const StepChoice& choice) const {
  const StepMapping& way = mappings_[choice.mapping];
  ModelStep step = step_;
  for (const auto& [key, text] : way.keys) {
    set_key(step.keys, key, text);
  }
  std::vector<std::pair<std::string, Home>> homes;
  for (std::size_t operand = 0; operand < way.reads.size(); ++operand) {
    const OperandMapping& use = way.reads[operand];
    const Layout& layout = choice.reads[operand];
    if (!use.key.empty()) {
      set_key(step.keys, use.key, print_value(as_read(use, layout, use.knows_rows)));
    }
    for (const std::string& tensor : split(step.data.reads[operand].tensor, " ")) {
      homes.emplace_back(tensor, layout.home);
    }
  }
  for (const StepOperand& result : step.data.writes) {
    homes.emplace_back(result.tensor, choice.home);
  }
  if (step.data.in_place) {
    homes.emplace_back("C", choice.reads.front().home);
  }
  name_homes(step.keys, homes);
  return step;
}

MoveCosts::Known& MoveCosts::of(const Move& move) {
  const std::tuple key{move.extent.rows, move.extent.columns, move.dtype, move.from, move.to};
  if (const auto known = known_.find(key); known != known_.end()) {
    return known->second;
  }
  const Tensor from = tensor_at(move.extent, move.dtype, move.from);
  const Tensor to = tensor_at(move.extent, move.dtype, move.to);
  double time = HUGE_VAL;
  double room = 0;
  for (Count relays = 0; relays <= replicated_levels(device_.machine(), device_.pes(), to);
       ++relays) {
    const std::vector<ReshardHop> hops =
        plan_reshard(device_.machine(), device_.pes(), from, to, relays, kReshardStages);
    time = std::min(time, estimate_reshard(device_.exchange(), from, hops));
    room = 0;
    for (const ReshardHop& hop : hops) {
      room += device_.share(hop.target);
    }
  }
  return known_
      .try_emplace(key, Known{{time, biases_[{move.extent.rows, move.extent.columns}]}, room})
      .first->second;
}

ModelStep MoveCosts::step_of(const Move& move, std::string name, const ModelStep& beside) {
  ModelStep step{std::move(name), OpKind::Reshard, {.values = {}, .origin = beside.keys.origin}};
  for (const auto& [key, text] : {std::pair<const char*, std::string>{"op", "reshard"},
                                  {"dtype", print_value(move.dtype)},
                                  {"m", print(move.extent.rows)},
                                  {"n", print(move.extent.columns)},
                                  {"placement_a", print_value(move.from.placement)},
                                  {"placement_c", print_value(move.to.placement)}}) {
    set_key(step.keys, key, text);
  }
  name_homes(step.keys, {{"A", move.from.home}, {"C", move.to.home}});
  return step;
}

}  // namespace tilesim
