#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/model/architecture.hpp"
#include "sim/model/weight_format.hpp"

namespace tilesim {

// A layer's matrices outside its MLP, by their names in a family's `modules`.
enum class Projection {
  Q,
  K,
  V,
  O,
  QDown,
  QUp,
  KvDown,
  KvUp,
  ODown,
  OGate,
  IndexQ,
  IndexK,
  MixerIn,
  MixerGate,
  MixerDecay,
  MixerBeta,
  MixerOut,
  ExpertsIn,
  ExpertsOut,
  InputGate,
  InputUp
};
constexpr auto names_of(Projection) {
  return std::array{"q",          "k",         "v",          "o",           "q_down",
                    "q_up",       "kv_down",   "kv_up",      "o_down",      "o_gate",
                    "index_q",    "index_k",   "mixer_in",   "mixer_gate",  "mixer_decay",
                    "mixer_beta", "mixer_out", "experts_in", "experts_out", "input_gate",
                    "input_up"};
}

struct MlpFormats {
  WeightFormat gate;
  WeightFormat up;
  WeightFormat down;

  bool operator==(const MlpFormats&) const = default;
};

// The experts of one layer that are stored alike.
struct ExpertFormats {
  Count count = 0;
  MlpFormats formats;

  bool operator==(const ExpertFormats&) const = default;
};

struct LayerFormats {
  // Those that the layer has.
  std::map<Projection, WeightFormat> projections;
  MlpFormats mlp;
  std::vector<ExpertFormats> experts;

  bool operator==(const LayerFormats&) const = default;
};

struct Precision {
  // Of activations, norms, biases and routers.
  Dtype dtype = Dtype::F16;
  WeightFormat cache;
  WeightFormat embedding;
  WeightFormat head;
  std::vector<LayerFormats> layers;
  std::vector<std::string> notes;
};

// The user's choices, each of which overrides the config.
struct PrecisionChoices {
  std::optional<Dtype> dtype;
  std::optional<Dtype> weights;
  std::optional<Dtype> cache;
};

// Throws InputError for a type or a method of quantisation that is not known.
Precision read_precision(const Config& config, const Architecture& model,
                         const PrecisionChoices& choices);

}  // namespace tilesim
