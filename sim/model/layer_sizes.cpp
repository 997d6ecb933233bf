#include "sim/model/layer_sizes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/model/layer_pattern.hpp"
#include "sim/ops/tiling.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kKvHeadsKeys =
    "num_key_value_heads num_kv_heads n_head_kv multi_query_group_num attn_config.kv_n_heads "
    "num_attention_groups";
constexpr std::string_view kWidthKeys =
    "intermediate_size ffn_dim ffn_hidden_size n_inner ffn_config.ffn_hidden_size";
constexpr std::string_view kRotaryPartKeys =
    "rope_parameters.partial_rotary_factor rotary_pct rope_pct partial_rotary_factor";

Count shared_width_of(const Config& config, const Experts& experts) {
  const Count shared =
      config.get<Count>("n_shared_experts moe_num_shared_experts num_shared_experts", kExperts)
          .value_or(0);
  return config
      .get<Count>(
          "shared_expert_intermediate_size shared_intermediate_size "
          "moe_shared_expert_intermediate_size share_expert_dim share_expert_dims",
          kOptionalWidth)
      .value_or(shared * experts.width);
}

// Gives each layer its sizes: its own in `per_layer_config`, those of its kind or its family's
// rule, or the model's.
class LayerReader {
 public:
  LayerReader(const Config& config, const Architecture& model, const LayerPattern& pattern)
      : config_(config),
        model_(model),
        pattern_(pattern),
        rules_(config),
        first_borrower_(pattern.layers() -
                        config.get<Count>("num_kv_shared_layers", {0, real(pattern.layers() - 1)})
                            .value_or(0)) {
    constexpr std::array kOwnKeys{"head_dim", "num_attention_heads", "num_key_value_heads",
                                  "intermediate_size"};
    for (const std::string& key : config.keys_under(kOwnSection)) {
      const std::vector<std::string> parts = split(key, ".");
      Count layer = 0;
      if (parts.size() == 1) {
        continue;
      }
      if (parts.size() != 2 || !parse(parts[0], layer) ||
          std::ranges::count(kOwnKeys, parts[1]) == 0) {
        config.fail(kOwnSection + key, fmt::format("cannot differ among layers. These can: {}.",
                                                   joined({kOwnKeys.begin(), kOwnKeys.end()})));
      }
      own_keys_[{layer, parts[1]}] = kOwnSection + key;
    }
  }

  LayerKind kind_of(Count layer) const {
    LayerKind kind = pattern_.parts_of(layer);
    kind.norm_place = model_.norm_place;
    if (kind.attends) {
      kind.norm_place = config_.get<NormPlace>("layer.attention_block").value_or(kind.norm_place);
      read_attention_sizes(
          {layer, pattern_.has_rotary(layer, kind.reach), kind.reach == AttentionReach::Window},
          kind);
    }
    if (kind.has_experts && !model_.experts.own_norms) {
      kind.mlp_width = shared_width_of(config_, model_.experts);
    } else if (!kind.has_mixer() || !config_.flag("layer.one_half")) {
      kind.mlp_width = dense_width_of(layer);
    }
    return kind;
  }

 private:
  static constexpr const char* kOwnSection = "per_layer_config.";

  // `global_key` is for the layers of full attention, in a config that lists no layer's own keys.
  std::string key_for(Count layer, const char* own_key, const char* global_key,
                      std::string_view usual_keys) const {
    if (const auto own = own_keys_.find({layer, own_key}); own != own_keys_.end()) {
      return own->second;
    }
    const bool global = global_key != nullptr && own_keys_.empty() &&
                        !config_.has("per_layer_config") && config_.has(global_key);
    return std::string(global ? global_key : usual_keys);
  }

  // Absent if the layer has its own key, or the family no rule.
  std::optional<Count> by_rule(const char* rule, const char* own_key, Range range,
                               const LayerFacts& facts) const {
    return own_keys_.contains({facts.layer, own_key}) ? std::nullopt
                                                      : rules_.find(rule, range, facts);
  }

  void read_attention_sizes(const LayerFacts& facts, LayerKind& kind) const {
    const std::optional<Count> q_heads =
        by_rule("layer.q_heads", "num_attention_heads", kModelHeads, facts);
    kind.q_heads =
        q_heads ? *q_heads
                : config_.need(key_for(facts.layer, "num_attention_heads", nullptr, kHeadsKeys),
                               kModelHeads);
    if (const std::optional<LatentAttention>& latent = model_.latent) {
      kind.kv_heads = kind.q_heads;
      kind.head_dim = config_.need("qk_nope_head_dim", kHeadWidth) + latent->rope_dim;
      kind.value_dim = config_.has("v_head_dim") ? config_.need("v_head_dim", kHeadWidth)
                                                 : std::max<Count>(model_.hidden / kind.q_heads, 1);
      kind.rotary_dim = latent->rope_dim;
    } else {
      read_heads(facts, kind);
    }
    const Count turned =
        rules_.find("layer.rotary_dim", {0, kHeadWidth.high}, facts).value_or(kind.rotary_dim);
    kind.rotary_dim = facts.rotary ? std::min(turned, kind.head_dim) / 2 * 2 : 0;
    kind.sinks = rules_.holds("layer.sinks", facts);
  }

