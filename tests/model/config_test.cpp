#include "sim/model/config.hpp"

#include "sim/model/pass.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

Count parameters_in(const std::string& members) {
  return whole_model(language_model(members)).parameters;
}

std::string config_error(const std::string& members, const std::string& assignments = "") {
  return error_of([&] { language_model(members, assignments); });
}

// A letter for each layer: Full, Window or Chunk, in lower case where it has no experts.
std::string layer_letters(const std::string& members, const std::string& assignments) {
  std::string letters;
  for (const LayerKind& layer : language_model(members, assignments).architecture.layers) {
    letters +=
        std::string_view(layer.has_experts ? "FWC" : "fwc")[static_cast<std::size_t>(layer.reach)];
  }
  return letters;
}

// The counts are those of the published checkpoints.
TEST(ModelConfig, CountsTheParametersOfDenseModelsExactly) {
  EXPECT_EQ(parameters_in(llama_8b), 8'030'261'248);
  EXPECT_EQ(parameters_in(R"("model_type": "gpt2", "n_embd": 1280, "n_head": 20, "n_layer": 36,
    "n_positions": 1024, "vocab_size": 50257)"),
            774'030'080);
  EXPECT_EQ(parameters_in(R"("model_type": "qwen3", "hidden_size": 1024, "head_dim": 128,
    "intermediate_size": 3072, "num_hidden_layers": 28, "num_attention_heads": 16,
    "num_key_value_heads": 8, "vocab_size": 151936, "tie_word_embeddings": true)"),
            596'049'920);
  EXPECT_EQ(parameters_in(R"("model_type": "qwen2", "hidden_size": 3584, "vocab_size": 152064,
    "intermediate_size": 18944, "num_hidden_layers": 28, "num_attention_heads": 28,
    "num_key_value_heads": 4)"),
            7'615'616'512);
  EXPECT_EQ(parameters_in(R"("model_type": "gemma2", "hidden_size": 3584, "vocab_size": 256000,
    "intermediate_size": 14336, "num_hidden_layers": 42, "num_attention_heads": 16,
    "num_key_value_heads": 8)"),
            9'241'705'984);
  EXPECT_EQ(parameters_in(R"("model_type": "opt", "hidden_size": 768, "ffn_dim": 3072,
    "num_hidden_layers": 12, "num_attention_heads": 12, "max_position_embeddings": 2048,
    "vocab_size": 50272)"),
            125'239'296);
  EXPECT_EQ(parameters_in(R"("model_type": "gpt_neox", "hidden_size": 4096, "vocab_size": 50432,
    "intermediate_size": 16384, "num_hidden_layers": 32, "num_attention_heads": 32)"),
            6'857'302'016);
  EXPECT_EQ(parameters_in(R"("model_type": "phi", "hidden_size": 2560, "vocab_size": 51200,
    "intermediate_size": 10240, "num_hidden_layers": 32, "num_attention_heads": 32)"),
            2'779'683'840);
  EXPECT_EQ(parameters_in(R"("model_type": "bloom", "n_embed": 1024, "n_layer": 24, "n_head": 16,
    "vocab_size": 250880)"),
            559'214'592);
  EXPECT_EQ(parameters_in(R"("model_type": "falcon", "hidden_size": 4544, "vocab_size": 65024,
    "num_hidden_layers": 32, "num_attention_heads": 71)"),
            6'921'720'704);
}

TEST(ModelConfig, CountsTheParametersOfExpertsExactly) {
  EXPECT_EQ(parameters_in(R"("model_type": "mixtral", "hidden_size": 4096, "vocab_size": 32000,
    "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
    "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2)"),
            46'702'792'704);
  EXPECT_EQ(parameters_in(R"("model_type": "qwen3_moe", "hidden_size": 2048, "head_dim": 128,
    "moe_intermediate_size": 768, "num_hidden_layers": 48, "num_attention_heads": 32,
    "num_key_value_heads": 4, "num_experts": 128, "num_experts_per_tok": 8, "vocab_size": 151936)"),
            30'532'122'624);
  EXPECT_EQ(parameters_in(R"("model_type": "gpt_oss", "hidden_size": 2880, "vocab_size": 201088,
    "intermediate_size": 2880, "num_hidden_layers": 24, "num_attention_heads": 64,
    "num_key_value_heads": 8, "num_local_experts": 32, "num_experts_per_tok": 4)"),
            20'914'757'184);
  EXPECT_EQ(parameters_in(R"("model_type": "deepseek_v3", "hidden_size": 7168,
    "intermediate_size": 18432, "moe_intermediate_size": 2048, "n_routed_experts": 256,
    "n_shared_experts": 1, "num_experts_per_tok": 8, "first_k_dense_replace": 3,
    "num_hidden_layers": 61, "num_attention_heads": 128, "q_lora_rank": 1536, "kv_lora_rank": 512,
    "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "vocab_size": 129280,
    "num_nextn_predict_layers": 1)"),
            671'026'404'352);
}

TEST(ModelConfig, BundlesGpt3AndSaysWhatItAssumesOfTheOther) {
  EXPECT_NEAR(real(whole_model(load_model("gpt3")).parameters), 175e9, 0.5e9);
  EXPECT_THAT(load_model("qwen_moe").notes, ::testing::Contains(HasSubstr("512 is assumed")));
}

TEST(ModelConfig, EveryFamilyMakesAModel) {
  for (const std::string& family : known_families()) {
    const Model model =
        language_model(tiny_llama + R"(, "num_experts_per_tok": 2)", "config.model_type=" + family);
    EXPECT_GT(whole_model(model).parameters, 3 * 2 * 256 * 640) << family;
  }
}

TEST(ModelConfig, ReadsTheLanguageModelOfAMultimodalOne) {
  const std::string both = R"("model_type": "llava", "vision_config": {"hidden_size": 64},
    "text_config": {)" + tiny_llama +
                           "}";
  EXPECT_EQ(parameters_in(both), parameters_in(tiny_llama));
  EXPECT_THAT(language_model(both).notes, ::testing::Contains(HasSubstr("without its encoders")));
}

TEST(ModelConfig, PlacesWindowsAndExpertsByEachFamilysRule) {
  const auto six = [](const std::string& members, const std::string& assignments) {
    return layer_letters(members, "config.num_hidden_layers=6; " + assignments);
  };
  const std::string windowed = tiny_llama + R"(, "sliding_window": 64)";
  EXPECT_EQ(six(windowed, "config.model_type=mistral"), "wwwwww");
  EXPECT_EQ(six(windowed, "config.model_type=qwen2"), "ffffff");
  EXPECT_EQ(six(windowed + R"(, "use_sliding_window": true, "max_window_layers": 4)",
                "config.model_type=qwen2"),
            "ffffww");
  EXPECT_EQ(six(windowed, "config.model_type=gemma2"), "wfwfwf");
  EXPECT_EQ(six(windowed, "config.model_type=gemma3_text"), "wwwwwf");
  EXPECT_EQ(six(tiny_latent, "config.first_k_dense_replace=2"), "ffFFFF");
  EXPECT_EQ(six(tiny_experts + R"(, "intermediate_size": 64, "mlp_only_layers": [3])",
                "config.decoder_sparse_step=2"),
            "fFfffF");
  EXPECT_EQ(layer_letters(windowed + R"(, "layer_types":
    ["full_attention", "sliding_attention", "full_attention"])",
                          ""),
            "fwf");
}

TEST(ModelConfig, RefusesByNameWhatItDoesNotKnow) {
  EXPECT_THAT(config_error(tiny_llama + R"(, "hybrid_override_pattern": "M-*")"),
              AllOf(HasSubstr("m.json:3"), HasSubstr("Mamba")));
  EXPECT_THAT(config_error(tiny_llama + R"(, "layer_types":
    ["full_attention", "linear_attention", "full_attention"])"),
              HasSubstr("layer 1 'linear_attention'"));
  EXPECT_THAT(config_error(tiny_llama + R"(, "is_encoder_decoder": true)"),
              HasSubstr("cross-attention"));
  EXPECT_THAT(config_error(tiny_llama, "config.model_type=novel"), HasSubstr("'novel'"));
  EXPECT_THAT(config_error(R"("model_type": "jamba")"), HasSubstr("Mamba-1"));
  EXPECT_THAT(config_error(R"("model_type": "novel", "index_topk": 8)"),
              AllOf(HasSubstr("sparse attention"), HasSubstr("deepseek_v32")));
  EXPECT_THAT(config_error(tiny_llama, "config.hidden_act=xielu"), HasSubstr("'xielu'"));
}

TEST(ModelConfig, SaysWhereAValueIsMissingOrWrong) {
  EXPECT_THAT(config_error(R"("model_type": "chatglm")"), HasSubstr("hidden_size is missing"));
  EXPECT_THAT(config_error(tiny_llama, "config.num_key_value_heads=3"),
              HasSubstr("must divide the 4 query heads"));
  EXPECT_THAT(config_error(tiny_llama, "config.hidden_size=-1"), HasSubstr("hidden_size"));
  EXPECT_THAT(config_error(tiny_llama, "config.hiden_size=8"), HasSubstr("'hidden_size'?"));
  EXPECT_THAT(config_error(tiny_experts, "config.num_experts_per_tok=33"), HasSubstr("32"));
  EXPECT_THAT(config_error(tiny_llama, "tp=3"), HasSubstr("Use one of 1, 2, 4"));
  EXPECT_THAT(config_error(tiny_llama + R"(, "vocab_size": 5)"), HasSubstr("is repeated"));
  EXPECT_THAT(config_error(tiny_llama + ",\n oops"), HasSubstr("m.json:4: not valid JSON"));
  EXPECT_THAT(error_of([] { parse_config("[1]", "m.json"); }), HasSubstr("one JSON object"));
}

TEST(ModelConfig, TakesTheNumbersThatOnlyPythonWrites) {
  EXPECT_EQ(parameters_in(tiny_llama + R"(, "limit": [0, Infinity], "note": "NaN")"),
            parameters_in(tiny_llama));
}

}  // namespace
}  // namespace tilesim::test
