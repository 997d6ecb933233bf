#include <fmt/core.h>
#include <rapidcheck.h>

#include <set>

#include "sim/base/catalog.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/sparse/chosen_keys.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/random.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

constexpr std::array kRandomLayers{
    "op: linear_attention, batch: {1..2}, q_heads: {1|2}, v_heads: {2|4}, head_dim: {8..24}, "
    "v_head_dim: {8..24}, seq_q: {1|3|33|70}, decay: {none|head|token|channel}, "
    "delta: {true|false}, resumes: {true|false}, state_dtype: {f32|bf16}, tile_n: {8|16|24}",
    "op: mamba2, batch: {1..2}, q_heads: {2|4}, groups: {1|2}, head_dim: {8..24}, "
    "state_dim: {8..24}, seq_q: {1|3|33|70}, resumes: {true|false}, tile_n: {8|16|24}",
    "op: causal_conv1d, batch: {1..3}, channels: {1..70}, window: {2..5}, seq_q: {1|2|3|9|40}, "
    "resumes: {true|false}, tile_m: {1|4|16}, tile_n: 32",
    "op: indexer, batch: {1..2}, q_heads: 4, groups: {1|2|4}, head_dim: 16, seq_q: {1|5|30}, "
    "seq_kv: {30..200}, top_k: {1..40}, compression: {1|3|40}, block_size: {1|3|8}, tile_n: 32",
    "op: sparse_attention, batch: {1..2}, q_heads: 4, kv_heads: {1|2}, head_dim: 24, "
    "v_head_dim: 16, latent: {true|false}, seq_q: {1|5|30}, seq_kv: {30|31|300}, "
    "top_k: {3|20|64}, compression: {1|4}, block_size: {1|4}{|, window: 8|, window: 20}, "
    "tile_n: {16|32}, partition: {24|32|512}"};

void expect_right_layer(const Topology& topology, const std::string& pairs) {
  const Workload layer = workload(pairs);
  const Verification check = verify(layer, legal_kernels(topology, layer, styles()).back().program);
  RC_LOG() << pairs << ": " << check.worst << check.hazard;
  RC_ASSERT(check.passed);
}

TEST(Layers, AreRightForAnyShapeAndType) {
  const Topology node = bundled("dgx_h100");
  for (const std::string layer : kRandomLayers) {
    check_property(12, [&] {
      expect_right_layer(node, filled_in(layer + ", dtype: {f16|bf16|f32|fp8}, sips: {1|1|2}"));
    });
  }
}

TEST(Layers, AreRightWhereverTheirTensorsLie) {
  const Topology machine = bundled("chiplet");
  const std::string cut = "{batch_wise|row_wise|column_wise}";
  const std::string input = "{batch_wise|row_wise|column_wise|replicate}";
  const std::string placements = fmt::format(
      ", cubes_per_sip: 2, pes_per_cube: 3, placement_q: [{1}, {1}, {1}], "
      "placement_kv: [{1}, {1}, {1}], placement_o: [{0}, {0}, {0}]",
      cut, input);
  for (const std::string layer : kRandomLayers) {
    check_property(5, [&] { expect_right_layer(machine, filled_in(layer + placements)); });
  }
}

TEST(Layers, RunOnEveryBundledMachineWithNothingGiven) {
  for (const std::string& name : bundled_names(FileKind::Topology)) {
    const Topology machine = bundled(name);
    for (const char* layer :
         {"op: linear_attention, q_heads: 1, head_dim: 128, delta: true, decay: channel, seq_q: 40",
          "op: mamba2, q_heads: 2, head_dim: 64, state_dim: 256, seq_q: 40",
          "op: mamba2, q_heads: 2, head_dim: 64, state_dim: 256, seq_q: 1",
          "op: causal_conv1d, channels: 64, seq_q: 1",
          "op: indexer, q_heads: 64, head_dim: 128, seq_q: 1, seq_kv: 128, top_k: 16",
          "op: sparse_attention, q_heads: 2, head_dim: 128, seq_q: 1, seq_kv: 128, top_k: 32"}) {
      EXPECT_GT(run(machine, layer).time, Time::zero()) << name << ": " << layer;
    }
  }
}

TEST(Layers, DecodingMovesEachStateOnceEachWay) {
  const Statistics step =
      run(plain_machine(),
          "op: linear_attention, batch: 3, q_heads: 2, head_dim: 64, v_head_dim: 32, seq_q: 1, "
          "decay: none, tile_n: 32");
  const Bytes state(Count{4} * 64 * 32);
  EXPECT_EQ(step.traffic.loaded, (state + Bytes(Count{2} * (64 + 64 + 32))) * 6);
  EXPECT_EQ(step.traffic.stored, (state + Bytes(Count{2} * 32)) * 6);
}

