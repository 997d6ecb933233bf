#include "sim/model/precision.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "sim/model/config.hpp"
#include "sim/model/quantisation.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kDtypeKeys = "dtype torch_dtype";
// Where checkpoints of multimodal models keep their language model.
constexpr std::array kLanguageModules{"language_model.", "thinker.", "language.", "llm."};

Dtype dtype_of(const Config& config, std::vector<std::string>& notes) {
  const std::string name = config.get<std::string>(kDtypeKeys).value_or("float16");
  if (name.ends_with("bfloat16") || name == "bf16") {
    return Dtype::Bf16;
  }
  if (name.ends_with("float32")) {
    notes.emplace_back(
        "The weights are saved in f32, and run in f16 as serving engines do. --dtype f32 keeps "
        "them.");
  } else if (!name.ends_with("float16") && name != "f16" && name != "auto") {
    config.fail(kDtypeKeys, fmt::format("is '{}', but must be bfloat16, float16 or float32. "
                                        "Choose a type with --dtype.",
                                        printable(name)));
  }
  return Dtype::F16;
}

// No type has 2, 3, 5 or 6 bits.
bool is_timed_wider(const WeightFormat& format) {
  return format.bits < bits_of(format.dtype).real();
}

std::string timing_note(std::string_view what, const WeightFormat& format) {
  return fmt::format(
      "{} of {:.3g} bits take that much memory, but are timed as {}, the next wider type.", what,
      format.bits, name_of(format.dtype));
}

std::vector<Projection> attention_projections(const Architecture& model, const LayerKind& layer) {
  using enum Projection;
  const bool own_keys = !model.latent && layer.kv_source != KvSource::EarlierLayer;
  const bool indexes = layer.choice == KeyChoice::OwnIndexer;
  std::vector<Projection> all;
  for (const auto& [projection, is_there] : {std::pair{O, true},
                                             {Q, model.q_rank == 0},
                                             {QDown, model.q_rank > 0},
                                             {QUp, model.q_rank > 0},
                                             {K, own_keys},
                                             {V, own_keys && layer.kv_source == KvSource::Separate},
                                             {KvDown, model.latent.has_value()},
                                             {KvUp, model.latent.has_value()},
                                             {ODown, model.output_rank > 0},
                                             {OGate, model.gate != AttentionGate::None},
                                             {IndexQ, indexes},
                                             {IndexK, indexes}}) {
    if (is_there) {
      all.push_back(projection);
    }
  }
  return all;
}

std::vector<Projection> projections_of(const Architecture& model, const LayerKind& layer) {
  using enum Projection;
  std::vector<Projection> all;
  if (layer.attends) {
    all = attention_projections(model, layer);
  }
  if (layer.recurs) {
    all.insert(all.end(), {MixerIn, MixerGate, MixerDecay, MixerBeta, MixerOut});
  }
  if (layer.has_experts && model.experts.input_width != model.hidden) {
    all.insert(all.end(), {ExpertsIn, ExpertsOut});
  }
  if (model.layer_input_width > 0) {
    all.insert(all.end(), {InputGate, InputUp});
  }
  return all;
}

// Finds each matrix's format by the names that the family's checkpoints give it.
class FormatFinder {
 public:
  FormatFinder(const Config& config, const Architecture& model, const WeightFormat& plain,
               std::optional<Dtype> chosen)
      : config_(config), model_(model), plain_(plain), usual_(plain) {
    if (chosen) {
      usual_ = plain_format(*chosen);
    } else if (Quantisation read(config, plain, model.experts.count > 0); read.is_present()) {
      quantisation_.emplace(std::move(read));
    }
  }

  WeightFormat outer_format(ModuleKind kind, std::string_view module) {
    return quantisation_ ? find(kind, module, "", 0) : plain_;
  }

  LayerFormats formats_of(std::size_t layer) {
    const LayerKind& kind = model_.layers[layer];
    const std::string prefix =
        fmt::format("{}.{}.", config_.get<std::string>("modules.layers").value_or(""), layer);
    LayerFormats formats;
    for (const Projection projection : projections_of(model_, kind)) {
      formats.projections[projection] = find(ModuleKind::Linear, name_of(projection), prefix, 0);
    }
    if (kind.mlp_width > 0) {
      formats.mlp = find_mlp(ModuleKind::Linear, kind.has_experts ? "shared" : "mlp", prefix, 0);
    }
    if (kind.has_experts) {
      formats.experts = find_experts(prefix);
    }
    return formats;
  }

