#include "sim/model/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/base/bundled.hpp"
#include "sim/base/errors.hpp"
#include "sim/base/yaml.hpp"
#include "sim/model/config_file.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kLlama = "llama";

// Where multimodal models keep their language model.
constexpr std::array kTextSections{"text_config.", "llm_config.", "language_config.",
                                   "thinker_config.text_config."};
// What such a model says only once, for all its parts.
constexpr std::array kOuterKeys{"model_type", "architectures", "dtype", "torch_dtype"};
// compressed-tensors once wrote its section under the last two names.
constexpr std::array kQuantisationSections{
    "quantization_config.", "compression_config.quantization_config.", "compression_config."};

struct ForeignLayer {
  std::string_view keys;
  std::string_view kind;
  // A family that reads them has this key. The example is one.
  std::string_view family_key{};
  std::string_view example{};
};

// Keys that only a model with such layers has.
constexpr std::array kForeignLayers{
    ForeignLayer{"hybrid_override_pattern mamba_num_heads mamba_d_state mamba_n_heads "
                 "ssm_state_size state_size ssm_cfg.layer",
                 "Mamba (state-space) layers", "recurrence.kind", "nemotron_h or bamba"},
    ForeignLayer{"linear_num_key_heads linear_attn_config.num_heads full_attention_interval",
                 "linear attention layers", "recurrence.kind", "qwen3_next or kimi_linear"},
    ForeignLayer{"conv_L_cache", "convolution layers", "recurrence.kind", "lfm2"},
    ForeignLayer{"index_topk sparse_attention_config.use_sparse_attention",
                 "sparse attention with an indexer", "indexer.heads", "deepseek_v32"},
    ForeignLayer{"hc_mult attn_res_block_size", "several residual streams", "streams.count",
                 "deepseek_v4"},
    ForeignLayer{"lru_width", "recurrent (RG-LRU) layers"},
    ForeignLayer{"blocksparse_block_size", "block-sparse attention"},
    ForeignLayer{"is_encoder_decoder add_cross_attention cross_attention_layers",
                 "cross-attention layers"},
    ForeignLayer{"use_bidirectional_attention attn_config.prefix_lm", "bidirectional attention"},
    ForeignLayer{"altup_num_inputs", "several residual streams (AltUp)"},
    ForeignLayer{
        "block_configs.attention.replace_with_linear block_configs.ffn.replace_with_linear",
        "halves of layers that are one matrix"},
    ForeignLayer{"block_configs.attention.window_length", "a window of its own in each layer"},
};
// With "vision", only the tokens of an image see one another.
constexpr std::array kSwitchedOff{"false", "null", "0", "vision"};

Settings bundled_yaml(std::string_view name) {
  const auto file = std::ranges::find(
      bundled_files(), fmt::format("workloads/models/{}.yaml", name), &BundledFile::path);
  return parse_yaml(std::string(file->text), fmt::format("<{}>", name));
}

const Settings& families() {
  static const Settings all = bundled_yaml("families");
  return all;
}

const Settings& default_sizes() {
  static const Settings all = bundled_yaml("default_sizes");
  return all;
}

// The values under `prefix`, without it.
Settings section(const Settings& settings, const std::string& prefix) {
  Settings part{.values = {}, .origin = settings.origin};
  for (auto entry = settings.values.lower_bound(prefix);
       entry != settings.values.end() && entry->first.starts_with(prefix); ++entry) {
    part.values.emplace(entry->first.substr(prefix.size()), entry->second);
  }
  return part;
}

// Qwen3MoeForCausalLM is qwen3_moe.
std::string family_of_class(const std::string& name) {
  std::string stem = name;
  for (const std::string_view ending : {"For", "LMHead", "Model"}) {
    stem = stem.substr(0, stem.find(ending));
  }
  for (const std::string& family : known_families()) {
    if (joined(split(family, "_"), "") == lower_case(stem)) {
      return family;
    }
  }
  return name;
}

}  // namespace

