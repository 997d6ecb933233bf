#include "sim/model/quantisation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>

#include "sim/model/config.hpp"

namespace tilesim {
namespace {

constexpr Range kBits{1, 32};
constexpr Range kGroup{-1, 0x1p30};
constexpr Count kNvfp4Group = 16;
constexpr Count kMicroscalingGroup = 32;
constexpr Count kIntegerGroup = 128;
constexpr Count kFp8Block = 128;
// A few seconds of matching.
constexpr Count kMostComparisons = Count{1} << 27;

// The spellings `names`, as keys of the config.
std::string quantisation_key(std::string_view names) {
  std::vector<std::string> keys;
  for (const std::string& name : split(names, " ")) {
    keys.push_back("quantization_config." + name);
  }
  return joined(keys, " ");
}

std::string word_at(const Config& config, const std::string& keys) {
  return lower_case(config.get<std::string>(keys).value_or(""));
}

[[noreturn]] void refuse_method(const Config& config, const std::string& keys,
                                std::string_view option = "--weight-dtype") {
  config.fail(keys, fmt::format("is '{}', which tilesim cannot read. Give the type with {}.",
                                printable(word_at(config, keys)), option));
}

// Each group of elements has a scale: a byte in the microscaling floats, and otherwise two.
WeightFormat grouped(Count bits, bool floats, Count group) {
  const double scale = (floats && group <= kMicroscalingGroup ? 1.0 : 2.0) * kBitsPerByte;
  const auto [narrow, wide] =
      floats ? std::pair{Dtype::Fp4, Dtype::Fp8} : std::pair{Dtype::I4, Dtype::I8};
  return {.dtype = Bits(bits) <= bits_of(narrow) ? narrow : wide,
          .bits = real(bits) + (group > 0 ? scale / real(group) : 0),
          .group = std::max<Count>(group, 0)};
}

// Of the [outputs, inputs] that share a scale, if the config lists them at `key`.
WeightFormat in_blocks(WeightFormat format, const Config& config, const std::string& key) {
  const std::vector<std::string> sides = config.items(key);
  if (sides.empty()) {
    return format;
  }
  const auto side = [&](const std::string& text) {
    Count value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (sides.size() != 2 || end != text.data() + text.size() || value < 1 ||
        real(value) > kGroup.high) {
      config.fail(key, "must be two positive whole numbers, such as [128, 128].");
    }
    return value;
  };
  format.block = side(sides.front());
  format.group = format.input_group = side(sides.back());
  return format;
}

// A scheme's name also says what its activations are quantised to, if anything.
WeightFormat with_inputs_of(const std::string& name, WeightFormat format) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  format.input = format.dtype;
  format.input_group = is_integer(format.dtype) ? 0 : format.group;
  if (has("a16") || name.ends_with("_wo") || name.starts_with("int4")) {
    format.input.reset();
  } else if (is_packed(format.dtype) && (has("a8") || has("fp8"))) {
    format.input = is_integer(format.dtype) && !has("fp8") && !has("awq") ? Dtype::I8 : Dtype::Fp8;
    format.input_group = has("mxfp") ? format.group : 0;
  }
  return format;
}

// The names that ModelOpt and compressed-tensors give their schemes, such as `fp8_dynamic`,
// `w4a16_awq` and `w4a8_nvfp4_fp8`.
std::optional<WeightFormat> named_scheme(const std::string& name, std::optional<Count> group) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const auto digit_after = [&](std::string_view part) {
    const std::size_t at = name.find(part);
    const char next = at == std::string::npos ? '\0' : name[at + part.size()];
    return next >= '1' && next <= '8' ? Count{next - '0'} : 0;
  };
  WeightFormat format;
  if (has("nvfp4")) {
    format = grouped(4, true, group.value_or(kNvfp4Group));
  } else if (const Count floats = digit_after("mxfp"); floats > 0) {
    format = grouped(floats, true, kMicroscalingGroup);
  } else if (name.starts_with("fp8") || name == "fbgemm_fp8") {
    format = plain_format(Dtype::Fp8);
    if (has("_block") || has("_pb")) {
      format.group = format.block = kFp8Block;
    }
  } else if (const Count bits = digit_after(name.starts_with('w') ? "w" : "int");
             bits > 0 && (name.starts_with('w') || name.starts_with("int"))) {
    format = grouped(bits, false, real(bits) < kBitsPerByte ? group.value_or(kIntegerGroup) : 0);
    format.zero_points = has("asym");
  } else {
    return std::nullopt;
  }
  return with_inputs_of(name, format);
}

