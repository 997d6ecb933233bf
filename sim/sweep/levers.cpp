#include "sim/sweep/levers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/explore/magnitudes.hpp"
#include "sim/inert/inert_machine_keys.hpp"
#include "sim/topology/machine_parameters.hpp"

namespace tilesim {
namespace {

constexpr double kStep = 0.1;

// Keys are written as in an `InertRule`. These are numbers of which no one would want more or less:
// shapes, positions, the model's own grain, and what only energy or area depends on.
constexpr std::string_view kNoResources =
    "sip.columns cube.cluster_blocks cube.share_window pe.block_threads pe.warp_size pe.partitions "
    "pe.throttle.* pe.scratchpad.reserved pe.scratchpad.allocation_unit pe.dma.request "
    "pe.dma.chunk cache.padding_wait cache.smallest_request memory.capacity memory.burst "
    "memory.interleave atomics.sector atomics.page atomics.page_spread atomics.issuing_warps "
    "atomics.fence_sweeps atomics.sweep_traffic power.* !power.limit technology.* "
    "network.queue.credit pe.tensor_memory.lanes pe.dma.thread_operations cache.box_exponent "
    "cube.unfairness cache.latency_spread memory.box_exponent pe.dma.interleaving "
    "cache.load_smoothing memory.load_smoothing atomics.slice_lines "
    "network.mesh.cube_columns network.mesh.side network.mesh.rows";
// These grow only by whole multiples.
constexpr std::string_view kDoubled = "pe.matrix.rows pe.matrix.columns network.queue.slot";
constexpr std::string_view kChangeWhatFits =
    "sip.count cube.count pe.count pe.blocks pe.threads pe.registers pe.thread_registers "
    "pe.scratchpad.capacity pe.matrix.rows pe.matrix.columns pe.matrix.arrays "
    "pe.tensor_memory.capacity network.sram.capacity memory.controllers";

bool is_among(std::string_view keys, const std::string& key) {
  return !reason_for({{std::string(keys), true, "listed"}}, key).empty();
}

bool is_resource(const Machine& machine, const std::string& key) {
  const bool is_position = key.ends_with("_router") || key.ends_with(".shift");
  // Without a dataflow they are an instruction's shape, and add nothing to the unit.
  const bool is_shape =
      !machine.pe.matrix.dataflow && (key == "pe.matrix.rows" || key == "pe.matrix.columns");
  return !is_position && !is_shape && !is_among(kNoResources, key);
}

std::string times(const std::string& value, double factor) {
  return scaled(value, factor, false).value();
}

std::optional<Lever> lever_of(const Machine& machine, const Parameter& key,
                              const std::string& value) {
  const Magnitude size = magnitude_of(value).value_or(Magnitude{});
  const bool is_count = key.allowed().starts_with("a whole number");
  // A plain fraction or factor scales some rate that has a lever of its own.
  const bool is_factor = size.unit.empty() && !is_count;
  if (size.amount <= 0 || is_factor || key.allowed().ends_with("]")) {
    return std::nullopt;
  }
  Lever lever{key.path, value, times(value, 1 + kStep), "+10%",
              is_among(kChangeWhatFits, key.path)};
  // Pieces in flight are whole, so a tenth of a few adds none.
  const bool holds_few_pieces =
      key.path.ends_with("in_flight") && size.amount * kStep < machine.pe.dma.chunk.real();
  if (is_among(kDoubled, key.path) || holds_few_pieces) {
    lever.to = times(value, 2);
    lever.step = "x2";
  } else if (is_count) {
    const Count more = std::max<Count>(std::llround(size.amount * kStep), 1);
    lever.to = print(static_cast<Count>(size.amount) + more);
    lever.step = fmt::format("+{}", more);
  } else if (size.unit == "s" || size.unit == "cycles") {
    lever.to = times(value, 1 - kStep);
    lever.step = "-10%";
  }
  return lever;
}

// With the advice's own step.
Lever lever_of(const Change& change, const std::string& value) {
  const std::optional<double> factor = scale_factor(change.to);
  const std::string to = factor ? times(value, *factor) : change.to;
  const double step = magnitude_of(to).value().amount / magnitude_of(value).value().amount;
  return {change.key, value, to, fmt::format("x{:.2g}", step),
          !change.key.starts_with("workload.")};
}

std::string value_in_run(const Workload& workload, const Result& result, const std::string& key) {
  for (const auto& [name, value] : chosen_keys(result.kernel.tiling)) {
    if (key == "workload." + name) {
      return value;
    }
  }
  return print(workload.clock_mhz.value());
}

}  // namespace

std::vector<Lever> levers_of(const Topology& topology, const Workload& workload,
                             const Result& result, const std::vector<Change>& advice) {
  Machine machine = topology.machine;
  const Parameters keys = parameters_of(machine);
  std::vector<InertRule> inert = rules_of_machine(machine);
  std::ranges::move(rules_of_run(topology, workload, {&result.kernel, 1}, false),
                    std::back_inserter(inert));
  std::vector<Lever> levers;
  for (const Parameter& key : keys.all()) {
    const auto given = machine.settings.values.find(key.path);
    const std::string value =
        given == machine.settings.values.end() ? key.write() : given->second.text;
    const auto advised = std::ranges::find(advice, key.path, &Change::key);
    std::optional<Lever> lever = lever_of(machine, key, value);
    if (advised == advice.end()) {
      if (lever && is_resource(machine, key.path) && reason_for(inert, key.path).empty()) {
        levers.push_back(*lever);
      }
    } else if (!lever || lever->changes_what_fits || lever->step == "x2") {
      // A smaller step would not fit another block, stage or piece.
      levers.push_back(lever_of(*advised, value));
    } else {
      levers.push_back(*lever);
    }
  }
  if (const std::optional<Count> stages = result.kernel.tiling.stages) {
    levers.push_back({"workload.stages", print(*stages), print(*stages + 1), "+1"});
  }
  for (const Change& change : advice) {
    if (change.key.starts_with("workload.") && change.key != "workload.stages") {
      levers.push_back(lever_of(change, value_in_run(workload, result, change.key)));
    }
  }
  return levers;
}

}  // namespace tilesim