std::vector<std::string> known_families() {
  std::vector<std::string> names;
  for (const auto& [path, setting] : families().values) {
    const std::string name = path.substr(0, path.find('.'));
    if ((names.empty() || names.back() != name) && path != name + ".refused") {
      names.push_back(name);
    }
  }
  return names;
}

Config::Config(const Settings& file, const std::vector<Override>& overrides) {
  read_language_model(file);
  apply(overrides);
  find_family();
  inherit_defaults();
  refuse_foreign_layers();
  // In most multimodal models the head is tied if either level says so.
  if (const auto outer = file.values.find("tie_word_embeddings");
      outer != file.values.end() && multimodal_ &&
      (outer->second.text == "true" || flag("layer.outer_unties"))) {
    file_.values[outer->first] = outer->second;
  }
  // The changes may have chosen the family, and may scale its defaults.
  apply(overrides);
}

void Config::read_language_model(const Settings& file) {
  for (const char* prefix : kTextSections) {
    file_.values.merge(section(file, prefix).values);
  }
  multimodal_ = !file_.values.empty() || !section(file, "vision_config.").values.empty();
  if (file_.values.empty()) {
    file_ = file;
  }
  file_.origin = file.origin;
  for (const char* key : kOuterKeys) {
    if (const auto outer = file.values.find(key); outer != file.values.end() && !has(key)) {
      file_.values[key] = outer->second;
    }
  }
  for (const char* prefix : kQuantisationSections) {
    Settings found = section(file, prefix);
    found.values.merge(section(file_, prefix).values);
    for (const auto& [key, setting] : found.values) {
      file_.values[kQuantisationSections.front() + key] = setting;
    }
    if (!found.values.empty()) {
      break;
    }
  }
}

void Config::refuse_foreign_layers() const {
  const auto is_on = [](const std::string& item) {
    return std::ranges::count(kSwitchedOff, item) == 0;
  };
  for (const ForeignLayer& layer : kForeignLayers) {
    for (const std::string& key : split(layer.keys, " ")) {
      if (has(layer.family_key) || std::ranges::none_of(items(key), is_on)) {
        continue;
      }
      fail(key, fmt::format("shows that this {} model has {}, {}", printable(family_), layer.kind,
                            layer.example.empty()
                                ? "which tilesim cannot simulate."
                                : fmt::format("whose form in this family tilesim does not know. If "
                                              "it is that of {}, name that with --set "
                                              "model.config.model_type.",
                                              layer.example)));
    }
  }
}

void Config::find_family() {
  const std::vector<std::string> classes = items("architectures");
  unnamed_ = !has("model_type") && classes.empty();
  family_ = unnamed_            ? std::string(kLlama)
            : has("model_type") ? lower_case(*get<std::string>("model_type"))
                                : family_of_class(classes.front());
  if (const auto cause = families().values.find(family_ + ".refused");
      cause != families().values.end()) {
    fail("model_type architectures", fmt::format("is '{}', which has {}. tilesim cannot simulate "
                                                 "that.",
                                                 family_, cause->second.text));
  }
  const std::vector<std::string> known = known_families();
  if (std::ranges::count(known, family_) == 0) {
    refuse_foreign_layers();
    const std::optional<std::string> guess = closest(family_, known);
    fail("model_type architectures",
         fmt::format("is '{}', whose layers tilesim does not know. If they are those of a known "
                     "family, name it: --set model.config.model_type={}. Known: {}.",
                     printable(family_), guess.value_or(std::string(kLlama)), joined(known)));
  }
}

void Config::inherit_defaults() {
  if (!unnamed_) {
    defaults_ = section(default_sizes(), family_ + ".");
  }
  defaults_.origin = fmt::format("{}, by {}'s default", file_.origin, family_);
  for (auto& [key, size] : defaults_.values) {
    size.origin = defaults_.origin;
  }
  for (std::string family = family_; !family.empty();) {
    Settings inherited = section(families(), family + ".");
    const auto parent = inherited.values.extract("like");
    defaults_.values.merge(inherited.values);
    family = parent ? parent.mapped().text : "";
  }
  for (const std::string& key : items("layer.ignores")) {
    const auto entry = file_.values.extract(key);
    const auto usual = defaults_.values.find(key);
    if (entry &&
        entry.mapped().text != (usual == defaults_.values.end() ? kNull : usual->second.text)) {
      ignored_.push_back(key);
    }
  }
}

