#include <algorithm>
#include <map>

#include "sim/inference/model_figures.hpp"
#include "sim/inference/model_run.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/homes.hpp"
#include "tests/support/models.hpp"

namespace tilesim::test {
namespace {

constexpr Count kCubesOfChain = 4;
constexpr Count kPesOfChain = 2;

// Two rows of two cubes, with two PEs each.
Topology square_of_cubes(const std::string& assignments = "") {
  return bundled("chiplet",
                 "cube.count=4; pe.count=2; network.mesh.cube_columns=2; " + assignments);
}

ModelRun run_chain(const Topology& topology, const std::string& members,
                   const std::string& assignments = "") {
  return simulate_model(topology, language_model(members, "prompt=64; generate=4; " + assignments),
                        styles());
}

struct Whereabouts {
  std::string placement;
  Home home;

  bool operator==(const Whereabouts&) const = default;
};

// PEs that share an SRAM find a tensor there however it is cut among them.
Whereabouts whereabouts(const OpRun& op, const std::string& tensor, const std::string& key) {
  const Home home = home_of(make_workload(op.step.keys), tensor);
  const std::vector<std::string> levels = split(op.step.keys.values.at(key).text, "[], ");
  return {levels[levels.size() / 2] + (home == Home::Sram ? "" : " " + levels.back()), home};
}

TEST(ModelChain, EachStepStartsWhereTheLastEnded) {
  for (const char* machine :
       {"", "network.mesh.connection_bandwidth=1 GB/s", "pe.scratchpad.capacity=48 KiB"}) {
    const ModelRun run = run_chain(square_of_cubes(machine), tiny_llama);
    for (const StageRun& stage : run.stages) {
      std::vector<const OpRun*> ops;
      ops.reserve(stage.ops.size());
      for (const std::size_t index : stage.ops) {
        ops.push_back(&run.ops[index]);
      }
      const auto named = [&](const char* name) {
        return std::ranges::find(ops, name, [](const OpRun* op) { return op->step.name; });
      };
      // Each of these pairs has one activation between them, and the last crosses into the next
      // layer.
      for (const auto& [from, to] : {std::pair{"attention_norm", "qkv_proj"},
                                     {"mlp_norm", "gate_up_proj"},
                                     {"activation", "down_proj"},
                                     {"o_proj", "mlp_norm"},
                                     {"down_proj", "attention_norm"},
                                     {"final_norm", "lm_head"}}) {
        if (named(from) == ops.end()) {
          continue;
        }
        std::ranges::rotate(ops, named(from));
        Whereabouts now = whereabouts(*ops.front(), "C", "placement_c");
        for (auto op = ops.begin() + 1; op != named(to); ++op) {
          ASSERT_EQ((*op)->step.kind, OpKind::Reshard);
          now = whereabouts(**op, "A", "placement_a") == now ? whereabouts(**op, "C", "placement_c")
                                                             : now;
        }
        EXPECT_TRUE(whereabouts(**named(to), "A", "placement_a") == now)
            << machine << ": " << from << " to " << to;
      }
    }
  }
}

TEST(ModelChain, PlacesRecurrentAndSparseLayers) {
  const Topology machine =
      bundled("chiplet", "cube.count=1; pe.count=2; network.mesh.cube_columns=1");
  for (const std::string& members : {tiny_mamba, tiny_delta, tiny_sparse}) {
    Count seen = 0;
    for (const OpRun& op : run_chain(machine, members).ops) {
      if (op.step.kind == OpKind::Recurrence || op.step.kind == OpKind::Attention) {
        const Result alone = simulate(machine, make_workload(op.step.keys), styles());
        EXPECT_NEAR(microseconds(alone.statistics.time), op.time.count(), 1e-9) << op.step.name;
        seen += op.step.name != "attention" ? 1 : 0;
      }
    }
    EXPECT_GE(seen, 4);
  }
}

TEST(ModelChain, EveryItemIsWhatItsKeysGiveAlone) {
  const Topology machine = square_of_cubes();
  for (const auto& [members, request] :
       {std::pair{tiny_experts, "batch=3"}, {tiny_latent, "tp=2"}}) {
    for (const OpRun& op : run_chain(machine, members, request).ops) {
      const Result alone = simulate(machine, make_workload(op.step.keys), styles());
      EXPECT_EQ(alone.candidates, 1) << op.step.name;
      EXPECT_NEAR(microseconds(alone.statistics.time), op.time.count(), 1e-9) << op.step.name;
    }
  }
}

// What the keys of the layers' and the head's GEMMs put in memory, each placement once.
double weights_as_placed(const ModelRun& run) {
  std::map<std::pair<std::string, std::array<Sharding, 2>>, double> copies;
  for (const OpRun& op : run.ops) {
    const Workload workload = make_workload(op.step.keys);
    if (const auto* gemm = workload.parts.find<GemmKeys>()) {
      const Placement placement = *workload.tiling.own<GemmPlacement>().b;
      const Count replicas = (placement[1] == Sharding::Replicate ? kCubesOfChain : 1) *
                             (placement[2] == Sharding::Replicate ? kPesOfChain : 1);
      copies[{op.step.name, {placement[1], placement[2]}}] =
          real(2 * *gemm->n * *gemm->k * op.count * replicas);
    }
  }
  double bytes = 0;
  for (const auto& [name, size] : copies) {
    bytes += size;
  }
  return bytes;
}

TEST(ModelChain, SlowLinksArePaidForInTimeOrInCopiesOfTheWeights) {
  const std::string slow = "network.mesh.connection_bandwidth=1 GB/s; ";
  const Model model = language_model(tiny_llama, "prompt=64; generate=4");
  const double embedding = 2 * 1000 * 256;

  const ModelRun roomy =
      simulate_model(square_of_cubes(slow + "memory.capacity=4 MB"), model, styles());
  ASSERT_GT(roomy.placed->copied_weights, Bytes(0));
  EXPECT_EQ((roomy.on_device.weights - roomy.on_device.vectors).real(),
            weights_as_placed(roomy) + embedding);
  EXPECT_TRUE(figures_of(model.inference, roomy).fits);

  const Count one_copy = roomy.whole.weights.count() / (kCubesOfChain * kPesOfChain);
  const ModelRun tight =
      simulate_model(square_of_cubes(slow + "memory.capacity=" + print(one_copy * 11 / 10) + " B"),
                     model, styles());
  EXPECT_TRUE(figures_of(model.inference, tight).fits);
  EXPECT_EQ(tight.placed->copied_weights, Bytes(0));
  // Every cube then has a part of each matrix. In each of three layers, a cube needs three quarters
  // of the inputs of qkv_proj and gate_up_proj, or sends more partial sums, over two links.
  EXPECT_GT(tight.time_of(PassKind::Prefill).count(), 3 * 2 * 0.75 * (64 * 256 * 2) / 2 / 1e3);
  EXPECT_GT(tight.time_of(PassKind::Prefill), roomy.time_of(PassKind::Prefill));
}

TEST(ModelChain, OneMemoryThatOverflowsIsAModelThatDoesNotFit) {
  const Model model = language_model(tiny_llama, "prompt=64; generate=4");
  const ModelRun run = simulate_model(square_of_cubes("memory.capacity=100 kB"), model, styles());
  EXPECT_FALSE(figures_of(model.inference, run).fits);
  EXPECT_EQ(run.placed->copied_weights, Bytes(0));
  EXPECT_GE(run.placed->fullest_memory * (kCubesOfChain * kPesOfChain), run.whole.weights);
}

TEST(ModelChain, ActivationsUseTheScratchpadOrTheSramWhereThatIsFaster) {
  const auto prefill = [](const std::string& scratchpad, const std::string& sram) {
    const Topology machine = square_of_cubes(
        "memory.bandwidth=16 GB/s; memory.latency=200 ns; pe.scratchpad.capacity=" + scratchpad +
        "; network.sram.capacity=" + sram);
    return run_chain(machine, tiny_llama, "prompt=256; generate=0")
        .time_of(PassKind::Prefill)
        .count();
  };
  const double in_memory = prefill("64 KiB", "0 B");
  EXPECT_LT(prefill("64 KiB", "4 MiB"), 0.9 * in_memory);
  EXPECT_LT(prefill("4 MiB", "0 B"), 0.9 * in_memory);
  EXPECT_NEAR(prefill("64 KiB", "1 KiB"), in_memory, 0.03 * in_memory);
}

TEST(ModelChain, AGpuLeavesItsActivationsInItsMemory) {
  const ModelRun run = run_chain(bundled("h100"), tiny_llama);
  EXPECT_FALSE(run.placed);
  EXPECT_EQ(
      std::ranges::count(run.ops, OpKind::Reshard, [](const OpRun& op) { return op.step.kind; }),
      0);
}

}  // namespace
}  // namespace tilesim::test
