#include "sim/inference/model_simulator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "sim/explore/bottleneck.hpp"
#include "sim/explore/simulate.hpp"
#include "sim/ops/collective/collective_keys.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/workload_parameters.hpp"

namespace tilesim {
namespace {

using nlohmann::json;

std::string identity_of(const Settings& keys) {
  std::string text;
  for (const auto& [key, setting] : keys.values) {
    text += fmt::format("{}={}\n", key, setting.text);
  }
  return text;
}

Topology with_endless_memory(const Topology& topology) {
  Machine machine = topology.machine;
  machine.memory.capacity = Bytes(kNoLimit);
  return Topology(std::move(machine));
}

LongTime time_in(const json& outcome) {
  return Time(outcome["time"].get<Count>());
}

}  // namespace

ModelSimulator::ModelSimulator(const Topology& topology, const Model& model, StyleLibrary& styles,
                               const Workers& workers, KnownCases& known)
    : topology_(with_endless_memory(topology)),
      inference_(model.inference),
      styles_(styles),
      workers_(workers),
      known_(known) {}

void ModelSimulator::add_pass(const Pass& pass, ModelRun& run) const {
  std::map<std::string, std::size_t> places;
  for (const Stage& stage : pass.stages) {
    StageRun& listed =
        run.stages.emplace_back(StageRun{pass.phase, stage.name, stage.layers, stage.counts});
    for (const ModelStep& step : stage.steps) {
      const auto [op, is_new] = places.emplace(step.name + identity_of(step.keys), run.ops.size());
      if (is_new) {
        run.ops.push_back(op_of(pass.phase, step));
      }
      run.ops[op->second].count += stage.repeats();
      listed.ops.push_back(op->second);
    }
  }
}

void ModelSimulator::time(std::vector<OpRun>& ops, std::vector<std::string>& notes, bool is_tried) {
  std::vector<Settings> cases;
  for (const OpRun& op : ops) {
    cases.push_back(op.step.keys);
    if (!is_tried && !known_.contains(identity_of(op.step.keys))) {
      // A refusal should come before the long work, not after it.
      legal_kernels(topology_, make_workload(op.step.keys), styles_);
    }
  }
  simulate_new(cases, Tilings::All);
  for (OpRun& op : ops) {
    record(op, notes);
  }
}

std::vector<double> ModelSimulator::try_steps(const std::vector<Pass>& passes) {
  std::vector<Settings> cases;
  for (const Pass& pass : passes) {
    for (const Stage& stage : pass.stages) {
      for (const ModelStep& step : stage.steps) {
        cases.push_back(op_of(pass.phase, step).step.keys);
      }
    }
  }
  simulate_new(cases, Tilings::Likeliest);
  std::vector<double> times;
  for (const Settings& keys : cases) {
    const std::string& stored = known_[name_of_case(keys, Tilings::Likeliest)];
    const json outcome = stored.empty() ? json() : json::parse(stored);
    times.push_back(stored.empty()
                        ? HUGE_VAL
                        : as_seconds(time_in(outcome) + gaps_before(outcome["launches"])));
    if (!stored.empty() && outcome["candidates"] == 1) {
      known_[identity_of(keys)] = stored;
    }
  }
  return times;
}

std::string ModelSimulator::name_of_case(const Settings& keys, Tilings tilings) {
  return identity_of(keys) + (tilings == Tilings::All ? "" : "likeliest");
}

// The largest come first, so that the workers end together.
void ModelSimulator::simulate_new(const std::vector<Settings>& cases, Tilings tilings) {
  std::vector<Workload> fresh;
  for (const Settings& keys : cases) {
    used_.insert(identity_of(keys));
    if (known_.try_emplace(name_of_case(keys, tilings)).second) {
      fresh.push_back(make_workload(keys));
    }
  }
  std::ranges::stable_sort(fresh, std::greater<>(),
                           [](const Workload& one) { return work_of(one).flops; });
  run_jobs(
      workers_, fresh.size(), [&](std::size_t index) { return attempt(fresh[index], tilings); },
      [&](std::size_t index, const std::optional<std::string>& outcome) {
        require(outcome.has_value(), "a worker survives its operation");
        known_[name_of_case(fresh[index].settings, tilings)] = *outcome;
      });
}

LongTime ModelSimulator::gaps_before(Count launches) const {
  const LaunchSpec& launch = topology_.machine.launch;
  return launch.gap.value_or(launch.latency).time(topology_.machine.pe.clock) * launches;
}

OpRun ModelSimulator::op_of(PassKind phase, ModelStep step) const {
  step.keys = with_kernel(topology_, inference_, std::move(step.keys), styles_);
  for (const char* key : {"duty", "clock_mhz"}) {
    if (const auto given = inference_.settings.values.find(key);
        given != inference_.settings.values.end()) {
      step.keys.values.insert(*given);
    }
  }
  if (inference_.exact) {
    set_key(step.keys, "exact", "true");
  }
  const Count flops = work_of(make_workload(step.keys)).flops;
  return {.phase = phase, .step = std::move(step), .flops = flops};
}

// Empty if it fails. The failure is then repeated in order, so that it is the same for any -j.
std::string ModelSimulator::attempt(const Workload& workload, Tilings tilings) const {
  try {
    return outcome_of(workload, tilings);
  } catch (const InputError&) {
    return {};
  } catch (const Deadlock&) {
    return {};
  }
}

std::string ModelSimulator::outcome_of(const Workload& workload, Tilings tilings) const {
  std::vector<Kernel> kernels = legal_kernels(topology_, workload, styles_);
  const std::size_t candidates = kernels.size();
  kernels.resize(tilings == Tilings::All ? candidates : 1);
  Result result = simulate_best(topology_, workload, std::move(kernels));
  const Statistics& statistics = result.statistics;
  if (!inference_.duty && !inference_.clock_mhz && workload.duty == Duty::Burst) {
    // The model applies the cap itself, so a burst above it needs no advice.
    result.power.limit.reset();
  }
  json choices = json::object();
  const Parameters tiling = parameters_of(result.kernel.tiling);
  for (const Parameter& key : tiling.all()) {
    if (const std::string value = key.write(); !value.empty()) {
      choices[key.path] = value;
    }
  }
  // A user's own style can be found again only by its path.
  const Style& style = *result.kernel.style;
  choices["kernel"] = style.settings.origin.starts_with('<') ? style.name : style.settings.origin;
  json watts = json::array();
  for (const Power part : result.power.parts.amounts) {
    watts.push_back(part.real());
  }
  const Bottleneck bottleneck = find_bottleneck(topology_.machine, workload, result);
  const json outcome{{"time", statistics.time.count()},
                     {"simulated_part", 1 - ratio(statistics.skipped, statistics.time)},
                     {"candidates", candidates},
                     {"launches", statistics.launch_times.size()},
                     {"bottleneck", bottleneck.kind},
                     {"bottleneck_key", bottleneck.key()},
                     {"power", std::move(watts)},
                     {"choices", std::move(choices)},
                     {"caveats", caveats(topology_.machine, workload, result)}};
  return outcome.dump();
}

void ModelSimulator::record(OpRun& op, std::vector<std::string>& notes) {
  std::string& stored = known_[identity_of(op.step.keys)];
  if (stored.empty()) {
    stored = outcome_of(make_workload(op.step.keys), Tilings::All);
  }
  const json outcome = json::parse(stored);
  op.time = time_in(outcome);
  op.gaps = gaps_before(outcome["launches"]);
  op.simulated_part = outcome["simulated_part"];
  op.bottleneck = outcome["bottleneck"];
  op.bottleneck_key = outcome["bottleneck_key"];
  const Count boards = op.step.kind == OpKind::Collective
                           ? *collective_keys(make_workload(op.step.keys)).devices
                           : 1;
  std::ranges::transform(outcome["power"], op.power.amounts.begin(),
                         [&](double watts) { return Power(watts / real(boards)); });
  for (const auto& [key, value] : outcome["choices"].items()) {
    set_key(op.step.keys, key, value);
  }
  for (const std::string caveat : outcome["caveats"]) {
    if (std::ranges::count(notes, caveat) == 0) {
      notes.push_back(caveat);
    }
  }
}

}  // namespace tilesim
