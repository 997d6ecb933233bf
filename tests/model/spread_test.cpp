#include "sim/model/spread.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/model/idle_options.hpp"
#include "sim/model/pass.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

std::vector<Count> layers_in_stages(const std::string& members, const std::string& assignments) {
  const Model model = language_model(members, assignments);
  std::vector<Count> sizes;
  Count next = 0;
  for (const Span<Count> stage : pipeline_layers(model.architecture, model.inference.pp)) {
    EXPECT_EQ(std::exchange(next, stage.end), stage.begin);
    sizes.push_back(stage.size());
  }
  EXPECT_EQ(next, std::ssize(model.architecture.layers));
  return sizes;
}

std::vector<Holdings> held_in_stages(const std::string& members, const std::string& assignments) {
  return holdings_by_stage(plan_passes(language_model(members, assignments)));
}

// The collectives of a pass's stage, each as "NAME OP DEVICES BYTES".
std::vector<std::string> exchanges_of(const std::string& members, const std::string& assignments,
                                      std::size_t stage = 1) {
  const Pass pass = plan_pass(language_model(members, assignments), PassKind::Decode);
  std::vector<std::string> found;
  for (const ModelStep& step : pass.stages.at(stage).steps) {
    if (const auto& keys = step.keys.values; step.kind == OpKind::Collective) {
      found.push_back(fmt::format("{} {} {} {}", step.name, keys.at("op").text,
                                  keys.at("devices").text, keys.at("bytes").text));
    }
  }
  return found;
}

using ::testing::ElementsAre;

TEST(Spread, SpareLayersGoToTheStagesBeforeTheLast) {
  EXPECT_THAT(layers_in_stages(tiny_llama, "config.num_hidden_layers=61; pp=8"),
              ElementsAre(7, 7, 8, 8, 8, 8, 8, 7));
  EXPECT_THAT(layers_in_stages(tiny_llama, "pp=2"), ElementsAre(2, 1));
  EXPECT_THAT(layers_in_stages(tiny_llama, "pp=3"), ElementsAre(1, 1, 1));
  EXPECT_THAT(layers_in_stages(tiny_llama, ""), ElementsAre(3));
}

TEST(Spread, LayersThatShareACacheStayOnOneStage) {
  const std::string shared = R"("model_type": "gemma4_text", "num_hidden_layers": 12,
    "num_kv_shared_layers": 6)";
  // Layers 4 and 5 are the last sliding and the last full one with a cache of their own.
  EXPECT_THAT(layers_in_stages(shared, "pp=3"), ElementsAre(2, 2, 8));
  EXPECT_THAT(error_of([&] { language_model(shared, "pp=6"); }),
              AllOf(HasSubstr("the last 8 share"), HasSubstr("at most 5")));
}

TEST(Spread, StagesHoldEachWeightAndEachCacheOnce) {
  for (const std::string& members :
       {tiny_llama, tiny_latent, tiny_mamba, tiny_delta, tiny_sparse}) {
    const Holdings whole = held_in_stages(members, "batch=5").front();
    const Count layers = std::ssize(language_model(members).architecture.layers);
    for (Count stages = 2; stages <= layers; ++stages) {
      Holdings sum;
      for (const Holdings& one : held_in_stages(members, "batch=5; pp=" + print(stages))) {
        sum.weights += one.weights;
        sum.cache += one.cache;
      }
      EXPECT_EQ(sum.weights, whole.weights);
      EXPECT_EQ(sum.cache, whole.cache);
    }
  }
}

TEST(Spread, TheLastStageHasItsOwnCopyOfATiedHead) {
  const std::string tied = "config.tie_word_embeddings=true";
  const std::vector<Holdings> two = held_in_stages(tiny_llama, tied + "; pp=2");
  EXPECT_EQ(two[0].weights + two[1].weights,
            held_in_stages(tiny_llama, tied).front().weights + Bytes(Count{1000} * 256 * 2));
  EXPECT_EQ(whole_model(language_model(tiny_llama, tied + "; pp=2")).parameters,
            whole_model(language_model(tiny_llama, tied)).parameters);
}

TEST(Spread, ExpertsAreDealtOutAndTheRestIsReplicated) {
  const auto held = [](const std::string& split) {
    return held_in_stages(tiny_experts, "batch=8; " + split).front();
  };
  const Bytes expert(Count{2} * 3 * 256 * 128 * 2);
  EXPECT_EQ(held("ep=4").weights, held("").weights - expert * 24);
  // The fullest of five has seven.
  EXPECT_EQ(held("ep=5").weights, held("").weights - expert * 25);
  EXPECT_EQ(held("ep=4").cache * 4, held("").cache);
  EXPECT_EQ(held("ep=3").cache * 8, held("").cache * 3);
  // On the same devices, whole experts take the room of slices of all.
  for (const char* split : {"tp=4; ep=4", "tp=4; ep=2"}) {
    EXPECT_EQ(held(split).weights, held("tp=4").weights) << split;
    EXPECT_EQ(held(split).cache, held("tp=4").cache) << split;
  }
}

