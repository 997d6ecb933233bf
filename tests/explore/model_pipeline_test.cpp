#include <algorithm>
#include <numeric>

#include "sim/inference/model_figures.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

struct SpreadRun {
  Model model;
  ModelRun run;

  SpreadRun(const Topology& topology, const std::string& members, const std::string& assignments,
            KnownCases& known)
      : model(language_model(members, "prompt=16; generate=4; " + assignments)),
        run(simulate_model(topology, model, styles(), {}, &known)) {}

  PassTime pass(PassKind phase) const { return pass_time(model.inference, run, phase); }
  ModelFigures figures() const { return figures_of(model.inference, run); }
};

// When the last micro-batch leaves the last stage, if each goes round `rounds` times.
double played(const PassTime& pass, int rounds) {
  std::vector<double> stage_free(pass.stages.size());
  std::vector<double> batch_ready(static_cast<std::size_t>(pass.micro_batches));
  for (int round = 0; round < rounds; ++round) {
    for (double& ready : batch_ready) {
      for (std::size_t stage = 0; stage < stage_free.size(); ++stage) {
        ready = stage_free[stage] = std::max(ready, stage_free[stage]) + pass.stages[stage].count();
      }
    }
  }
  return batch_ready.back();
}

TEST(ModelPipeline, OneSequenceTakesAllLayersAndTheTransfers) {
  const Topology dgx = bundled("dgx_h100");
  KnownCases known;
  const SpreadRun whole(dgx, tiny_llama, "", known);
  const SpreadRun cut(dgx, tiny_llama, "pp=3", known);
  const OpRun& transfer = *std::ranges::find_if(cut.run.ops, [](const OpRun& op) {
    return op.phase == PassKind::Decode && op.step.name == "stage_transfer";
  });
  const PassTime pass = cut.pass(PassKind::Decode);
  EXPECT_EQ(transfer.count, 2);
  EXPECT_NEAR(pass.total.count(), (whole.pass(PassKind::Decode).total + transfer.total()).count(),
              1e-9);
  EXPECT_NEAR(pass.bubble, 2.0 / 3, 1e-12);
  // All three boards leak all the time.
  const auto leakage = [](const SpreadRun& one) {
    return one.figures().energy[EnergyPart::Leakage].real() / one.figures().total.count();
  };
  EXPECT_NEAR(leakage(cut) / leakage(whole), 3, 1e-6);
}

TEST(ModelPipeline, ItsTimesAreThoseOfMicroBatchesThatTakeTurns) {
  const Topology dgx = bundled("dgx_h100");
  KnownCases known;
  for (const char* split : {"pp=2; batch=2", "pp=3; batch=2", "pp=3; batch=6; micro_batches=6",
                            "batch=2; micro_batches=2", "pp=2; batch=4; prefill_batch=1"}) {
    const SpreadRun cut(dgx, tiny_llama, split, known);
    const PassTime decode = cut.pass(PassKind::Decode);
    EXPECT_NEAR(cut.figures().prefill.count(), played(cut.pass(PassKind::Prefill), 1), 1e-6)
        << split;
    EXPECT_NEAR(decode.total.count(), played(decode, 100) - played(decode, 99), 1e-6) << split;
  }
}

TEST(ModelPipeline, EvenStagesHaveTheTextbookBubble) {
  KnownCases known;
  const SpreadRun cut(bundled("dgx_h100"), tiny_llama,
                      "config.num_hidden_layers=4000; pp=4; batch=6; micro_batches=6", known);
  EXPECT_NEAR(cut.pass(PassKind::Prefill).bubble, (4.0 - 1) / (6 + 4 - 1), 1e-3);
  EXPECT_NEAR(cut.pass(PassKind::Decode).bubble, 0, 1e-3);
}

TEST(ModelPipeline, MemoryIsThatOfTheFullestStage) {
  KnownCases known;
  const SpreadRun cut(bundled("dgx_h100"), tiny_latent, "pp=3", known);
  // The first layer has no experts, and the last stage has the head.
  EXPECT_EQ(cut.figures().memory, cut.run.pipeline.back().held.memory());
  EXPECT_GT(cut.figures().memory, cut.run.pipeline[1].held.memory());
  EXPECT_EQ(cut.figures().memory, fullest_device(cut.model).memory());
}

TEST(ModelPipeline, AllThreeSplitsRunWhereTensorsArePlaced) {
  KnownCases known;
  const SpreadRun cut(bundled("chiplet", "sip.count=8; cube.count=1; pe.count=4"), tiny_latent,
                      "tp=2; ep=4; pp=2; batch=4", known);
  const auto exchanges = std::ranges::count_if(cut.run.ops, [](const OpRun& op) {
    return op.step.keys.values.at("op").text == "all_to_all" && op.count == 2;
  });
  EXPECT_EQ(exchanges, 4);
  const Placed placed = cut.run.placed.value_or(Placed{});
  EXPECT_EQ(cut.run.on_device.weights, fullest_device(cut.model).weights + placed.copied_weights);
  EXPECT_GE(placed.fullest_memory * 4, cut.run.on_device.weights);
}

}  // namespace
}  // namespace tilesim::test
