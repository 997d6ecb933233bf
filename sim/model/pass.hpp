#pragma once

#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "sim/base/settings.hpp"
#include "sim/model/spread.hpp"
#include "sim/model/step_data.hpp"

// One pass of a micro-batch through a model, as the cases that one device of each pipeline stage
// runs.
namespace tilesim {

struct Machine;
struct Model;

enum class OpKind {
  Projection,
  Attention,
  Mlp,
  Experts,
  Rowwise,
  Collective,
  Head,
  Reshard,
  Recurrence
};
constexpr auto names_of(OpKind) {
  return std::array{"projection", "attention", "mlp",     "experts",   "rowwise",
                    "collective", "head",      "reshard", "recurrence"};
}

struct ModelStep {
  std::string name;
  OpKind kind = OpKind::Rowwise;
  // The keys of a workload.
  Settings keys;
  StepData data{};
};

void set_key(Settings& keys, const std::string& key, std::string text);

// What a device holds for some steps.
struct Holdings {
  Count parameters = 0;
  // Those of experts that one token does not choose.
  Count idle_parameters = 0;
  Bytes weights;
  // All that it keeps for its sequences, at the end of the generation.
  Bytes cache;
  // The most that one step reads and writes.
  Bytes activations;
  // The part of the weights that is not matrices: norms and biases.
  Bytes vectors;
  // The parts of the cache that are indexers' keys, and states of a fixed size.
  Bytes index_cache;
  Bytes state;

  // Throws Refusal past 64 bits.
  Bytes memory() const;
};

// Steps that a GPU runs in place of `count` others, from the `first` on.
struct Fusion {
  std::size_t first = 0;
  std::size_t count = 0;
  std::vector<ModelStep> steps;
};

// Layers of one kind, or what comes before, between or after them.
struct Stage {
  std::string name;
  // How many of it each stage of the pipeline has.
  std::vector<Count> counts;
  std::vector<Count> layers;
  std::vector<ModelStep> steps;
  // Of one layer.
  Holdings holdings;
  std::vector<Activation> activations;
  // What the stage before leaves for it, and what it leaves for the next.
  Activations inputs;
  Activations outputs;
  std::optional<Fusion> fused_experts{};

  Count repeats() const { return std::reduce(counts.begin(), counts.end()); }
};

struct Pass {
  PassKind phase = PassKind::Prefill;
  std::vector<Stage> stages;

  std::size_t pipeline_stages() const { return stages.front().counts.size(); }
  Holdings holdings(std::size_t pipeline_stage = 0) const;
};

// Decoding is one step at the mean of the contexts that the generation passes through. All throw
// Refusal past 64 bits.
Pass plan_pass(const Model& model, PassKind phase);
// Prefill, and decoding if a token is generated.
std::vector<Pass> plan_passes(const Model& model);
// The same with fused experts, if the machine has one memory behind a cache, so that nothing needs
// placing between their launches. A request that names only a GEMM's style keeps them apart for it.
std::vector<Pass> plan_passes(const Model& model, const Machine& machine);
// Of a device of each pipeline stage, with room for the activations of any of the passes.
std::vector<Holdings> holdings_by_stage(const std::vector<Pass>& passes);
Holdings fullest_device(const Model& model);
// Of the whole model, however it is shared.
Holdings whole_model(Model model);

}  // namespace tilesim