// Of the scheme whose `quant_algo` and `group_size` follow `prefix`.
WeightFormat algorithm_at(const Config& config, const std::string& prefix) {
  const std::optional<WeightFormat> format = named_scheme(
      word_at(config, prefix + "quant_algo"), config.get<Count>(prefix + "group_size", kGroup));
  if (!format) {
    refuse_method(config, prefix + "quant_algo");
  }
  return *format;
}

// Of the `num_bits`, `type` and `group_size` that follow `prefix`. Absent unless they are narrow.
std::optional<WeightFormat> narrow_type_at(const Config& config, const std::string& prefix) {
  const std::optional<Count> bits = config.get<Count>(prefix + "num_bits", kBits);
  if (!bits || real(*bits) > kBitsPerByte) {
    return std::nullopt;
  }
  WeightFormat format = grouped(*bits, word_at(config, prefix + "type") == "float",
                                config.get<Count>(prefix + "group_size", kGroup).value_or(0));
  format.zero_points = is_integer(format.dtype) && word_at(config, prefix + "symmetric") == "false";
  return in_blocks(format, config, prefix + "block_structure");
}

// A group of compressed-tensors spells its scheme out, or is a list of targets under its name.
WeightFormat format_of_group(const Config& config, const std::string& key, const std::string& name,
                             const WeightFormat& plain) {
  if (config.has(key + ".quant_algo")) {
    return algorithm_at(config, key + ".");
  }
  if (config.has(key) && lower_case(name) != "unquantized") {
    const std::optional<WeightFormat> preset = named_scheme(lower_case(name), std::nullopt);
    if (!preset) {
      config.fail(key, "is no scheme that tilesim knows. Give the type with --weight-dtype.");
    }
    return *preset;
  }
  std::optional<WeightFormat> weights = narrow_type_at(config, key + ".weights.");
  if (const auto input = narrow_type_at(config, key + ".input_activations."); input && weights) {
    weights->input = input->dtype;
    weights->input_group = input->group;
  }
  return weights.value_or(plain);
}

// Blocks of 64 weights have an f32 scale, or a byte whose own blocks of 256 have one.
WeightFormat four_bit_blocks(bool quantised_scales) {
  constexpr Count kBlock = 64;
  constexpr double kScale = 32;
  return {.dtype = Dtype::Fp4,
          .bits = 4 + (quantised_scales ? kBitsPerByte + kScale / 256 : kScale) / kBlock,
          .group = kBlock};
}

}  // namespace

Quantisation::Quantisation(const Config& config, const WeightFormat& plain, bool has_experts)
    : config_(config),
      plain_(plain),
      // ModelOpt writes config_groups too, but has its own rules for them.
      compressed_tensors_(
          !config.keys_under(quantisation_key("config_groups.")).empty() &&
          !config.has(quantisation_key("quant_algo")) &&
          !word_at(config, quantisation_key("quant_method")).starts_with("modelopt")),
      spared_(compressed_tensors_ ? ModuleRules::Match::Whole : ModuleRules::Match::Part),
      targets_(spared_),
      kinds_(4, plain) {
  const std::string sparsity = quantisation_key("sparsity_config.format");
  if (config.has(sparsity) && word_at(config, sparsity) != "dense") {
    refuse_method(config, sparsity);
  }
  const bool lists_layers = read_listed_layers();
  // ModelOpt may convert some layers of an fp8 checkpoint, and then those that it ignores stay fp8.
  if (lists_layers && word_at(config, quantisation_key("quant_method")) == "fp8") {
    present_ = true;
    add_class("Linear",
              in_blocks(plain_format(Dtype::Fp8), config, quantisation_key("weight_block_size")));
    return;
  }
  present_ = lists_layers || read_groups() || read_method(has_experts);
  if (present_ && word_at(config, "expert_dtype " + quantisation_key("expert_dtype")) == "fp4") {
    format_of_kind(ModuleKind::Expert) =
        named_scheme("w4a8_mxfp4_fp8", std::nullopt).value_or(plain);
  }
  for (const char* list : {"ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers",
                           "llm_int8_skip_modules"}) {
    const std::string key = quantisation_key(list);
    for (const std::string& entry : config.items(key)) {
      add(spared_, key, entry, plain);
    }
  }
}

