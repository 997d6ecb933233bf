#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "sim/model/config.hpp"
#include "sim/model/pass.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

using ::testing::Contains;

Holdings holdings_at_8k(const std::string& members, const std::string& assignments = "") {
  return whole_model(language_model(members, "prompt=8192; " + assignments));
}

const std::string sixteen_layers = R"("hidden_size": 2048, "intermediate_size": 8192,
  "num_hidden_layers": 16, "num_attention_heads": 16, "vocab_size": 32000)";

const std::string gemma4 = R"("model_type": "gemma4_text", "hidden_size": 2048,
  "intermediate_size": 8192, "num_hidden_layers": 6, "num_attention_heads": 8,
  "num_key_value_heads": 4, "attention_k_eq_v": true, "hidden_size_per_layer_input": 0,
  "sliding_window": 1024, "use_bidirectional_attention": "vision")";

// Each line holds a bare or random config, and the sizes of the model that transformers 5.17
// or 5.27 builds from it: its parameters, and for most its cache of 16 bits after 8,320 tokens.
// Where a line has `weights`, compressed-tensors 0.21 matched the config's targets with that
// model's modules.
TEST(ModelFamilies, SizesAreThoseOfTransformers) {
  std::istringstream lines(read_file(source_path("tests/model/transformers_sizes.jsonl")));
  std::set<std::string> families;
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json known = nlohmann::json::parse(line);
    const Model model =
        make_model({"m", parse_config(known["config"].dump(), "m.json")}, changes("prompt=8192"));
    const Holdings held = whole_model(model);
    EXPECT_EQ(held.parameters, known["parameters"].get<Count>()) << line;
    EXPECT_EQ(held.cache.count(), known.value("cache", held.cache.count())) << line;
    EXPECT_EQ(held.weights.count(), known.value("weights", 2 * held.parameters)) << line;
    families.insert(model.family);
  }
  EXPECT_GT(families.size(), 80);
}

TEST(ModelFamilies, AnAbsentKeyTakesTheDefaultOfItsOwnFamily) {
  const std::string nested =
      R"("model_type": "llava", "hidden_size": 64, "text_config": {"model_type": "mixtral"})";
  EXPECT_EQ(holdings_at_8k(nested).parameters, 46'702'792'704);
  const std::string mistral = R"("model_type": "mistral", )" + sixteen_layers;
  EXPECT_EQ(holdings_at_8k(mistral).parameters, 1'137'772'544);
  EXPECT_EQ(holdings_at_8k(mistral).cache, Bytes(268'435'456));
  EXPECT_THAT(language_model(mistral).notes, Contains(HasSubstr("num_key_value_heads 8")));
  EXPECT_EQ(holdings_at_8k(mistral, "config.sliding_window=x0.5").cache, Bytes(268'435'456 / 2));
  EXPECT_EQ(holdings_at_8k(mistral + R"(, "sliding_window": null)").cache,
            Bytes(Count{268'435'456} / 4096 * 8320));
}

TEST(ModelFamilies, WithoutKnownDefaultsAMissingKeyIsNamed) {
  for (const char* members : {R"("model_type": "internlm2")", R"("vocab_size": 9)",
                              R"("hidden_size": 64, "llm_config": {"model_type": "minicpm"})"}) {
    EXPECT_THAT(error_of([&] { language_model(members); }), HasSubstr("hidden_size is missing"));
  }
}

TEST(ModelFamilies, QwensExpertsHaveTheirOwnWindowRules) {
  const std::string windowed = sixteen_layers + R"(, "num_key_value_heads": 4,
    "use_sliding_window": true, "sliding_window": 1024, "max_window_layers": 12)";
  EXPECT_EQ(holdings_at_8k(windowed, "config.model_type=qwen2_moe").cache, Bytes(182'976'512));
  EXPECT_EQ(holdings_at_8k(windowed, "config.model_type=qwen3_moe").cache, Bytes(33'554'432));
}

TEST(ModelFamilies, AKeyThatTheFamilyIgnoresIsNamedAndCanStillBeSet) {
  const std::string gpt2 = R"("model_type": "gpt2", "num_key_value_heads": 1)";
  EXPECT_THAT(language_model(gpt2).notes, Contains(HasSubstr("ignores the config's num_key")));
  EXPECT_EQ(holdings_at_8k(gpt2, "config.num_key_value_heads=1").cache * 12,
            holdings_at_8k(gpt2).cache);
}

TEST(ModelFamilies, Gemma4sGlobalLayersHaveTheirOwnHeads) {
  for (const char* heads :
       {R"(, "global_head_dim": 512, "num_global_key_value_heads": 2)",
        R"(, "per_layer_config": {"05": {"head_dim": 512, "num_key_value_heads": 2}})"}) {
    EXPECT_EQ(holdings_at_8k(gemma4 + heads).parameters, 920'704'512);
    EXPECT_EQ(holdings_at_8k(gemma4 + heads).cache,
              Bytes(Count{2} * 2 * (5 * 1024 * 4 * 256 + 8320 * 2 * 512)));
  }
  EXPECT_THAT(error_of([] { language_model(gemma4, "config.use_bidirectional_attention=all"); }),
              HasSubstr("bidirectional attention"));
  EXPECT_THAT(
      error_of([] { language_model(gemma4 + R"(, "per_layer_config": {"1": {"skip": true}})"); }),
      HasSubstr("per_layer_config.1.skip cannot differ"));
}

TEST(ModelFamilies, EitherLevelOfAMultimodalConfigMayTieTheHead) {
  const auto tied = [](const std::string& outer, const std::string& inner) {
    return language_model(outer + R"(, "text_config": {)" + inner + "}").architecture.tied_head;
  };
  EXPECT_TRUE(tied(R"("tie_word_embeddings": true)", R"("model_type": "qwen2")"));
  EXPECT_TRUE(tied(R"("tie_word_embeddings": false)",
                   R"("model_type": "qwen2", "tie_word_embeddings": true)"));
  EXPECT_FALSE(tied(R"("tie_word_embeddings": false)", R"("model_type": "gemma3_text")"));
}

TEST(ModelFamilies, AFileHoldsOneObject) {
  EXPECT_THAT(error_of([] { parse_config("{\"vocab_size\": 1}\n{}", "m.json"); }),
              HasSubstr("m.json:2: not valid JSON"));
  EXPECT_THAT(error_of([] { parse_config("{\"a\": " + std::string(99, '['), "m.json"); }),
              HasSubstr("limit of 32"));
}

}  // namespace
}  // namespace tilesim::test
