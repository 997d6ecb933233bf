#include "sim/model/layer_pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tilesim {
namespace {

constexpr Range kLayerIndex{0, 0x1p20};
constexpr Range kStep{1, 0x1p20};
constexpr Range kLayers{1, 4096};

constexpr std::string_view kKindKeys =
    "layer_types attention_layers layers_block_type hybrid_override_pattern";

// The words and letters that configs have for a layer.
struct NamedLayer {
  std::string_view names;
  LayerKind parts;
  // For a layer that pools its keys, the keys that say how many.
  std::string_view compression{};
};

constexpr std::array kNamedLayers{
    NamedLayer{"full_attention global attention *", {}},
    NamedLayer{"sliding_attention local", {.reach = AttentionReach::Window}},
    NamedLayer{"chunked_attention", {.reach = AttentionReach::Chunk}},
    NamedLayer{"indexed_attention deepseek_sparse_attention minimax_m3_sparse",
               {.choice = KeyChoice::OwnIndexer}},
    NamedLayer{"compressed_sparse_attention",
               {.reach = AttentionReach::Window, .choice = KeyChoice::OwnIndexer},
               "compress_rate_csa compress_rates.compressed_sparse_attention"},
    NamedLayer{"heavily_compressed_attention",
               {.reach = AttentionReach::Window},
               "compress_rate_hca compress_rates.heavily_compressed_attention"},
    NamedLayer{"linear_attention mamba conv M", {.attends = false, .recurs = true}},
    NamedLayer{"hybrid", {.recurs = true}},
    NamedLayer{"mlp -", {.attends = false}},
    NamedLayer{"moe E", {.attends = false, .has_experts = true}},
};

bool is_among(const std::optional<std::vector<Count>>& layers, Count layer) {
  return layers && std::ranges::count(*layers, layer) > 0;
}

}  // namespace

LayerPattern::LayerPattern(const Config& config, const Architecture& model)
    : config_(config),
      model_(model),
      rules_(config),
      layers_(count_layers()),
      kinds_(checked(listed_kinds())),
      softmax_(checked(listed("attn_type_list"))),
      rotary_(checked(listed("no_rope_layers"))) {
  if (config.has("layer.own_indexer")) {
    indexers_ = checked(listed("indexer_types index_topk_pattern"));
  }
  if (model.experts.count > 0) {
    const bool lists_flags =
        config.get<std::string>("moe_layer_freq").value_or("").starts_with('[');
    mlp_kinds_ =
        checked(listed(lists_flags ? "mlp_layer_types moe_layer_freq" : "mlp_layer_types"));
    expert_layers_ = config.get<std::vector<Count>>("moe_layers moe_layers_enum", kLayerIndex);
    dense_layers_ = config.get<std::vector<Count>>("mlp_only_layers", kLayerIndex);
  }
}

Count LayerPattern::count_layers() const {
  if (!config_.flag("layer.counts_its_list") || config_.is_changed("num_hidden_layers")) {
    return config_.need("num_hidden_layers n_layer n_layers num_layers", kLayers);
  }
  const Count layers = std::ssize(listed(kKindKeys).words);
  if (layers == 0 || real(layers) > kLayers.high) {
    config_.fail(kKindKeys, fmt::format("must list from 1 to {} layers.", kLayers.high));
  }
  return layers;
}

LayerPattern::LayerList LayerPattern::checked(LayerList list) const {
  if (!list.words.empty() && std::ssize(list.words) < layers_) {
    config_.fail(list.keys, fmt::format("lists {}, but the model has {}. List every layer.",
                                        counted(std::ssize(list.words), "layer"), layers_));
  }
  return list;
}

// A pattern has a capital or a sign for each layer.
LayerPattern::LayerList LayerPattern::listed(std::string_view keys) const {
  LayerList list{keys, config_.items(keys)};
  if (list.words.size() == 1 &&
      std::ranges::none_of(list.words[0], [](char letter) { return letter >= 'a'; })) {
    const std::string letters = std::exchange(list.words, {}).front();
    for (const char letter : letters) {
      list.words.emplace_back(1, letter);
    }
  }
  return list;
}

// GPT-Neo writes runs: some kinds, and then how often they repeat.
LayerPattern::LayerList LayerPattern::listed_kinds() const {
  constexpr std::string_view kRuns = "attention_types";
  if (config_.has(kKindKeys)) {
    return listed(kKindKeys);
  }
  std::vector<std::string> kinds;
  std::vector<std::string> run;
  for (const std::string& item : config_.items(kRuns)) {
    Count repeats = 0;
    if (!parse(item, repeats)) {
      run.push_back(item);
      continue;
    }
    for (; repeats > 0 && !run.empty() && std::ssize(kinds) < layers_; --repeats) {
      kinds.insert(kinds.end(), run.begin(), run.end());
    }
    run.clear();
  }
  kinds.insert(kinds.end(), run.begin(), run.end());
  return {kRuns, std::move(kinds)};
}

void LayerPattern::refuse(const LayerList& list, Count layer, const std::string& kind,
                          std::string_view reason) const {
  config_.fail(list.keys, fmt::format("makes layer {} '{}', {}.", layer, printable(kind), reason));
}

bool LayerPattern::ends_period(std::string_view keys, Count layer) const {
  return (layer + 1) % config_.get<Count>(keys, kStep).value_or(1) == 0;
}