void Quantisation::add(ModuleRules& rules, const std::string& key, const std::string& entry,
                       const WeightFormat& format) const {
  constexpr std::size_t kLongestShown = 80;
  try {
    rules.add(entry, format);
  } catch (const std::runtime_error& error) {
    config_.fail(key, fmt::format("has the pattern '{}', which cannot be read: {}. Correct it, or "
                                  "give the type with --weight-dtype.",
                                  printable(entry.substr(0, kLongestShown)),
                                  printable(split(error.what(), ".").front())));
  }
}

// ModelOpt's mixed precision.
bool Quantisation::read_listed_layers() {
  constexpr std::string_view kEnding = ".quant_algo";
  const std::string section = quantisation_key("quantized_layers.");
  bool any = false;
  for (const std::string& key : config_.keys_under(section)) {
    if (key.ends_with(kEnding)) {
      const std::string name = key.substr(0, key.size() - kEnding.size());
      add(targets_, section + key, name,
          algorithm_at(config_, fmt::format("{}{}.", section, name)));
      any = true;
    }
  }
  return any;
}

void Quantisation::add_class(const std::string& name, const WeightFormat& format) {
  if (name == "Linear") {
    format_of_kind(ModuleKind::Linear) = format_of_kind(ModuleKind::Expert) = format;
    format_of_kind(ModuleKind::Head) = compressed_tensors_ ? format : plain_;
  } else if (name == "Embedding") {
    format_of_kind(ModuleKind::Embedding) = format;
  }
}

// Of a module's targets, compressed-tensors takes its name, then the patterns in the order of the
// alphabet, then its class.
bool Quantisation::read_groups() {
  const std::string section = quantisation_key("config_groups.");
  std::set<std::string> groups;
  for (const std::string& key : config_.keys_under(section)) {
    groups.insert(key.substr(0, key.find('.')));
  }
  std::map<std::string, std::pair<std::string, WeightFormat>> targets;
  for (const std::string& group : groups) {
    const std::string key = section + group;
    const std::string list = config_.has(key) ? key : key + ".targets";
    const WeightFormat format = format_of_group(config_, key, group, plain_);
    for (const std::string& target :
         config_.has(list) ? config_.items(list) : std::vector<std::string>{"Linear"}) {
      targets[target] = {list, format};
    }
  }
  for (const auto& [target, group] : targets) {
    add_class(target, group.second);
    // Experts that are kept as one tensor have a class of their own, such as GptOssExperts.
    add(targets_, group.first, target.ends_with("Experts") ? "*.experts" : target, group.second);
  }
  return !targets.empty();
}

// One format for all the layers' matrices.
bool Quantisation::read_method(bool has_experts) {
  const std::string method_key = quantisation_key("quant_method");
  const std::string bits_key = quantisation_key("bits w_bit");
  const std::string method = word_at(config_, method_key);
  const bool four_bits = config_.flag(quantisation_key("load_in_4bit _load_in_4bit"));
  std::optional<WeightFormat> format;
  if (config_.has(quantisation_key("quant_algo"))) {
    format = algorithm_at(config_, "quantization_config.");
  } else if (method == "fbgemm_fp8" || method == "fp8" || method == "mxfp8" || method == "nvfp4") {
    format = in_blocks(*named_scheme(method, std::nullopt), config_,
                       quantisation_key("weight_block_size"));
  } else if (method == "awq" || method == "gptq" || (method.empty() && config_.has(bits_key))) {
    format = grouped(config_.get<Count>(bits_key, {1, kBitsPerByte}).value_or(4), false,
                     config_.get<Count>(quantisation_key("group_size q_group_size"), kGroup)
                         .value_or(kIntegerGroup));
    format->zero_points = method == "awq"
                              ? word_at(config_, quantisation_key("zero_point")) != "false"
                              : word_at(config_, quantisation_key("sym")) == "false";
  } else if (four_bits || config_.flag(quantisation_key("load_in_8bit _load_in_8bit"))) {
    format = four_bits
                 ? four_bit_blocks(config_.flag(quantisation_key("bnb_4bit_use_double_quant")))
                 : plain_format(Dtype::I8);
    // A list of modules to skip replaces the usual one, which has the head.
    if (config_.has(quantisation_key("llm_int8_skip_modules"))) {
      format_of_kind(ModuleKind::Head) = *format;
    }
  } else if (method == "mxfp4") {
    // transformers converts only the experts, and not their input.
    format = grouped(4, true, kMicroscalingGroup);
    format_of_kind(ModuleKind::Expert) = *format;
    format_of_kind(ModuleKind::Linear) = has_experts ? plain_ : *format;
    return true;
  }
  if (!format) {
    // These two may quantise only the KV cache.
    if (!method.empty() && !method.starts_with("compressed") && !method.starts_with("modelopt")) {
      refuse_method(config_, method_key);
    }
    return false;
  }
  read_gptq_rules(*format);
  return true;
}

