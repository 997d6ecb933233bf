#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/explore/kernels.hpp"
#include "sim/explore/run_energy.hpp"
#include "sim/explore/workers.hpp"
#include "sim/inference/chain/placed.hpp"
#include "sim/model/model.hpp"
#include "sim/model/pass.hpp"

namespace tilesim {

// A whole generation can outlast what 64 bits of picoseconds hold.
using LongTime = std::chrono::duration<double, std::micro>;

inline double as_seconds(LongTime time) {
  return std::chrono::duration<double>(time).count();
}

// The equal steps of one name in one phase. Its figures are for one of them.
struct OpRun {
  PassKind phase = PassKind::Prefill;
  // Its keys include the style and the tiling that were chosen.
  ModelStep step;
  Count count = 0;
  Count flops = 0;
  LongTime time{};
  // Before each of its launches.
  LongTime gaps{};
  double simulated_part = 1;
  // Of `count`, the part that runs once the power cap acts.
  double sustained_part = 0;
  std::string bottleneck{};
  std::string bottleneck_key{};
  // Of one device.
  PowerBreakdown power{};

  LongTime total() const { return (time + gaps) * static_cast<double>(count); }
};

struct StageRun {
  PassKind phase = PassKind::Prefill;
  std::string name;
  std::vector<Count> layers;
  // As in `Stage`.
  std::vector<Count> counts;
  // In the order that they run, as indices of the ops.
  std::vector<std::size_t> ops{};
};

struct PipelineStage {
  Span<Count> layers;
  // By one of its devices, with any copies.
  Holdings held;
};

struct ModelRun {
  std::vector<OpRun> ops;
  std::vector<StageRun> stages;
  std::vector<PipelineStage> pipeline;
  Holdings whole;
  // On the fullest.
  Holdings on_device;
  // Of all a device's memories, and of each.
  Bytes capacity;
  Bytes one_memory{};
  // Absent where the model did not choose where its tensors lie.
  std::optional<Placed> placed{};
  // Of the whole machine.
  AreaBreakdown area{};
  // The cases that were simulated, however many steps share each.
  Count simulations = 0;
  std::vector<std::string> notes;

  // Of one of its layers.
  LongTime time_of(const StageRun& stage) const;
  // Of one micro-batch in one pass through all stages, if it never waits.
  LongTime time_of(PassKind phase) const;
  // Of one device of each stage, in that time.
  EnergyBreakdown energy_of(PassKind phase) const;
};

// Of all its memories.
Bytes capacity_of_sip(const Topology& topology);
// Throws InputError if the split takes more than the machine has.
void check_devices(const Machine& machine, const Inference& inference);

// The cases that have been simulated on one machine, for other runs on it to share.
using KnownCases = std::map<std::string, std::string>;

// A model that does not fit is timed all the same. The result does not depend on the workers.
// Throws InputError or Deadlock.
ModelRun simulate_model(const Topology& topology, const Model& model, StyleLibrary& styles,
                        const Workers& workers = {}, KnownCases* known = nullptr);

}  // namespace tilesim
