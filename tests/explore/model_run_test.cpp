#include "sim/inference/model_run.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "sim/inference/model_figures.hpp"
#include "sim/ops/operation.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

ModelRun run_model(const Topology& topology, const std::string& members,
                   const std::string& assignments = "", KnownCases* known = nullptr) {
  const Model model = language_model(members, "prompt=32; generate=4; " + assignments);
  return simulate_model(topology, model, styles(), {}, known);
}

const OpRun& op_named(const ModelRun& run, PassKind phase, const std::string& name) {
  const auto found = std::ranges::find_if(
      run.ops, [&](const OpRun& op) { return op.phase == phase && op.step.name == name; });
  if (found == run.ops.end()) {
    throw std::out_of_range(name);
  }
  return *found;
}

Statistics alone(const Topology& topology, const Settings& keys) {
  return simulate(topology, make_workload(keys), styles()).statistics;
}

TEST(ModelRun, APassIsItsCasesAndAGapBeforeEachLaunch) {
  const Topology h100 = bundled("h100", "launch.gap=3 us");
  const ModelRun run = run_model(h100, tiny_llama);
  double expected = 0;
  for (const OpRun& op : run.ops) {
    if (op.phase == PassKind::Decode) {
      const Statistics one = alone(h100, op.step.keys);
      expected +=
          real(op.count) * (microseconds(one.time) + 3 * real(std::ssize(one.launch_times)));
    }
  }
  EXPECT_NEAR(run.time_of(PassKind::Decode).count(), expected, 1e-6);
  EXPECT_EQ(op_named(run, PassKind::Decode, "qkv_proj").count, 3);
}

TEST(ModelRun, EqualOperationsAreSimulatedOnce) {
  const Topology h100 = bundled("h100");
  KnownCases known;
  const ModelRun shallow = run_model(h100, tiny_llama, "", &known);
  // The three norms of a phase are one case, and so are the two heads.
  EXPECT_EQ(shallow.simulations, std::ssize(shallow.ops) - 5);
  const ModelRun deep = run_model(h100, tiny_llama, "config.num_hidden_layers=300", &known);
  EXPECT_EQ(std::ssize(known), shallow.simulations);
  EXPECT_GT(deep.time_of(PassKind::Decode), 80 * shallow.time_of(PassKind::Decode));
}

TEST(ModelRun, OneTokenMovesOnlyTheWeightsOfItsExperts) {
  const Topology h100 = bundled("h100");
  const ModelRun run = run_model(h100, tiny_experts);
  const OpRun& experts = op_named(run, PassKind::Decode, "experts");
  const double chosen = 4 * (3 * 128 * 256) * 2;
  EXPECT_NEAR(alone(h100, experts.step.keys).traffic.memory_read.real(), chosen, 0.01 * chosen);
  EXPECT_EQ(real(experts.flops), chosen);
}

TEST(ModelRun, FusedExpertsDoTheWorkOfTheirGemms) {
  const Topology h100 = bundled("h100");
  const auto flops = [](const ModelRun& run, const char* name) {
    return op_named(run, PassKind::Prefill, name).flops;
  };
  const ModelRun fused = run_model(h100, tiny_latent, "weight_dtype=fp8; routing=skewed");
  const ModelRun apart = run_model(h100, tiny_latent, "gemm_kernel=generic_gemm");
  EXPECT_EQ(flops(fused, "experts"),
            flops(apart, "experts_gate_up_proj") + flops(apart, "experts_down_proj"));
  EXPECT_EQ(op_named(fused, PassKind::Decode, "shared_add").count, 2);
}

TEST(ModelRun, SmallSumsAreAServingEnginesUnlessAStyleIsNamed) {
  const auto style = [dgx = bundled("dgx_h100")](const std::string& assignments) {
    const ModelRun run = run_model(dgx, tiny_llama, assignments);
    return op_named(run, PassKind::Decode, "mlp_all_reduce").step.keys.values.at("kernel").text;
  };
  EXPECT_EQ(style("tp=2"), "serving_all_reduce");
  EXPECT_EQ(style("tp=2; collective_kernel=nccl"), "nccl");
}

TEST(ModelRun, EveryKindOfLayerRunsOnEveryKindOfMachine) {
  for (const char* name : {"h100", "a100", "bi_v100", "chiplet"}) {
    const Topology topology = bundled(name);
    for (const std::string& members :
         {tiny_latent, tiny_experts + R"(, "sliding_window": 16, "use_sliding_window": true)"}) {
      for (const OpRun& op : run_model(topology, members).ops) {
        EXPECT_GT(op.time.count(), 0) << name << " " << op.step.name;
      }
    }
  }
}

TEST(ModelRun, AModelThatDoesNotFitIsTimedAllTheSame) {
  const Model model = language_model(tiny_llama, "prompt=32; generate=4");
  const auto on = [&](Bytes capacity) {
    const Topology h100 = bundled("h100", "memory.capacity=" + print(capacity.count()) + " B");
    return figures_of(model.inference, simulate_model(h100, model, styles()));
  };
  const ModelFigures cramped = on(Bytes(1 << 20));
  const ModelFigures exact = on(cramped.memory);
  EXPECT_FALSE(cramped.fits);
  EXPECT_TRUE(exact.fits);
  EXPECT_EQ(cramped.total, exact.total);
}

TEST(ModelRun, TensorParallelismAddsTwoSumsALayer) {
  for (const char* name : {"dgx_h100", "chiplet"}) {
    const ModelRun run = run_model(bundled(name), tiny_llama, "tp=2");
    for (const char* sum : {"attention_all_reduce", "mlp_all_reduce"}) {
      EXPECT_EQ(op_named(run, PassKind::Decode, sum).count, 3);
      EXPECT_GT(op_named(run, PassKind::Prefill, sum).time,
                op_named(run, PassKind::Decode, sum).time);
    }
  }
  EXPECT_THAT(error_of([] { run_model(bundled("h100"), tiny_llama, "tp=2"); }),
              HasSubstr("such as dgx_h100"));
}

TEST(ModelRun, OnlyAForcedBurstIsToldToBeSustained) {
  const Topology h100 = bundled("h100", "power.limit=100 W");
  const auto advice = ::testing::Contains(::testing::HasSubstr("Use duty: sustained"));
  EXPECT_THAT(run_model(h100, tiny_llama, "duty=burst").notes, advice);
  EXPECT_THAT(run_model(h100, tiny_llama, "generate=100").notes, ::testing::Not(advice));
}

TEST(ModelRun, ThePowerCapActsOnlyOnWhatFollowsTheFirst100Ms) {
  const Topology h100 = bundled("h100", "power.limit=100 W");
  const auto decoding = [&](const std::string& assignments) {
    return run_model(h100, tiny_llama, "config.sliding_window=16; " + assignments)
        .time_of(PassKind::Decode)
        .count();
  };
  const double burst = decoding("duty=burst");
  const double sustained = decoding("duty=sustained");
  ASSERT_GT(sustained, 1.1 * burst);
  EXPECT_EQ(decoding("generate=100"), burst);
  const Count lasting_400_ms = std::llround(400e3 / burst);
  EXPECT_NEAR(decoding("generate=" + print(lasting_400_ms)), 0.25 * burst + 0.75 * sustained,
              0.005 * burst);
}

}  // namespace
}  // namespace tilesim::test