bool LayerPattern::keeps_rotary(Count layer) const {
  if (!rotary_.words.empty()) {
    return rotary_.of(layer) != "0";
  }
  return !config_.has("no_rope_layer_interval") || !ends_period("no_rope_layer_interval", layer);
}

bool LayerPattern::has_rotary(Count layer, AttentionReach reach) const {
  const bool global_without = model_.window > 0 && reach == AttentionReach::Full &&
                              config_.flag("layer.rotary_only_in_windows");
  return model_.positions == Positions::Rotary && keeps_rotary(layer) && !global_without;
}

std::string LayerPattern::kind_of(Count layer) const {
  if (layer + 1 == layers_ && config_.flag("layer.last_is_full")) {
    return "full_attention";
  }
  if (!kinds_.words.empty()) {
    return kinds_.of(layer);
  }
  if (const std::vector<std::string> kinds = config_.items("layer.kinds"); !kinds.empty()) {
    const Range places{0, real(std::ssize(kinds) - 1)};
    return kinds[static_cast<std::size_t>(rules_.find("layer.kind", places, {layer}).value_or(0))];
  }
  if (softmax_.of(layer) == "0") {
    refuse(softmax_, layer, "linear attention", "which only a minimax model has");
  }
  if (model_.chunk > 0) {
    return keeps_rotary(layer) ? "chunked_attention" : "full_attention";
  }
  const bool slides =
      model_.window > 0 && rules_.find("layer.slides", {0, 1}, {layer, keeps_rotary(layer)}) != 0;
  return slides ? "sliding_attention" : "full_attention";
}

void LayerPattern::check_parts(Count layer, const std::string& name, const LayerKind& parts) const {
  if ((parts.recurs && !model_.recurrence) || (parts.has_experts && model_.experts.count == 0) ||
      (parts.choice != KeyChoice::None && !model_.indexer) ||
      (parts.attends && model_.q_heads == 0) ||
      (parts.compression > 0 && !config_.flag("layer.keys_are_values"))) {
    refuse(kinds_, layer, name,
           fmt::format("which this {} model cannot have. Correct the list or the model_type",
                       config_.family()));
  }
  if (parts.reach == AttentionReach::Chunk && model_.chunk == 0) {
    refuse(kinds_, layer, name, "which needs attention_chunk_size. Give it");
  }
  if (parts.reach == AttentionReach::Window && model_.window == 0) {
    refuse(kinds_, layer, name, "which needs sliding_window. Give it");
  }
}

LayerKind LayerPattern::parts_of(Count layer) const {
  const std::string name = kind_of(layer);
  const auto* named = std::ranges::find_if(kNamedLayers, [&](const NamedLayer& one) {
    return std::ranges::count(split(one.names, " "), name) > 0;
  });
  if (named == kNamedLayers.end()) {
    std::vector<std::string> known;
    known.reserve(kNamedLayers.size());
    for (const NamedLayer& one : kNamedLayers) {
      known.push_back(split(one.names, " ").front());
    }
    refuse(kinds_, layer, name, "which tilesim cannot simulate. It knows " + joined(known));
  }
  LayerKind parts = named->parts;
  if (!named->compression.empty()) {
    parts.compression = config_.need(named->compression, {1, 4096});
  }
  check_parts(layer, name, parts);
  if (parts.choice != KeyChoice::None) {
    parts.choice = choice_of(layer);
  }
  parts.has_experts = parts.has_experts || (!config_.flag("layer.one_half") && has_experts(layer));
  return parts;
}

KeyChoice LayerPattern::choice_of(Count layer) const {
  const std::string kind = indexers_.of(layer);
  const bool borrows = kind.empty() ? rules_.find("layer.own_indexer", {0, 1}, {layer}) == 0
                                    : kind == "shared" || kind == "S";
  if (!borrows && !kind.empty() && kind != "full" && kind != "F") {
    refuse(indexers_, layer, kind, "which must be full or shared");
  }
  return borrows ? KeyChoice::EarlierLayer : KeyChoice::OwnIndexer;
}

bool LayerPattern::has_experts(Count layer) const {
  if (model_.experts.count == 0) {
    return false;
  }
  if (!mlp_kinds_.words.empty()) {
    // A `hash_moe` layer looks its tokens' experts up, which costs what choosing them does.
    constexpr std::array kSparse{"sparse", "moe", "hash_moe", "1"};
    const std::string kind = mlp_kinds_.of(layer);
    if (kind != "dense" && kind != "0" && std::ranges::count(kSparse, kind) == 0) {
      refuse(mlp_kinds_, layer, kind, "which must be dense or sparse");
    }
    return kind != "dense" && kind != "0";
  }
  if (expert_layers_) {
    return is_among(expert_layers_, layer);
  }
  const Count first =
      config_
          .get<Count>("first_k_dense_replace moe_layer_start_index num_dense_layers", kLayerIndex)
          .value_or(0);
  const Count last = config_.get<Count>("moe_layer_end_index", {-1, kLayerIndex.high}).value_or(-1);
  return layer >= first && (last < 0 || layer <= last) && !is_among(dense_layers_, layer) &&
         layer % config_.get<Count>("moe_layer_freq", kStep).value_or(1) == 0 &&
         ends_period("decoder_sparse_step interleave_moe_layer_step moe_layer_interval", layer);
}

}  // namespace tilesim
