#include "sim/inference/model_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/explore/power.hpp"
#include "sim/inference/chain/chain_trials.hpp"
#include "sim/inference/model_figures.hpp"
#include "sim/inference/model_simulator.hpp"

namespace tilesim {
namespace {

// Every layer is alike, so the same part of each operation's runs comes after the cap has acted.
void sustain(PassKind phase, double part, Power limit, ModelSimulator& simulator, ModelRun& run) {
  const auto is_capped = [&](const OpRun& op) {
    return op.phase == phase && op.power.total() > limit;
  };
  std::vector<OpRun> capped;
  std::ranges::copy_if(run.ops, std::back_inserter(capped), is_capped);
  for (OpRun& op : capped) {
    set_key(op.step.keys, "duty", print_value(Duty::Sustained));
  }
  simulator.time(capped, run.notes);
  auto late = capped.begin();
  for (OpRun& op : run.ops) {
    if (is_capped(op)) {
      const LongTime late_time = late->time * part;
      op.time = op.time * (1 - part) + late_time;
      op.power = op.power.times(1 - late_time / op.time);
      op.power += late->power.times(late_time / op.time);
      op.sustained_part = part;
      ++late;
    }
  }
}

// A request starts on a rested board, which runs above its power limit until the cap acts. In a
// pipeline that is the busiest stage's, which prefills without a pause and rests between tokens.
void apply_power_cap(Power limit, const Inference& inference, ModelSimulator& simulator,
                     ModelRun& run) {
  LongTime grace = kLongestBurst;
  for (const PassKind phase : {PassKind::Prefill, PassKind::Decode}) {
    const bool prefills = phase == PassKind::Prefill;
    if (!prefills && inference.generate == 0) {
      continue;
    }
    const PassTime pass = pass_time(inference, run, phase);
    const double working = prefills ? 1 : pass.busiest / pass.total;
    if (run.energy_of(phase).total().real() * working <=
        limit.real() * as_seconds(run.time_of(phase))) {
      continue;
    }
    const LongTime burst = prefills ? pass.busiest : pass.total * real(inference.generate);
    if (burst > grace) {
      const double part = 1 - grace / burst;
      sustain(phase, part, limit, simulator, run);
      run.notes.push_back(fmt::format(
          "The power cap acts on the last {:.0f}% of the {} phase, and slows it by {:.1f}%.",
          100 * part, name_of(phase),
          100 * (pass_time(inference, run, phase).total / pass.total - 1)));
    }
    grace = std::max(grace - burst, LongTime{});
  }
}

// `placed` is empty, or has an item for each stage.
void count_memory(const Model& model, const std::vector<Holdings>& held,
                  const std::vector<Placed>& placed, ModelRun& run) {
  const std::vector<Span<Count>> layers = pipeline_layers(model.architecture, model.inference.pp);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    Holdings& one = run.pipeline.emplace_back(PipelineStage{layers[index], held[index]}).held;
    const Bytes copies = placed.empty() ? Bytes() : placed[index].copied_weights;
    one.weights = Bytes(checked_sum(one.weights.count(), copies.count(), "the weights"));
    if (one.memory() > run.on_device.memory()) {
      run.on_device = one;
      if (!placed.empty()) {
        run.placed = {copies, fullest_memory(placed)};
      }
    }
  }
}

}  // namespace

LongTime ModelRun::time_of(const StageRun& stage) const {
  LongTime total{};
  for (const std::size_t index : stage.ops) {
    total += ops[index].time + ops[index].gaps;
  }
  return total;
}

LongTime ModelRun::time_of(PassKind phase) const {
  LongTime total{};
  for (const OpRun& op : ops) {
    total += op.phase == phase ? op.total() : LongTime{};
  }
  return total;
}

EnergyBreakdown ModelRun::energy_of(PassKind phase) const {
  EnergyBreakdown total;
  for (const OpRun& op : ops) {
    if (op.phase == phase) {
      total += op.power.times<Energy>(as_seconds(op.time * real(op.count)));
      total[EnergyPart::Leakage] +=
          Energy(op.power[EnergyPart::Leakage].real() * as_seconds(op.gaps * real(op.count)));
    }
  }
  return total;
}

Bytes capacity_of_sip(const Topology& topology) {
  const Machine& machine = topology.machine;
  return Bytes(checked_product(
      {machine.memory.capacity.count(), topology.floorplan.memories / machine.sip.count},
      "a SIP's memory"));
}

void check_devices(const Machine& machine, const Inference& inference) {
  const Count devices = all_devices(inference);
  if (devices > machine.sip.count) {
    throw InputError(fmt::format(
        "{}: the split {} takes {} devices, and {} has {}. Use {} or --set topology.sip.count={}.",
        inference.settings.origin_of(inference.pp > 1              ? "pp"
                                     : inference.ep > inference.tp ? "ep"
                                                                   : "tp"),
        describe_split(inference), devices, printable(machine.name),
        counted(machine.sip.count, "SIP"),
        machine.sip.count == 1 ? "a larger machine such as dgx_h100," : "a smaller split,",
        devices));
  }
}

ModelRun simulate_model(const Topology& topology, const Model& model, StyleLibrary& styles,
                        const Workers& workers, KnownCases* known) {
  const Machine& machine = topology.machine;
  const Inference& inference = model.inference;
  check_devices(machine, inference);
  Chain chain{plan_passes(model, machine)};
  const std::vector<Holdings> held = holdings_by_stage(chain.passes);
  ModelRun run{.whole = whole_model(model),
               .capacity = capacity_of_sip(topology),
               .one_memory = machine.memory.capacity,
               .area = topology.area,
               .notes = model.notes};
  KnownCases own;
  ModelSimulator simulator(topology, model, styles, workers, known != nullptr ? *known : own);
  const bool is_planned = plans_chain(topology, inference, styles);
  if (is_planned) {
    const auto runs = [&](PassKind phase) {
      return real(micro_batches_of(inference, phase).count);
    };
    chain =
        quickest_chain(topology, chain.passes,
                       {runs(PassKind::Prefill), runs(PassKind::Decode) * real(inference.generate)},
                       runs_composite_gemms(topology, inference, styles),
                       std::bind_front(&ModelSimulator::try_steps, &simulator));
  }
  count_memory(model, held, chain.placed, run);
  for (const Pass& pass : chain.passes) {
    simulator.add_pass(pass, run);
  }
  simulator.time(run.ops, run.notes, is_planned);
  const auto uses_sram = [](const OpRun& op) { return op.step.keys.values.contains("in_sram"); };
  if (is_planned && machine.network.sram.capacity > Bytes(0) &&
      std::ranges::none_of(run.ops, uses_sram)) {
    run.notes.emplace_back(
        "No activation lives in the SRAM: it is too small for them, or no faster than the "
        "scratchpads and the memory.");
  }
  if (!inference.duty && !inference.clock_mhz && machine.power.limit) {
    apply_power_cap(*machine.power.limit, inference, simulator, run);
  }
  run.notes.emplace_back(
      "These are device times of a fixed batch. A served time to the first token also has queueing "
      "and host work.");
  run.simulations = simulator.cases();
  return run;
}

}  // namespace tilesim