// `x2` doubles what the key would have been.
void Config::apply(const std::vector<Override>& overrides) {
  changes_ = {};
  const auto text_before = [&](const std::string& key) {
    for (const Settings* settings : by_priority()) {
      if (const auto found = settings->values.find(key); found != settings->values.end()) {
        return found->second.text;
      }
    }
    return std::string();
  };
  for (const Override& change : overrides) {
    const std::optional<double> factor = scale_factor(change.text);
    const std::optional<std::string> product =
        factor ? scaled(text_before(change.path), *factor, true) : std::nullopt;
    changes_.values[change.path] = {
        product.value_or(change.text.empty() ? std::string(kNull) : change.text), change.origin};
  }
}

const Config::Entry* Config::find(std::string_view names) const {
  std::vector<std::string> spellings = split(names, " ");
  for (const Settings* settings : by_priority()) {
    for (const std::string& name : spellings) {
      asked_for_.insert(name);
      const auto found = settings->values.find(name);
      if (found != settings->values.end() && found->second.text != kNull) {
        return &*found;
      }
    }
    std::erase_if(spellings,
                  [&](const std::string& name) { return settings->values.contains(name); });
  }
  return nullptr;
}

Count Config::need(std::string_view names, Range range) const {
  const Entry* entry = find(names);
  if (entry == nullptr) {
    fail(names,
         fmt::format("is missing or null, and a {} model needs it. Is this a model's config.json?",
                     family_));
  }
  note_if_default(names);
  return *get<Count>(names, range);
}

void Config::note_if_default(std::string_view names) const {
  if (const Entry* entry = find(names);
      entry != nullptr && entry->second.origin == defaults_.origin) {
    defaulted_.insert(fmt::format("{} {}", entry->first, entry->second.text));
  }
}

bool Config::switched_on(std::string_view family_key) const {
  const std::string text = get<std::string>(family_key).value_or("false");
  return text == "true" || (text != "false" && flag(text));
}

std::vector<std::string> Config::items(std::string_view names) const {
  const Entry* entry = find(names);
  return entry == nullptr ? std::vector<std::string>() : config_items(entry->second.text);
}

std::set<std::string> Config::keys_under(const std::string& prefix) const {
  std::set<std::string> keys;
  for (const Settings* settings : {&file_, &changes_}) {
    for (const auto& [key, setting] : section(*settings, prefix).values) {
      if (setting.text == kNull) {
        keys.erase(key);
      } else {
        keys.insert(key);
      }
    }
  }
  return keys;
}

void Config::check_overrides_were_read() const {
  for (const auto& [key, change] : changes_.values) {
    if (!asked_for_.contains(key)) {
      const auto guess = closest(key, {asked_for_.begin(), asked_for_.end()});
      throw InputError(fmt::format(
          "{}: the key '{}' has no effect on this {} model. {}", change.origin, printable(key),
          family_,
          guess ? fmt::format("Did you mean '{}'?", *guess) : "Spell it as the config does."));
    }
  }
}

std::vector<std::string> Config::notes() const {
  std::vector<std::string> notes;
  if (unnamed_) {
    notes.emplace_back("The config names no model_type, so its keys are read as llama's.");
  }
  if (!defaulted_.empty()) {
    notes.push_back(fmt::format("The config leaves these sizes to {}'s defaults: {}.", family_,
                                joined({defaulted_.begin(), defaulted_.end()})));
  }
  if (!ignored_.empty()) {
    notes.push_back(fmt::format("A {} model ignores the config's {}.", family_, joined(ignored_)));
  }
  return notes;
}

void Config::fail(std::string_view names, const std::string& problem) const {
  const Entry* entry = find(names);
  throw InputError(
      fmt::format("{}: {} {}", entry != nullptr ? entry->second.origin : file_.origin,
                  printable(entry != nullptr ? entry->first : split(names, " ").front()), problem));
}

}  // namespace tilesim
