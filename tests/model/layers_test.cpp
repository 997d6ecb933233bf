#include <algorithm>

#include "sim/model/pass.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

std::vector<std::string> kinds_of_layers(const Model& model) {
  std::vector<std::string> names;
  names.reserve(model.architecture.layers.size());
  for (const LayerKind& layer : model.architecture.layers) {
    names.push_back(name_of_layer(model.architecture, layer));
  }
  return names;
}

std::vector<ModelStep> steps_of_layer(const Model& model, PassKind phase, Count layer) {
  for (const Stage& stage : plan_pass(model, phase).stages) {
    if (std::ranges::count(stage.layers, layer) > 0) {
      return stage.steps;
    }
  }
  return {};
}

std::vector<std::string> names_in_layer(const Model& model, PassKind phase, Count layer) {
  std::vector<std::string> names;
  std::ranges::transform(steps_of_layer(model, phase, layer), std::back_inserter(names),
                         &ModelStep::name);
  return names;
}

// The values of some keys of a step of prefill.
std::string keys_in_layer(const Model& model, Count layer, const std::string& name,
                          const std::string& keys) {
  std::vector<std::string> values;
  for (const ModelStep& step : steps_of_layer(model, PassKind::Prefill, layer)) {
    for (const std::string& key : split(step.name == name ? keys : "", " ")) {
      values.push_back(step.keys.values.at(key).text);
    }
  }
  return joined(values, " ");
}

Holdings kept_by(const std::string& members, const std::string& assignments) {
  return fullest_device(language_model(members, "generate=24; " + assignments));
}

TEST(ModelLayers, APatternGivesLayersThatAreOnlyAMixerOrOnlyAnMlp) {
  const Model model = language_model(tiny_mamba);
  EXPECT_THAT(kinds_of_layers(model),
              ElementsAre("mamba2", "experts", "mamba2", "attention without rotary", "mlp"));
  EXPECT_THAT(names_in_layer(model, PassKind::Decode, 0),
              ElementsAre("mixer_norm", "qkv_gate_decay_proj", "causal_conv1d", "mamba2",
                          "gated_norm", "mixer_out_proj"));
  EXPECT_THAT(names_in_layer(model, PassKind::Decode, 4),
              ElementsAre("mlp_norm", "up_proj", "activation", "down_proj"));
  EXPECT_EQ(keys_in_layer(model, 1, "experts_in_proj", "n k"), "64 256");
  EXPECT_EQ(kinds_of_layers(language_model(tiny_mamba, "config.num_hidden_layers=2")).size(), 2);
}

TEST(ModelLayers, AStateGrowsWithTheBatchAndNotWithTheContext) {
  constexpr Count kState = 2 * (8 * 32 * 16 * 4 + 3 * (8 * 32 + 2 * 2 * 16) * 2);
  for (const Count prompt : {40, 1000}) {
    const Holdings held = kept_by(tiny_mamba, "batch=3; prompt=" + print(prompt));
    EXPECT_EQ(held.state, Bytes(3 * kState));
    EXPECT_EQ(held.cache - held.state, Bytes(3 * (prompt + 24) * 2 * 2 * 64 * 2));
  }
  EXPECT_EQ(kept_by(tiny_mamba, "tp=2").state, Bytes(kState / 2));
  EXPECT_EQ(kept_by(tiny_mamba, "config.mamba_ssm_cache_dtype=bfloat16").state,
            Bytes(kState - Count{2} * 8 * 32 * 16 * 2));
  EXPECT_EQ(kept_by(tiny_delta, "").state, Bytes(4 * 32 * 64 * 4 + 3 * (2 * 2 * 32 + 4 * 64) * 2));
}

TEST(ModelLayers, DevicesShareRecurrentHeadsAndCopyTheirKeys) {
  const Model model = language_model(tiny_delta, "tp=4");
  EXPECT_EQ(keys_in_layer(model, 0, "linear_attention", "q_heads v_heads delta"), "1 1 true");
  EXPECT_THAT(error_of([] { language_model(tiny_delta, "tp=4; config.linear_num_value_heads=6"); }),
              AllOf(HasSubstr("6 recurrent heads"), HasSubstr("Use one of 1, 2.")));
  const auto sums_squares = [](const char* request) {
    return std::ranges::count(
        names_in_layer(language_model(tiny_mamba, request), PassKind::Decode, 0),
        "gated_norm_all_reduce");
  };
  EXPECT_EQ(sums_squares("tp=2"), 0);
  EXPECT_EQ(sums_squares("tp=4"), 1);
}

TEST(ModelLayers, AttentionIsSparseOnceTheIndexerLeavesKeysOut) {
  const auto names = [](const char* request, PassKind phase, Count layer) {
    return names_in_layer(language_model(tiny_sparse, request), phase, layer);
  };
  EXPECT_THAT(
      names("prompt=32", PassKind::Prefill, 0),
      AllOf(Contains("attention"), Contains("index_cache_write"), Not(Contains("indexer"))));
  EXPECT_THAT(names("prompt=32", PassKind::Decode, 0), Contains("indexer"));
  EXPECT_THAT(names("prompt=33", PassKind::Prefill, 0),
              AllOf(Contains("indexer"), Contains("k_absorb"), Contains("sparse_attention")));
  EXPECT_THAT(names("prompt=33", PassKind::Prefill, 1),
              AllOf(Not(Contains("indexer")), Contains("sparse_attention")));
  EXPECT_EQ(whole_model(language_model(tiny_sparse, "prompt=32")).weights,
            whole_model(language_model(tiny_sparse, "prompt=33")).weights);
}

