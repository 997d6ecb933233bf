#include "sim/model/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/base/errors.hpp"
#include "sim/model/config.hpp"

namespace tilesim {
namespace {

constexpr Count kMostTokens = Count{1} << 30;
constexpr double kLongestSequence = 0x1p24;

void check_types(const Inference& inference) {
  const PrecisionChoices& chosen = inference.precision;
  if (chosen.dtype && (is_integer(*chosen.dtype) || size_of(*chosen.dtype) == Bytes(1))) {
    refuse_option(inference, "dtype",
                  "must be f16, bf16, tf32 or f32. For narrower weights, set weight_dtype.");
  }
  if (chosen.weights == Dtype::I32 || chosen.cache == Dtype::I32) {
    refuse_option(inference, chosen.weights == Dtype::I32 ? "weight_dtype" : "kv_dtype",
                  "cannot be i32. Use i8 or a floating type.");
  }
}

Inference read_inference(const std::string& origin, const std::vector<Override>& overrides) {
  Inference inference;
  const Parameters keys = parameters_of(inference);
  Settings settings{.values = {}, .origin = origin};
  for (const Parameter& key : keys.all()) {
    // So that `x2` has a value to scale.
    if (const std::string text = key.write(); !text.empty()) {
      settings.values.emplace(key.path, Setting{text, origin});
    }
  }
  for (const Override& change : overrides) {
    keys.apply(change, settings);
  }
  keys.read(settings);
  inference.settings = std::move(settings);
  check_types(inference);
  if (inference.batch * inference.prompt > kMostTokens) {
    refuse_option(inference, "batch",
                  fmt::format("times prompt is {} tokens, and the limit is 2^30. Lower either.",
                              with_commas(inference.batch * inference.prompt)));
  }
  return inference;
}

// Devices share heads evenly. What several heads use, they share too, or hold a copy of one.
void check_sharing(const Architecture& model, const Inference& inference) {
  struct Shared {
    Count count;
    std::string noun;
    bool may_copy;
    auto operator<=>(const Shared&) const = default;
  };
  std::set<Shared, std::greater<>> all;
  for (const LayerKind& layer : model.layers) {
    if (layer.attends) {
      all.insert({{layer.q_heads, "query head", false}, {layer.kv_heads, "KV head", true}});
    }
    if (layer.attends && model.output_rank > 0) {
      all.insert({model.output_groups, "output group", true});
    }
    if (layer.recurs && model.recurrence && model.recurrence->heads > 0) {
      all.insert({{model.recurrence->heads, "recurrent head", false},
                  {model.recurrence->key_heads, "recurrent key head", true}});
    }
  }
  const auto suits = [&](Count devices) {
    return std::ranges::all_of(all, [&](const Shared& some) {
      return some.count % devices == 0 || (some.may_copy && devices % some.count == 0);
    });
  };
  if (suits(inference.tp)) {
    return;
  }
  std::vector<std::string> choices;
  for (Count devices = 1; devices <= all.begin()->count; ++devices) {
    if (suits(devices)) {
      choices.push_back(print(devices));
    }
  }
  std::vector<std::string> counts;
  counts.reserve(all.size());
  for (const Shared& some : all) {
    counts.push_back(counted(some.count, some.noun));
  }
  refuse_option(inference, "tp",
                fmt::format("is {}, which cannot share {} evenly. Use one of {}.", inference.tp,
                            joined(counts, " and "), joined(choices)));
}

std::vector<std::string> notes_on(const Config& config, const Model& model) {
  std::vector<std::string> notes = model.precision.notes;
  if (const auto assumed = config.get<std::string>("assumed")) {
    notes.push_back(printable(*assumed));
  }
  std::ranges::copy(config.notes(), std::back_inserter(notes));
  if (config.is_multimodal()) {
    notes.emplace_back("Only the language model is simulated and counted, without its encoders.");
  }
  const auto drafts = config.get<Count>(
      "num_nextn_predict_layers num_mtp_modules mtp_num_hidden_layers num_mtp_layers", {0, 0x1p20});
  if (drafts.value_or(0) > 0) {
    notes.emplace_back("Its layers for predicting several tokens are neither run nor counted.");
  }
  const Count context = model.inference.prompt + model.inference.generate;
  if (const Count longest = model.architecture.longest_context.value_or(context);
      context > longest) {
    notes.push_back(fmt::format("The context of {} tokens is longer than the model's {}.",
                                with_commas(context), with_commas(longest)));
  }
  return notes;
}

}  // namespace

void refuse_option(const Inference& inference, std::string_view key, const std::string& problem) {
  throw InputError(fmt::format("{}: {} {}", inference.settings.origin_of(key), key, problem));
}

Parameters parameters_of(Inference& inference) {
  Parameters keys;
  keys.optional("batch", inference.batch, "Sequences that run together, on all devices",
                {1, 0x1p20});
  keys.optional("prompt", inference.prompt, "Tokens in each prompt", {1, kLongestSequence});
  keys.optional("generate", inference.generate, "Steps of decoding, each a token a sequence",
                {0, kLongestSequence});
  keys.optional("tp", inference.tp, "SIPs that share every layer (tensor parallelism)", {1, 1024});
  keys.optional("ep", inference.ep,
                "Groups that the experts are dealt to (expert parallelism). A pipeline stage has "
                "`tp` or `ep` SIPs, whichever is more",
                {1, 1024});
  keys.optional("pp", inference.pp,
                "Stages that the layers are cut into, each on its own SIPs (pipeline parallelism)",
                {1, 1024});
  keys.optional("dispatch", inference.dispatch,
                "With `ep`: a token goes only to the SIPs of its experts, or to all of them");
  keys.optional("micro_batches", inference.micro_batches,
                "The most parts in which the batch goes through the pipeline. Absent: `pp`",
                {1, 0x1p20});
  keys.optional("prefill_batch", inference.prefill_batch,
                "The most prompts that a SIP prefills at once. Absent: a whole micro-batch",
                {1, 0x1p20});
  keys.optional("dtype", inference.precision.dtype,
                "The type of activations. Absent: the config's, or f16");
  keys.optional("weight_dtype", inference.precision.weights,
                "The type of the layers' matrices. Absent: the config's quantisation, or `dtype`");
  keys.optional("kv_dtype", inference.precision.cache,
                "The type of the KV cache. Absent: the config's quantisation, or `dtype`");
  inference.routing.declare(keys);
  keys.optional("gemm_kernel", inference.gemm_kernel,
                "The style of GEMMs. Absent: the topology's own, or on a GPU `cublas`");
  keys.optional(
      "attention_kernel", inference.attention_kernel,
      "The style of attention in prefill. Absent: the topology's own, or on a GPU `cudnn`");
  keys.optional("decode_kernel", inference.decode_kernel,
                "The style of attention in decoding. Absent: the topology's default");
  keys.optional(
      "experts_kernel", inference.experts_kernel,
      "The style of a GPU's fused experts. Absent: the topology's own, or by their types");
  keys.optional("collective_kernel", inference.collective_kernel,
                "The style of collectives. Absent: the topology's own, or `serving_all_reduce` in "
                "place of `nccl`");
  keys.optional("duty", inference.duty,
                "Absent: a burst, until the power has been above its limit for 100 ms");
  keys.optional("clock_mhz", inference.clock_mhz, "Pins the PE clock, in MHz", {1, 1e6});
  keys.optional("exact", inference.exact,
                "Simulate all of each operation, and its steady states too");
  return keys;
}

void check_model_override(const Override& change) {
  if (!change.path.starts_with(kConfigPrefix)) {
    Inference inference;
    parameters_of(inference).check(change);
  }
}

std::vector<Override> config_changes(const std::vector<Override>& overrides) {
  std::vector<Override> changes;
  for (const Override& change : overrides) {
    if (change.path.starts_with(kConfigPrefix)) {
      changes.push_back({change.path.substr(kConfigPrefix.size()), change.text, change.origin});
    }
  }
  return changes;
}

Model make_model(const ConfigFile& file, const std::vector<Override>& overrides) {
  std::vector<Override> of_inference = overrides;
  std::erase_if(of_inference,
                [](const Override& change) { return change.path.starts_with(kConfigPrefix); });
  const Inference inference = read_inference(file.settings.origin, of_inference);
  const Config config(file.settings, config_changes(overrides));
  const Architecture architecture = read_architecture(config);
  Model model{file.name, config.family(), architecture,
              read_precision(config, architecture, inference.precision), inference};
  check_sharing(model.architecture, inference);
  check_spread(model.architecture, inference);
  model.notes = notes_on(config, model);
  config.check_overrides_were_read();
  return model;
}

Model load_model(const std::string& name_or_path, const std::vector<Override>& overrides) {
  return make_model(read_config(name_or_path), overrides);
}

}  // namespace tilesim
