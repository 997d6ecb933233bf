#include "sim/model/architecture.hpp"

#include <fmt/core.h>

#include "sim/model/family_rules.hpp"
#include "sim/model/layer_sizes.hpp"
#include "sim/model/mixers.hpp"
#include "sim/ops/tiling.hpp"

namespace tilesim {
namespace {

constexpr Range kTokens{0, 0x1p40};

constexpr std::string_view kChosenKeys =
    "num_experts_per_tok experts_per_token moe_k top_k_experts ffn_config.moe_top_k "
    "num_experts_per_token moe_top_k";
constexpr std::string_view kContextKeys =
    "max_position_embeddings n_positions max_seq_len seq_length n_ctx model_max_length";
constexpr std::string_view kActivationKeys =
    "hidden_activation activation_function activation ffn_config.ffn_act_fn.name "
    "mlp_hidden_act hidden_act";
constexpr std::string_view kWindowKeys = "sliding_window window_size";

void read_embedding(const Config& config, Architecture& model) {
  model.hidden = config.need("hidden_size n_embd d_model n_embed", kModelWidth);
  model.vocabulary = config.need("padded_vocab_size vocab_size", kModelWidth);
  model.embedding_width =
      config.get<Count>("word_embed_proj_dim", kModelWidth).value_or(model.hidden);
  model.embedding_norm = config.flag("layer.embedding_norm");
  model.tied_head = config.flag("tie_embedding tie_word_embeddings");
  model.positions = config.flag("alibi")
                        ? Positions::Alibi
                        : config.get<Positions>("layer.positions").value_or(Positions::Rotary);
  model.longest_context = config.get<Count>(kContextKeys, kTokens);
  if (model.positions == Positions::Learned) {
    model.position_rows = config.need(kContextKeys, kModelWidth) +
                          config.get<Count>("layer.extra_positions", kOptionalWidth).value_or(0);
  }
  model.layer_input_width =
      config.get<Count>("hidden_size_per_layer_input", {0, kHeadWidth.high}).value_or(0);
  if (model.layer_input_width > 0) {
    model.layer_input_vocabulary = config.need("vocab_size_per_layer_input", kModelWidth);
  }
}

void read_block(const Config& config, Architecture& model) {
  model.norm = config.get<bool>("layer_norm_elementwise_affine").value_or(true)
                   ? config.get<Norm>("layer.norm").value_or(Norm::Rms)
                   : Norm::UnweightedLayer;
  model.norm_place = !config.get<bool>("do_layer_norm_before").value_or(true) ? NormPlace::PostNorm
                     : config.switched_on("layer.is_sandwich")
                         ? NormPlace::Sandwich
                         : config.get<NormPlace>("layer.block").value_or(NormPlace::PreNorm);
  model.final_norm =
      model.norm_place != NormPlace::PostNorm && !config.flag("_remove_final_layer_norm");
  if (config.switched_on("layer.parallel")) {
    model.parallel_norms = config.get<Count>("num_ln_in_parallel_attn", {1, 2})
                               .value_or(config.flag("new_decoder_architecture") ? 2 : 1);
  }
  model.biases = {
      config.switched_on("bias.qkv"),           config.switched_on("bias.output"),
      config.switched_on("bias.mlp"),           config.switched_on("bias.experts"),
      config.switched_on("bias.router"),        config.switched_on("bias.head"),
      config.switched_on("bias.recurrence_in"), config.switched_on("bias.recurrence_out"),
      config.switched_on("bias.convolution")};
}

void read_attention(const Config& config, Architecture& model) {
  if (!config.get<bool>("layer.has_attention").value_or(true)) {
    return;
  }
  model.q_heads = config.need(kHeadsKeys, kModelHeads);
  model.window = config.get<Count>(kWindowKeys, kTokens).value_or(0);
  model.chunk = config.get<Count>("attention_chunk_size", kTokens).value_or(0);
  if (config.switched_on("layer.has_gate")) {
    model.gate = config.get<AttentionGate>("layer.gate").value_or(AttentionGate::Column);
  }
  if (const auto cap = config.get<double>("attn_logit_softcapping", {0, 1e6}); cap > 0) {
    model.soft_cap = cap;
  }
  const bool shares_keys = config.flag("layer.keys_are_values");
  if (shares_keys || config.has("kv_lora_rank")) {
    model.q_rank = config.get<Count>("q_lora_rank", kOptionalWidth).value_or(0);
  }
  if (shares_keys) {
    model.output_rank = config.need("o_lora_rank", kModelWidth);
    model.output_groups = config.need("o_groups", kModelHeads);
  } else if (config.has("kv_lora_rank")) {
    model.latent = {config.need("kv_lora_rank", kHeadWidth),
                    config.need("qk_rope_head_dim", kHeadWidth)};
    return;
  }
  if (config.switched_on("layer.has_qk_norm")) {
    model.qk_norm = config.get<QkNorm>("layer.qk_norm").value_or(QkNorm::Head);
  }
}

// The variants of GELU cost alike, as do ReLU and its square, and SiLU and its bounded forms.
RowFunction activation_of(const Config& config) {
  const std::string name = lower_case(config.get<std::string>(kActivationKeys).value_or(""));
  const bool gated = config.flag("layer.gated");
  if (name == "silu" || name == "swish" || name == "situ" || name.starts_with("swiglu")) {
    return gated || name.starts_with("swiglu") ? RowFunction::GatedSilu : RowFunction::Silu;
  }
  if (name.starts_with("gelu") || name == "quick_gelu") {
    return gated ? RowFunction::GatedGelu : RowFunction::Gelu;
  }
  if (gated || (name != "relu" && name != "relu2")) {
    config.fail(kActivationKeys,
                fmt::format("is '{}', which tilesim does not know{}. It knows silu and the forms "
                            "of gelu, and without a gate relu and relu2.",
                            printable(name), gated ? " in a gated MLP" : ""));
  }
  return RowFunction::Relu;
}

void read_experts(const Config& config, Architecture& model) {
  if (!config.switched_on("layer.has_experts")) {
    return;
  }
  Experts& experts = model.experts;
  experts.count = config
                      .get<Count>(
                          "n_routed_experts num_local_experts num_experts moe_num_experts "
                          "ffn_config.moe_num_experts",
                          kExperts)
                      .value_or(0);
  if (experts.count == 0) {
    return;
  }
  experts.chosen = config.need(kChosenKeys, {1, static_cast<double>(experts.count)});
  experts.width = config.has("moe_intermediate_size")
                      ? config.need("moe_intermediate_size", kModelWidth)
                      : mlp_width_of(config, model.hidden);
  experts.input_width = config.get<Count>("moe_latent_size routed_expert_hidden_size", kModelWidth)
                            .value_or(model.hidden);
  experts.result_norm = config.flag("latent_moe_use_norm");
  experts.shared_gate = config.flag("layer.shared_gate");
  experts.own_norms = config.flag("layer.experts_beside_mlp");
}

}  // namespace

std::string name_of_layer(const Architecture& model, const LayerKind& layer) {
  std::vector<std::string> parts;
  if (layer.attends) {
    constexpr std::array kReaches{"", "sliding ", "chunked "};
    const bool lacks_rotary = model.positions == Positions::Rotary && layer.rotary_dim == 0;
    parts.push_back(fmt::format(
        "{}{}{}attention{}",
        layer.compression > 0 ? "compressed " : kReaches[static_cast<std::size_t>(layer.reach)],
        layer.choice != KeyChoice::None ? "sparse " : "", model.latent ? "latent " : "",
        layer.choice == KeyChoice::EarlierLayer ? " without indexer"
        : lacks_rotary                          ? " without rotary"
                                                : ""));
  }
  if (layer.recurs && model.recurrence) {
    constexpr std::array kKinds{"mamba2", "linear attention", "convolution"};
    parts.emplace_back(model.recurrence->delta_rule
                           ? "gated delta rule"
                           : kKinds[static_cast<std::size_t>(model.recurrence->kind)]);
  }
  if (layer.has_feed_forward()) {
    parts.emplace_back(layer.has_experts ? "experts" : "mlp");
  }
  return parts.empty() ? "empty" : joined(parts, " + ");
}

Architecture read_architecture(const Config& config) {
  Architecture model;
  read_embedding(config, model);
  read_block(config, model);
  read_attention(config, model);
  read_experts(config, model);
  model.activation = activation_of(config);
  model.recurrence = read_recurrence(config);
  model.indexer = read_indexer(config, model);
  model.streams = read_streams(config);
  model.layers = read_layers(config, model);
  return model;
}

}  // namespace tilesim