  void add_notes(std::vector<std::string>& notes) const {
    if (quantisation_ && !narrowest_) {
      notes.emplace_back("The config's quantisation leaves every matrix as it is.");
    }
    if (narrowest_ && is_timed_wider(*narrowest_)) {
      notes.push_back(timing_note("Weights", *narrowest_));
    }
  }

 private:
  std::vector<std::string> names_of_module(std::string_view module, const std::string& prefix,
                                           Count expert) const {
    std::vector<std::string> names;
    for (const std::string& name : config_.items(fmt::format("modules.{}", module))) {
      names.push_back(prefix + boost::replace_first_copy(name, "#", print(expert)));
      // An entry may also name all of a layer's experts, as the module that holds them.
      if (const std::size_t number = name.find(".#"); number != std::string::npos) {
        names.push_back(prefix + name.substr(0, number));
      }
    }
    for (std::size_t own = config_.is_multimodal() ? names.size() : 0; own > 0; --own) {
      const std::string name = names[own - 1];
      for (const char* outer : kLanguageModules) {
        names.push_back(outer + name);
      }
      names.push_back(boost::replace_first_copy(name, "model.", "model.language_model."));
    }
    return names;
  }

  WeightFormat find(ModuleKind kind, std::string_view module, const std::string& prefix,
                    Count expert) {
    if (!quantisation_) {
      return usual_;
    }
    const WeightFormat format =
        quantisation_->format_of(kind, names_of_module(module, prefix, expert));
    if (format.bits < narrowest_.value_or(plain_).bits) {
      narrowest_ = format;
    }
    return format;
  }

  MlpFormats find_mlp(ModuleKind kind, const std::string& mlp, const std::string& prefix,
                      Count expert) {
    const WeightFormat up = find(kind, mlp + ".up", prefix, expert);
    return {model_.is_gated() ? find(kind, mlp + ".gate", prefix, expert) : up, up,
            find(kind, mlp + ".down", prefix, expert)};
  }

  std::vector<ExpertFormats> find_experts(const std::string& prefix) {
    const Count all = model_.experts.count;
    const Count alike = quantisation_ && quantisation_->numbers_experts() ? 1 : all;
    std::vector<ExpertFormats> groups;
    for (Count expert = 0; expert < all; expert += alike) {
      const MlpFormats formats = find_mlp(ModuleKind::Expert, "expert", prefix, expert);
      auto group = std::ranges::find(groups, formats, &ExpertFormats::formats);
      if (group == groups.end()) {
        group = groups.insert(group, {0, formats});
      }
      group->count += alike;
    }
    return groups;
  }

  const Config& config_;
  const Architecture& model_;
  WeightFormat plain_;
  // Of the layers' matrices, without a quantisation.
  WeightFormat usual_;
  std::optional<Quantisation> quantisation_;
  std::optional<WeightFormat> narrowest_;
};

}  // namespace

Precision read_precision(const Config& config, const Architecture& model,
                         const PrecisionChoices& choices) {
  Precision precision;
  precision.dtype = choices.dtype ? *choices.dtype : dtype_of(config, precision.notes);
  const WeightFormat plain = plain_format(precision.dtype);
  precision.cache =
      choices.cache ? plain_format(*choices.cache) : quantised_cache(config).value_or(plain);
  FormatFinder finder(config, model, plain, choices.weights);
  precision.embedding = finder.outer_format(ModuleKind::Embedding, "embedding");
  precision.head =
      model.tied_head ? precision.embedding : finder.outer_format(ModuleKind::Head, "head");
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    precision.layers.push_back(finder.formats_of(layer));
  }
  finder.add_notes(precision.notes);
  if (is_timed_wider(precision.cache)) {
    precision.notes.push_back(timing_note("Cached keys and values", precision.cache));
  }
  return precision;
}

}  // namespace tilesim