// GPTQ may list the modules that it converts, give some their own bits, and convert the head.
void Quantisation::read_gptq_rules(const WeightFormat& usual) {
  const std::string section = quantisation_key("dynamic.");
  for (const std::string& key : config_.keys_under(section)) {
    const bool spares = key.starts_with("-:");
    const std::size_t start = spares || key.starts_with("+:") ? 2 : 0;
    const bool has_field = config_.get<std::string>(section + key) != "{}";
    const std::string rule = has_field ? key.substr(0, key.rfind('.')) : key;
    const std::string pattern = "re:" + rule.substr(std::min(start, rule.size()));
    const auto field = [&](const char* name, Range range) {
      return config_.get<Count>(
          fmt::format("{}{}.{} {}", section, rule, name, quantisation_key(name)), range);
    };
    const Count bits = field("bits", kBits).value_or(4);
    WeightFormat format = grouped(bits, false, field("group_size", kGroup).value_or(kIntegerGroup));
    format.zero_points = usual.zero_points;
    add(spares ? spared_ : targets_, section + key, pattern,
        spares || real(bits) > kBitsPerByte ? plain_ : format);
  }
  const std::string list = quantisation_key("modules_in_block_to_quantize");
  for (const std::string& entry : config_.items(list)) {
    add(targets_, list, entry, usual);
  }
  if (!config_.has(list)) {
    format_of_kind(ModuleKind::Linear) = format_of_kind(ModuleKind::Expert) = usual;
  }
  if (config_.flag(quantisation_key("lm_head"))) {
    format_of_kind(ModuleKind::Head) = usual;
  }
}

WeightFormat Quantisation::format_of(ModuleKind kind, const std::vector<std::string>& names) {
  if (kind == ModuleKind::Embedding && !compressed_tensors_) {
    return plain_;
  }
  work_ += std::ssize(names) * (spared_.cost() + targets_.cost());
  if (work_ > kMostComparisons) {
    refuse_patterns();
  }
  try {
    if (spared_.find(names) != nullptr) {
      return plain_;
    }
    const WeightFormat* named = targets_.find(names);
    return named != nullptr ? *named : format_of_kind(kind);
  } catch (const std::runtime_error&) {
    refuse_patterns();
  }
}

void Quantisation::refuse_patterns() const {
  config_.fail("quantization_config",
               "has patterns that take too long to match with this model's modules. Simplify "
               "them, or give the type with --weight-dtype.");
}

std::optional<WeightFormat> quantised_cache(const Config& config) {
  const std::string keys = quantisation_key("kv_cache_quant_algo kv_cache_scheme");
  const std::string name = word_at(config, keys);
  if (name.empty() || name == "none" || name == "{}") {
    return narrow_type_at(config, quantisation_key("kv_cache_scheme."));
  }
  if (name == "fp8_k_nvfp4_v") {
    return WeightFormat{Dtype::Fp8, (kBitsPerByte + grouped(4, true, kNvfp4Group).bits) / 2};
  }
  const std::optional<WeightFormat> format = named_scheme(name, std::nullopt);
  if (!format) {
    refuse_method(config, keys, "--kv-dtype");
  }
  return format;
}

}  // namespace tilesim