  void read_heads(const LayerFacts& facts, LayerKind& kind) const {
    const Count layer = facts.layer;
    const bool full = kind.reach == AttentionReach::Full;
    const bool single = full && config_.flag("attention_k_eq_v");
    kind.kv_source = layer >= first_borrower_                ? KvSource::EarlierLayer
                     : config_.flag("layer.keys_are_values") ? KvSource::Keys
                     : single                                ? KvSource::Single
                                                             : KvSource::Separate;
    const std::string kv_keys =
        key_for(layer, "num_key_value_heads", single ? "num_global_key_value_heads" : nullptr,
                kKvHeadsKeys);
    const std::optional<Count> kv_heads =
        by_rule("layer.kv_heads", "num_key_value_heads", kModelHeads, facts);
    kind.kv_heads = kv_heads ? *kv_heads : kv_heads_of(kv_keys);
    if (kind.q_heads % kind.kv_heads != 0) {
      config_.fail(kv_keys, fmt::format("gives layer {} {}, which must divide the {} query heads. "
                                        "Give the config a value that does.",
                                        layer, counted(kind.kv_heads, "KV head"), kind.q_heads));
    }
    kind.head_dim = head_dim_of(key_for(layer, "head_dim", full ? "global_head_dim" : nullptr,
                                        "head_dim kv_channels attention_head_dim"));
    kind.value_dim = rules_.find("layer.value_dim", kHeadWidth, facts).value_or(kind.head_dim);
    const double part = config_.get<double>(kRotaryPartKeys, {0, 1}).value_or(1);
    kind.rotary_dim = config_.get<Count>("rotary_dim", {0, kHeadWidth.high})
                          .value_or(std::llround(part * real(kind.head_dim)));
  }

  Count kv_heads_of(const std::string& keys) const {
    if (config_.flag("multi_query") && !config_.flag("new_decoder_architecture")) {
      return 1;
    }
    if (!config_.get<bool>("multi_query_attention").value_or(true) || !config_.has(keys)) {
      return model_.q_heads;
    }
    return config_.need(keys, kModelHeads);
  }

  Count head_dim_of(const std::string& keys) const {
    if (config_.has(keys)) {
      return config_.need(keys, kHeadWidth);
    }
    const bool rounds = model_.hidden > model_.q_heads && config_.flag("layer.rounds_head_dim");
    if (model_.hidden % model_.q_heads != 0 && !rounds) {
      config_.fail(kHeadsKeys, fmt::format("is {}, which does not divide the hidden size, {}. Give "
                                           "head_dim.",
                                           model_.q_heads, model_.hidden));
    }
    return model_.hidden / model_.q_heads;
  }

  Count dense_width_of(Count layer) const {
    if (const auto width =
            by_rule("layer.mlp_width", "intermediate_size", kOptionalWidth, {layer})) {
      return *width;
    }
    const std::string key = key_for(layer, "intermediate_size", nullptr, "intermediate_size_mlp");
    const Count width =
        config_.has(key) ? config_.need(key, kModelWidth) : mlp_width_of(config_, model_.hidden);
    return layer >= first_borrower_ && config_.flag("use_double_wide_mlp") ? 2 * width : width;
  }

  const Config& config_;
  const Architecture& model_;
  const LayerPattern& pattern_;
  FamilyRules rules_;
  // The layers from this one on use the keys and values of earlier ones.
  Count first_borrower_;
  std::map<std::pair<Count, std::string>, std::string> own_keys_;
};

}  // namespace

Count mlp_width_of(const Config& config, Count hidden) {
  if (!config.has(kWidthKeys) && config.has("expansion_ratio")) {
    return std::llround(*config.get<double>("expansion_ratio", {1, 64}) *
                        static_cast<double>(hidden));
  }
  return config.need(kWidthKeys, kModelWidth);
}

std::vector<LayerKind> read_layers(const Config& config, const Architecture& model) {
  std::vector<LayerKind> layers;
  const LayerPattern pattern(config, model);
  const LayerReader reader(config, model, pattern);
  layers.reserve(static_cast<std::size_t>(pattern.layers()));
  for (Count layer = 0; layer < pattern.layers(); ++layer) {
    layers.push_back(reader.kind_of(layer));
  }
  return layers;
}

}  // namespace tilesim
