#include <fmt/core.h>

#include <random>

#include "sim/ops/verify.hpp"
#include "sim/program/text/text.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

Topology few_cubes(const std::string& more = "") {
  return bundled("chiplet",
                 "cube.count=4; network.mesh.cube_columns=2; pe.count=3;"
                 "network.mesh.pe_routers=[0, 1, 10]" +
                     more);
}

struct PlacedCase {
  std::string problem;
  // The result's key is last.
  std::vector<std::string> keys;
  bool replicates_result = false;
};

std::vector<PlacedCase> placed_cases() {
  const std::vector<std::string> qkvo{"q", "kv", "o"};
  const std::vector<std::string> abc{"a", "b", "c"};
  const std::string heads = "op: attention, q_heads: 6, kv_heads: 3, head_dim: 16, ";
  const std::string sized = ", tile_m: 16, tile_n: 16, stages: 2, warps: 4";
  const std::string gemm = "kernel: generic_gemm, n: 40, k: 96, tile_k: 16" + sized + ", ";
  const std::string rows = "op: rowwise, m: 13, n: 48, tile_m: 2, tile_n: 16, function: ";
  return {
      {heads + "seq_q: 50, seq_kv: 70, causal: 1" + sized, qkvo},
      {heads + "seq_q: [40, 3], seq_kv: [40, 90], causal: 1, window: 20, page_size: 8" + sized,
       qkvo},
      {heads + "kernel: generic_attention_async, seq_q: 33, seq_kv: 21" + sized, qkvo},
      {heads + "batch: 2, seq_q: 1, seq_kv: 150, partition: 24" + sized, qkvo},
      {heads + "seq_q: [1, 11, 2], seq_kv: [5, 130, 77], causal: 1, window: 60, partition: 32" +
           sized,
       qkvo},
      {heads + "kernel: generic_decode, seq_q: 1, seq_kv: 99, partition: 99, latent: 1" + sized,
       qkvo},
      {rows + "add_layer_norm", abc, true},
      {rows + "gated_silu", abc, true},
      {rows + "rotary, head_dim: 8", {"a", "c"}, true},
      {rows + "gather, k: 50", {"a", "c"}, true},
      {rows + "top_k, k: 3", {"a", "c"}, true},
      {rows + "weighted_sum, k: 3", {"a", "c"}, true},
      {rows + "mix, k: 3", {"a", "b", "c"}, true},
      {"op: atomic_reduce, m: 21, n: 40, k: 5, tile_m: 8, tile_n: 16, warps: 1", {"a", "b"}},
      {gemm + "m: 70, batch: 3, epilogue: [bias, residual]", abc},
      {gemm + "groups: [0, 40, 7], schedule: persistent, transpose_b: 1", abc},
      {gemm + "m: 70, schedule: stream_k, fixup: workspace", abc},
      {gemm + "m: 70, schedule: stream_k, fixup: atomic, out_dtype: f32", abc},
      {gemm + "m: 70, batch: 2, split_k: 2, fixup: workspace", abc},
      {"op: conv2d, batch: 2, side: 7, channels: 16, filters: 24, window: 3, padding: 1, tile_k: "
       "16" +
           sized,
       abc},
  };
}

TEST(Placed, EveryOperationIsRightWhereverItsTensorsLie) {
  const Topology even = few_cubes();
  const Topology uneven = few_cubes("; cube.sizes=[3, 1, 2, 3]");
  std::mt19937 random(1);
  const auto names = names_of(Sharding{});
  for (const PlacedCase& one : placed_cases()) {
    for (int round = 0; round < 4; ++round) {
      std::string pairs = one.problem + (round % 2 == 1 ? ", sips: 2" : "");
      for (const std::string& key : one.keys) {
        const std::size_t skipped = key == one.keys.back() && !one.replicates_result ? 1 : 0;
        std::array<const char*, 3> levels{};
        std::ranges::generate(levels,
                              [&] { return names[skipped + random() % (names.size() - skipped)]; });
        pairs += fmt::format(", placement_{}: [{}, {}, {}]", key, levels[0], levels[1], levels[2]);
      }
      SCOPED_TRACE(pairs);
      const Workload placed = workload(pairs);
      const Result result = simulate(round < 3 ? even : uneven, placed, styles());
      const Verification checked = verify(placed, result.kernel.program);
      EXPECT_TRUE(checked.passed) << checked.worst << checked.hazard;
    }
  }
}

// With links between cubes a hundred times slower.
double slowdown(const std::string& pairs) {
  const Topology slow = few_cubes("; network.mesh.connection_bandwidth=x0.01");
  return ratio(run(slow, pairs).time, run(few_cubes(), pairs).time);
}

TEST(Placed, BlocksRunBesideTheirData) {
  const std::string gemm =
      "kernel: generic_gemm, m: 768, n: 128, k: 512, placement_a: row_wise, placement_c: "
      "row_wise, ";
  const std::string heads =
      "op: attention, q_heads: 12, head_dim: 64, seq_kv: 256, placement_o: batch_wise, ";
  for (const auto& [problem, key, near, far] : std::vector<std::array<std::string, 4>>{
           {gemm + "schedule: stream_k", "b", "replicate", "column_wise"},
           {gemm + "split_k: 2", "b", "replicate", "column_wise"},
           {heads + "seq_q: 256", "kv", "batch_wise", "row_wise"},
           {heads + "seq_q: 1, placement_kv: batch_wise", "q", "batch_wise", "column_wise"},
           {"op: rowwise, function: rms_norm, m: 96, n: 512, placement_c: row_wise", "a",
            "row_wise", "column_wise"},
           {"op: atomic_reduce, m: 96, n: 64, k: 4, placement_a: row_wise", "b", "row_wise",
            "column_wise"},
           {"op: conv2d, batch: 12, side: 8, channels: 32, filters: 64, window: 3, placement_c: "
            "row_wise",
            "b", "replicate", "column_wise"}}) {
    const std::string pairs = fmt::format("{}, placement_{}: ", problem, key);
    EXPECT_DOUBLE_EQ(slowdown(pairs + near), 1) << pairs;
    EXPECT_GT(slowdown(pairs + far), 1.1) << pairs;
  }
}

TEST(Placed, OnlyARowwiseResultCanBeReplicated) {
  const Topology machine = few_cubes();
  EXPECT_THAT(error_of([&] {
                run(machine,
                    "op: attention, q_heads: 2, head_dim: 16, seq_q: 1, seq_kv: 64, placement_o: "
                    "replicate");
              }),
              HasSubstr("placement_o is replicate"));
  const std::string rows = "op: rowwise, function: add, m: 4, n: 96, placement_c: ";
  EXPECT_EQ(run(machine, rows + "replicate").traffic.stored,
            run(machine, rows + "column_wise").traffic.stored * 12);
}

}  // namespace
}  // namespace tilesim::test
