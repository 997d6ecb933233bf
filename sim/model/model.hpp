#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/base/parameters.hpp"
#include "sim/model/architecture.hpp"
#include "sim/model/config_file.hpp"
#include "sim/model/precision.hpp"
#include "sim/model/spread.hpp"
#include "sim/ops/experts/routing.hpp"
#include "sim/ops/workload.hpp"

namespace tilesim {

// What a model is asked to do, and how. model.cpp gives each field's meaning.
struct Inference {
  Count batch = 1;
  Count prompt = 512;
  Count generate = 128;
  Count tp = 1;
  Count ep = 1;
  Count pp = 1;
  Dispatch dispatch = Dispatch::AllToAll;
  std::optional<Count> micro_batches;
  std::optional<Count> prefill_batch;
  PrecisionChoices precision;
  Routing routing;
  std::string gemm_kernel;
  std::string attention_kernel;
  std::string decode_kernel;
  std::string experts_kernel;
  std::string collective_kernel;
  std::optional<Duty> duty;
  std::optional<double> clock_mhz;
  bool exact = false;

  // The values as given, with where.
  Settings settings;
};

Parameters parameters_of(Inference& inference);
// Throws InputError, which says where the key was given.
[[noreturn]] void refuse_option(const Inference& inference, std::string_view key,
                                const std::string& problem);

// A language model and a request to it.
struct Model {
  std::string name;
  std::string family;
  Architecture architecture;
  Precision precision;
  Inference inference;
  // What was assumed or left out in reading it.
  std::vector<std::string> notes;
};

// An override whose path starts so changes the config itself.
inline constexpr std::string_view kConfigPrefix = "config.";
// Those overrides, without it.
std::vector<Override> config_changes(const std::vector<Override>& overrides);

// Throws InputError if the change could be applied to no model.
void check_model_override(const Override& change);

// The overrides are of an inference's keys, or `config.KEY`. Both throw InputError.
Model make_model(const ConfigFile& file, const std::vector<Override>& overrides = {});
Model load_model(const std::string& name_or_path, const std::vector<Override>& overrides = {});

}  // namespace tilesim