TEST(ModelLayers, EveryDeviceKeepsTheIndexersKeysWithTheirScales) {
  for (const char* devices : {"tp=1", "tp=4"}) {
    const Holdings held = kept_by(tiny_sparse, std::string("prompt=104; ") + devices);
    EXPECT_EQ(held.index_cache, Bytes(2 * 128 * (64 + 4)));
    EXPECT_EQ(held.cache - held.index_cache, Bytes(3 * 128 * (128 + 32) * 2));
  }
}

TEST(ModelLayers, CompressedLayersKeepAWindowAndPooledKeys) {
  const Holdings held = kept_by(tiny_compressed, "prompt=1000");
  EXPECT_EQ(held.cache - held.index_cache - held.state, Bytes((3 * 16 + 256 + 8) * 128 * 2));
  EXPECT_EQ(held.index_cache, Bytes(256 * (64 + 4)));
  const Model model = language_model(tiny_compressed);
  EXPECT_EQ(keys_in_layer(model, 1, "sparse_attention", "compression top_k window"), "4 8 16");
  EXPECT_THAT(
      names_in_layer(model, PassKind::Prefill, 2),
      AllOf(Not(Contains("indexer")), Contains("sparse_attention"), Contains("streams_mix")));
}

TEST(ModelLayers, ExpertsKeepTheirOwnTypeInAnFp8Checkpoint) {
  const auto bits = [](const std::string& members) {
    const LayerFormats formats = language_model(tiny_compressed + members).precision.layers.front();
    return std::pair{formats.projections.at(Projection::O).bits,
                     formats.experts[0].formats.up.bits};
  };
  const std::string fp8 =
      R"(, "expert_dtype": "fp4", "quantization_config": {"quant_method": "fp8")";
  EXPECT_EQ(bits(fp8 + "}"), std::pair(8.0, 4.25));
  EXPECT_EQ(bits(fp8 + R"(, "ignore": ["*.attn.*"],
    "quantized_layers": {"layers.0.ffn.experts": {"quant_algo": "NVFP4"}}})"),
            std::pair(8.0, 4.5));
}

TEST(ModelLayers, ASearchedModelListsEachLayersHalves) {
  const std::string searched = tiny_llama + R"(, "block_configs": [
    {"attention": {"no_op": false, "n_heads_in_group": 4}, "ffn": {"no_op": false, "ffn_mult": 2}},
    {"attention": {"no_op": true, "n_heads_in_group": null}, "ffn": {"no_op": false, "ffn_mult": 1}},
    {"attention": {"no_op": true, "n_heads_in_group": null}, "ffn": {"no_op": true, "ffn_mult": null}}])";
  const Model model = language_model(searched, "config.model_type=nemotron-nas");
  EXPECT_THAT(kinds_of_layers(model), ElementsAre("attention + mlp", "mlp", "empty"));
  EXPECT_EQ(model.architecture.layers[0].kv_heads, 1);
  EXPECT_EQ(model.architecture.layers[0].mlp_width, 512);
  EXPECT_EQ(model.architecture.layers[1].mlp_width, 256);
}

TEST(ModelLayers, SlidingLayersMayHaveTheirOwnKvHeads) {
  const std::string members = tiny_llama + R"(, "hybrid_layer_pattern": [0, 1, 1],
    "sliding_window": 16, "swa_num_key_value_heads": 4, "head_dim": 96, "v_head_dim": 64)";
  EXPECT_EQ(kept_by(members, "prompt=104; config.model_type=mimo_v2_flash").cache,
            Bytes((128 * 2 + 2 * 16 * 4) * (96 + 64) * 2));
}

TEST(ModelLayers, Gemma2CapsItsScores) {
  EXPECT_EQ(keys_in_layer(language_model(tiny_llama, "config.model_type=gemma2"), 0, "attention",
                          "soft_cap"),
            "50");
  EXPECT_FALSE(language_model(tiny_llama, "config.model_type=gemma3").architecture.soft_cap);
}

TEST(ModelLayers, ABadValueInAFamilysFormulaIsNamed) {
  const auto error = [](const std::string& members, const char* change) {
    return error_of([&] { language_model(members, change); });
  };
  EXPECT_THAT(error(tiny_mamba, "config.hybrid_override_pattern=M?"), HasSubstr("layer 1 '?'"));
  EXPECT_THAT(error(tiny_mamba, "config.n_groups=3"), HasSubstr("n_groups"));
  EXPECT_THAT(error(tiny_delta, "config.full_attention_interval=0"),
              AllOf(HasSubstr("full_attention_interval"), HasSubstr("divides by zero")));
  EXPECT_THAT(error(tiny_delta, "config.full_attention_interval=often"), HasSubstr("'often'"));
  EXPECT_THAT(error(tiny_compressed, "config.compress_ratios=[0, 4]"), HasSubstr("only 2 layers"));
  EXPECT_THAT(error(tiny_compressed, "config.compress_ratios=[0, 4, 8]"),
              HasSubstr("compress_ratios"));
}

}  // namespace
}  // namespace tilesim::test
