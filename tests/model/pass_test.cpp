#include "sim/model/pass.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

using ::testing::ElementsAre;

Workload planned_step(const Model& model, PassKind phase, const std::string& name) {
  for (const Stage& stage : plan_pass(model, phase).stages) {
    if (const auto step = std::ranges::find(stage.steps, name, &ModelStep::name);
        step != stage.steps.end()) {
      return make_workload(step->keys);
    }
  }
  throw std::out_of_range(name);
}

std::array<Count, 3> planned_gemm(const Model& model, PassKind phase, const std::string& name) {
  const Workload gemm = planned_step(model, phase, name);
  return {gemm_keys(gemm).m.value_or(0), gemm_keys(gemm).n.value_or(0),
          gemm_keys(gemm).k.value_or(0)};
}

Holdings held_by(const std::string& members, const std::string& assignments) {
  return plan_pass(language_model(members, assignments), PassKind::Prefill).holdings();
}

TEST(ModelPass, ALlamaLayerIsTenSteps) {
  const Model model = language_model(llama_8b, "batch=2; prompt=100");
  const Pass pass = plan_pass(model, PassKind::Prefill);
  ASSERT_EQ(pass.stages.size(), 3);
  EXPECT_EQ(pass.stages[1].repeats(), 32);
  std::vector<std::string> names;
  std::ranges::transform(pass.stages[1].steps, std::back_inserter(names), &ModelStep::name);
  EXPECT_THAT(names,
              ElementsAre("attention_norm", "qkv_proj", "rotary", "kv_cache_write", "attention",
                          "o_proj", "mlp_norm", "gate_up_proj", "activation", "down_proj"));
  EXPECT_THAT(planned_gemm(model, PassKind::Prefill, "qkv_proj"), ElementsAre(200, 6144, 4096));
  EXPECT_THAT(planned_gemm(model, PassKind::Decode, "gate_up_proj"), ElementsAre(2, 28672, 4096));
  EXPECT_THAT(planned_gemm(model, PassKind::Prefill, "lm_head"), ElementsAre(2, 128256, 4096));
}

TEST(ModelPass, HeadDimWinsOverTheHiddenSize) {
  const Model model = language_model(tiny_llama + R"(, "head_dim": 128)");
  EXPECT_THAT(planned_gemm(model, PassKind::Decode, "qkv_proj"), ElementsAre(1, 8 * 128, 256));
  EXPECT_THAT(planned_gemm(model, PassKind::Decode, "o_proj"), ElementsAre(1, 256, 4 * 128));
  EXPECT_EQ(attention_keys(planned_step(model, PassKind::Decode, "attention")).head_dim, 128);
}

TEST(ModelPass, DecodingSeesTheMeanContextAndNoMoreThanItsWindow) {
  const auto context = [](const std::string& assignments) {
    const Model model = language_model(tiny_llama, "prompt=100; generate=101" + assignments);
    return attention_keys(planned_step(model, PassKind::Decode, "attention")).seq_kv.front();
  };
  EXPECT_EQ(context(""), (101 + 201) / 2);
  EXPECT_EQ(context("; config.sliding_window=64"), 64);
  EXPECT_EQ(context("; config.sliding_window=201"), context(""));
}

TEST(ModelPass, TheCacheHoldsEveryTokenThatCanStillBeSeen) {
  const std::string request = "batch=5; prompt=100; generate=20";
  const Count token = 3 * 2 * 2 * 64 * 2;
  EXPECT_EQ(held_by(tiny_llama, request).cache, Bytes(5 * 120 * token));
  EXPECT_EQ(held_by(tiny_llama, request + "; kv_dtype=fp8").cache, Bytes(5 * 120 * token / 2));
  EXPECT_EQ(held_by(tiny_llama, request + "; config.sliding_window=32").cache,
            Bytes(5 * 32 * token));
  EXPECT_EQ(held_by(tiny_latent, request).cache, Bytes(5 * 120 * 3 * (128 + 32) * 2));
}

TEST(ModelPass, LatentAttentionExpandsInPrefillAndReadsTheLatentInDecoding) {
  const Model model = language_model(tiny_latent);
  const Workload prefill = planned_step(model, PassKind::Prefill, "attention");
  EXPECT_EQ(attention_keys(prefill).kv_heads, 4);
  EXPECT_EQ(attention_keys(prefill).head_dim, 32 + 32);
  const Workload decode = planned_step(model, PassKind::Decode, "attention");
  EXPECT_EQ(attention_keys(decode).kv_heads, 1);
  EXPECT_EQ(attention_keys(decode).head_dim, 128 + 32);
  EXPECT_EQ(plan_pass(model, PassKind::Decode).holdings().parameters,
            whole_model(model).parameters);
}

TEST(ModelPass, DevicesShareTheWeightsAndSumTheirResults) {
  const Model model = language_model(llama_8b, "tp=4; prompt=10");
  EXPECT_THAT(planned_gemm(model, PassKind::Prefill, "qkv_proj"), ElementsAre(10, 6144 / 4, 4096));
  EXPECT_THAT(planned_gemm(model, PassKind::Prefill, "down_proj"),
              ElementsAre(10, 4096, 14336 / 4));
  for (const char* name : {"attention_all_reduce", "mlp_all_reduce"}) {
    const Settings keys = planned_step(model, PassKind::Prefill, name).settings;
    EXPECT_EQ(keys.values.at("devices").text, "4");
    EXPECT_EQ(keys.values.at("bytes").text, std::to_string(10 * 4096 * 2));
  }
  const Count norms = (2 * 32 + 1) * 4096;
  EXPECT_EQ(held_by(llama_8b, "tp=4").parameters,
            (whole_model(model).parameters - norms) / 4 + norms);
  // Beyond one KV head each, devices hold copies.
  EXPECT_EQ(held_by(llama_8b, "tp=16").cache, held_by(llama_8b, "tp=8").cache);
}

TEST(ModelPass, QuantisationNarrowsTheLayersAndNotTheEmbeddings) {
  const Count matrices = 3 * 256 * (512 + 256 + 3 * 640);
  const Count plain = held_by(tiny_llama, "").weights.count();
  const auto saved = [&](const std::string& method) {
    const std::string members = tiny_llama + R"(, "quantization_config": {)" + method + "}";
    return plain - held_by(members, "").weights.count();
  };
  EXPECT_EQ(saved(R"("quant_method": "fp8")"), matrices);
  EXPECT_EQ(saved(R"("quant_method": "awq", "bits": 4, "group_size": 128)"),
            2 * matrices - matrices / 2 - 2 * matrices / 128);
  EXPECT_THAT(error_of([&] { saved(R"("quant_method": "aqlm")"); }), HasSubstr("--weight-dtype"));
}

}  // namespace
}  // namespace tilesim::test