TEST(Layers, AScanTakesTimeInProportionToItsTokens) {
  const auto time = [](int tokens) {
    return nanoseconds(
        run(plain_machine(),
            fmt::format("op: linear_attention, q_heads: 1, head_dim: 32, delta: true, seq_q: {}, "
                        "tile_m: 32, tile_n: 32, stages: 2, warps: 4",
                        tokens))
            .time);
  };
  EXPECT_NEAR((time(1280) - time(640)) / (time(640) - time(320)), 2, 0.01);
}

TEST(Layers, SparseAttentionReadsOnlyTheChosenKeysHoweverLongTheCache) {
  for (const int tokens : {1000, 1'000'000}) {
    const Statistics step =
        run(bundled("h100"),
            fmt::format("op: sparse_attention, q_heads: 16, head_dim: 64, latent: true, seq_q: 1, "
                        "seq_kv: {}, top_k: 256, partition: 256",
                        tokens));
    // Besides Q, a block reads the start of its list.
    EXPECT_NEAR(step.traffic.memory_read.real(), (256 + 16) * 128, 128) << tokens;
  }
}

TEST(Layers, AQueryChoosesDistinctKeysThatItSees) {
  check_property(40, [] {
    const Workload layer = workload(
        filled_in("op: sparse_attention, q_heads: 1, head_dim: 8, seq_q: {1..40}, "
                  "seq_kv: {40..900}, top_k: {1..90}, compression: {1..4}, block_size: {1..5}, "
                  "window: {1..60}"));
    const SparseKeys& keys = sparse_keys(layer);
    const ChosenKeys chosen(layer);
    const Count window = *layer.own<SparseAttentionKeys>().window;
    const Count first_token = chosen.rows() - std::min(*keys.seq_q + window - 1, *keys.seq_kv);
    Count pairs = 0;
    for (Count query = 0; query < *keys.seq_q; ++query) {
      const Count tokens = keys.tokens_to(query);
      const Count count = chosen.count(query).constant().value();
      std::set<Count> rows;
      for (Count place = 0; place < count; ++place) {
        rows.insert(chosen.row(7, query, place).constant().value());
      }
      RC_ASSERT(std::ssize(rows) == count);
      RC_ASSERT(*rows.begin() >= first_token - tokens / keys.compression);
      RC_ASSERT(*rows.rbegin() == chosen.rows() - *keys.seq_q + query);
      RC_ASSERT(std::distance(rows.lower_bound(first_token), rows.end()) ==
                std::min(window, tokens));
      pairs += count;
    }
    RC_ASSERT(work_of(layer).flops == pairs * 2 * 16);
  });
}

TEST(Layers, ALongPromptsScoresAreTakenInRoundsThatFitInMemory) {
  const Workload layer = workload(
      "op: indexer, q_heads: 64, head_dim: 128, seq_q: 262144, seq_kv: 262144, top_k: 2048, "
      "tile_m: 128, tile_n: 128, stages: 2, warps: 8");
  const Program program = only_kernel(bundled("h100"), layer).program;
  EXPECT_LE(size_of(program.tensors[program.tensor_named("scores")]), Bytes(Count{1} << 30));
  EXPECT_NEAR(program.padded_flops / real(program.useful_flops), 1, 0.02);
}

TEST(Layers, KeysThatDoNotGoTogetherAreNamed) {
  const auto error = [](const std::string& pairs) {
    return error_of([&] { workload("head_dim: 8, seq_q: 4, " + pairs); });
  };
  EXPECT_THAT(error("op: linear_attention, q_heads: 2, v_heads: 3"),
              HasSubstr("q_heads must divide v_heads, 3"));
  EXPECT_THAT(error("op: mamba2, q_heads: 4, groups: 3, state_dim: 8"),
              HasSubstr("groups must divide"));
  EXPECT_THAT(error("op: mamba2, q_heads: 4, state_dim: 8, state_dtype: i8"),
              HasSubstr("state_dtype must be"));
  EXPECT_THAT(error("op: indexer, q_heads: 4, seq_kv: 8"), HasSubstr("top_k is missing"));
  EXPECT_THAT(error("op: sparse_attention, q_heads: 4, seq_kv: 2"), HasSubstr("at most seq_kv"));
  EXPECT_THAT(error("op: sparse_attention, q_heads: 4, kv_heads: 3, seq_kv: 8"),
              HasSubstr("kv_heads must divide"));
}

}  // namespace
}  // namespace tilesim::test