TEST(Spread, EachSplitHasTheExchangesOfServingEngines) {
  // Every token chooses every expert, and is 512 B.
  const std::string all = "config.num_experts=4; batch=8; ";
  EXPECT_THAT(exchanges_of(tiny_experts, all + "ep=4"),
              ElementsAre("dispatch all_to_all 4 4096", "combine all_to_all 4 4096"));
  EXPECT_THAT(exchanges_of(tiny_experts, all + "tp=2; ep=4"),
              ElementsAre("attention_all_reduce all_reduce 2 2048", "dispatch all_to_all 4 4096",
                          "combine all_to_all 4 4096", "mlp_all_gather all_gather 2 2048"));
  EXPECT_THAT(exchanges_of(tiny_experts, all + "tp=4; ep=2"),
              ElementsAre("attention_all_reduce all_reduce 4 4096", "dispatch all_to_all 2 4096",
                          "combine all_to_all 2 4096", "mlp_all_reduce all_reduce 4 4096"));
  EXPECT_THAT(exchanges_of(tiny_experts, all + "ep=4; dispatch=all_gather"),
              ElementsAre("dispatch all_gather 4 4096", "combine reduce_scatter 4 4096"));
  EXPECT_EQ(exchanges_of(tiny_experts, all + "tp=4; ep=4; dispatch=all_gather"),
            exchanges_of(tiny_experts, all + "tp=4"));
}

TEST(Spread, ATokenTravelsOnlyToItsExpertsAndInTheirType) {
  const std::string one = "config.num_experts_per_tok=1; routing=even; batch=64; ep=4; ";
  EXPECT_THAT(exchanges_of(tiny_experts, one + "weight_dtype=fp8"),
              ElementsAre("dispatch all_to_all 4 4096", "combine all_to_all 4 8192"));
}

TEST(Spread, AStageSendsTheResultAndTheResidualOfOneMicroBatch) {
  // Each of two devices gives 2 x 3 x 512 B to the gather.
  EXPECT_THAT(exchanges_of(tiny_llama, "batch=9; pp=3", 2),
              ElementsAre("stage_transfer all_gather 2 6144"));
}

TEST(Spread, AStageThatReusesAnIndexersChoiceIsSentIt) {
  // The second of the three layers has no indexer, and a choice is 32 x 4 B.
  const auto sent = [](const std::string& split) {
    const Pass pass = plan_pass(language_model(tiny_sparse, split), PassKind::Decode);
    return pass.stages.end()[-2].steps.at(0).keys.values.at("bytes").text;
  };
  EXPECT_EQ(sent("pp=2"), "2048");
  EXPECT_EQ(sent("pp=3"), "2304");
}

TEST(Spread, AReplicaKeepsTheStatesOfAllItsMicroBatches) {
  const Bytes one = held_in_stages(tiny_mamba, "").front().state;
  EXPECT_EQ(held_in_stages(tiny_mamba, "batch=12; ep=2; micro_batches=3").front().state, one * 6);
}

TEST(Spread, MicroBatchesCoverTheBatchWithNoneToSpare) {
  for (Count batch = 1; batch <= 20; ++batch) {
    for (const char* split : {"", "pp=2", "pp=2; ep=4", "micro_batches=7", "prefill_batch=3"}) {
      const Inference inference =
          language_model(tiny_experts, fmt::format("batch={}; {}", batch, split)).inference;
      const MicroBatches parts = micro_batches_of(inference, PassKind::Prefill);
      EXPECT_GE(parts.count * parts.all_sequences, batch);
      EXPECT_LT((parts.count - 1) * parts.sequences, held_sequences(inference));
      EXPECT_LE(parts.sequences, inference.prefill_batch.value_or(batch));
    }
  }
}

TEST(Spread, ASplitThatCannotBeMadeSaysTheWayOut) {
  for (const auto& [members, split, way_out] : {std::tuple{tiny_llama, "ep=2", "Use tp or pp"},
                                                {tiny_llama, "pp=4", "Use at most 3"},
                                                {tiny_experts, "ep=64", "Use at most 32"},
                                                {tiny_experts, "tp=4; ep=6", "use ep 8"}}) {
    const auto make = std::bind_front(language_model, members, split);
    EXPECT_THAT(error_of(make), HasSubstr(way_out));
  }
}

TEST(Spread, OptionsThatCannotActAreNamed) {
  const ConfigFile file{"m", parse_config("{" + tiny_experts + "}", "m.json")};
  const std::string options = "dispatch=all_gather; micro_batches=2; prefill_batch=1";
  EXPECT_EQ(idle_options(file, changes(options), nullptr).size(), 3U);
  EXPECT_EQ(idle_options(file, changes(options + "; ep=2; batch=8"), nullptr).size(), 0U);
}

}  // namespace
}  // namespace tilesim::test
