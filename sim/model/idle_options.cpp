#include "sim/model/idle_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/model/config.hpp"
#include "sim/model/model.hpp"
#include "sim/model/pass.hpp"
#include "sim/ops/attention/attention_keys.hpp"

namespace tilesim {
namespace {

constexpr const char* kNoDenseAttention = "no layer runs dense attention in that phase";

// All that a model's results follow from.
std::string plan_as_text(const Model& model) {
  std::string text = model.family + joined(model.notes);
  for (const Pass& pass : plan_passes(model)) {
    for (const Stage& stage : pass.stages) {
      const Holdings& held = stage.holdings;
      text += fmt::format("{} {} {}", held.parameters, held.weights.count(), held.cache.count());
      text += print_value(stage.layers);
      for (const ModelStep& step : stage.steps) {
        for (const auto& [key, setting] : step.keys.values) {
          text += fmt::format(" {}={}", key, setting.text);
        }
      }
    }
  }
  return text;
}

// A change that only repeats the config's value holds, and so is not idle.
bool config_ignores(const ConfigFile& file, const Model& model, std::vector<Override> changes,
                    const Override& change) {
  const std::string key = change.path.substr(kConfigPrefix.size());
  std::erase_if(changes, [&](const Override& other) { return other.path == change.path; });
  try {
    return plan_as_text(make_model(file, changes)) == plan_as_text(model) &&
           Config(file.settings, config_changes(changes)).get<std::string>(key) != change.text;
  } catch (const InputError&) {
    return false;
  }
}

bool has_step(const std::vector<Pass>& passes,
              const std::function<bool(const ModelStep&)>& is_such) {
  return std::ranges::any_of(passes, [&](const Pass& pass) {
    return std::ranges::any_of(
        pass.stages, [&](const Stage& stage) { return std::ranges::any_of(stage.steps, is_such); });
  });
}

bool has_attention(const Model& model, bool decoding) {
  const auto is_such = [&](const ModelStep& step) {
    return step.keys.values.at("op").text == "attention" &&
           attention_keys(make_workload(step.keys)).is_decoding() == decoding;
  };
  return has_step(plan_passes(model), is_such);
}

// For the keys that say how tokens are dealt. Empty if the key acts.
std::string_view why_dealing_ignores(const Model& model, const std::string& key) {
  if (key == "dispatch" && model.inference.ep == 1) {
    return "ep is 1";
  }
  if (key == "micro_batches" && held_sequences(model.inference) == 1) {
    return "a device has only one sequence";
  }
  if (key == "prefill_batch" && micro_batches_of(model.inference, PassKind::Decode).sequences <=
                                    model.inference.prefill_batch) {
    return "a micro-batch has no more prompts than that";
  }
  if ((key == "routing" || key == "skew") &&
      std::ranges::none_of(model.architecture.layers, &LayerKind::has_experts)) {
    return "the model has no experts";
  }
  const bool is_skewed = model.inference.routing.kind == RoutingKind::Skewed;
  return key == "skew" && !is_skewed ? "routing is not skewed" : "";
}

// Empty if the key acts.
std::string_view why_request_ignores(const Model& model, const std::string& key,
                                     const Machine* machine) {
  if (const std::string_view reason = why_dealing_ignores(model, key); !reason.empty()) {
    return reason;
  }
  if (machine == nullptr) {
    const bool times =
        key.ends_with("_kernel") || key == "duty" || key == "clock_mhz" || key == "exact";
    return times ? "nothing is simulated" : "";
  }
  if (key == "decode_kernel" && !has_attention(model, true)) {
    return model.inference.generate == 0 ? "no token is generated" : kNoDenseAttention;
  }
  if (key == "attention_kernel" && !has_attention(model, false)) {
    return model.inference.prompt == 1 ? "a prompt of one token runs as decoding"
                                       : kNoDenseAttention;
  }
  if (key == "experts_kernel" && !has_step(plan_passes(model, *machine), [](const ModelStep& step) {
        return step.keys.values.at("op").text == "experts";
      })) {
    return "no experts are fused, which takes a GPU and weights of one format";
  }
  if (key == "collective_kernel" && !has_step(plan_passes(model), [](const ModelStep& step) {
        return step.kind == OpKind::Collective;
      })) {
    return "the model runs on one device";
  }
  if (key == "duty" && model.inference.clock_mhz) {
    return "clock_mhz pins the clock";
  }
  return key == "duty" && !machine->power.limit ? "the machine has no power.limit" : "";
}

}  // namespace

std::vector<std::string> idle_options(const ConfigFile& file, const std::vector<Override>& changes,
                                      const Machine* machine) {
  const Model model = make_model(file, changes);
  std::vector<std::string> warnings;
  for (auto change = changes.begin(); change != changes.end(); ++change) {
    const auto later = std::ranges::find(change + 1, changes.end(), change->path, &Override::path);
    std::string reason;
    if (later != changes.end()) {
      const bool replaced = later->text != change->text && !scale_factor(later->text);
      reason = replaced ? later->origin + " replaces it" : "";
    } else if (!change->path.starts_with(kConfigPrefix)) {
      reason = why_request_ignores(model, change->path, machine);
    } else if (config_ignores(file, model, changes, *change)) {
      reason = "the model's operations and memory are the same without it";
    }
    if (!reason.empty()) {
      warnings.push_back(printable(
          fmt::format("{}: {} has no effect, since {}.", change->origin, change->path, reason)));
    }
  }
  return warnings;
}

}  // namespace tilesim
