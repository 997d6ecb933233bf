#include <fmt/core.h>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

const std::string served = "op: attention, kernel: flash3_paged, page_size: 48, causal: 1, ";

Kernel served_kernel(const std::string& pairs) {
  return only_kernel(bundled("h100"), workload(served + pairs));
}

TEST(ServingAttention, PackedHeadsAreRightInPrefillAndDecoding) {
  const Topology few_pes = bundled("h100", "pe.count=3; cube.count=1; cube.sizes=3");
  for (const char* shape :
       {"batch: 2, seq_q: 150, seq_kv: 400", "seq_q: [130, 20], seq_kv: [330, 90], window: 70",
        "batch: 35, seq_q: 1, seq_kv: 40", "kv_heads: 1, seq_q: 1, seq_kv: 1100",
        "seq_q: 70, seq_kv: 200, dtype: fp8, out_dtype: bf16"}) {
    const std::string heads = std::string(shape).starts_with("kv") ? "" : "kv_heads: 2, ";
    const std::string pairs = served + heads + "q_heads: 6, head_dim: 16, append: 1, " + shape;
    const Workload given = workload(pairs);
    const Verification result = verify(given, only_kernel(few_pes, given).program);
    EXPECT_TRUE(result.passed) << shape << ": " << result.worst;
    EXPECT_GT(run(few_pes, pairs).mmas, 0) << shape;
  }
}

TEST(ServingAttention, ATileOfPackedRowsSkipsTheKeysThatItCannotSee) {
  const auto steps = [](const std::string& more) {
    // Two warpgroups, each with a QK and a PV.
    return run(bundled("h100"),
               served + "q_heads: 4, kv_heads: 1, head_dim: 128, seq_q: 512, seq_kv: 512" + more)
               .mmas /
           4;
  };
  // A tile has 32 queries, so four tiles end in each step of 128 keys.
  EXPECT_EQ(steps(""), 4 * (1 + 2 + 3 + 4));
  EXPECT_EQ(steps(", window: 64"), 4 + 3 * (2 + 2 + 1 + 1));
}

TEST(ServingAttention, KeysAreSplitUntilThePesAreNearlyFull) {
  const auto blocks = [](const std::string& pairs) {
    const Program program =
        served_kernel("q_heads: 32, kv_heads: 8, head_dim: 128, seq_q: 1, " + pairs).program;
    return std::pair(program.launches.front().blocks(), std::ssize(program.launches));
  };
  using Blocks = std::pair<Count, std::ptrdiff_t>;
  // 512 steps and a tenth more give each of 132 PEs five.
  EXPECT_EQ(blocks("seq_kv: 8192"), Blocks(8 * ceil_div(64, 5), 2));
  EXPECT_EQ(blocks("seq_kv: 512"), Blocks(8, 1));
  EXPECT_EQ(blocks("seq_kv: 8192, window: 256"), Blocks(8 * 2, 2));
  EXPECT_EQ(blocks("seq_kv: 8192, batch: 64"), Blocks(132, 1));
}

TEST(ServingAttention, TheTileFollowsTheRowsTheWindowAndTheType) {
  const auto tile = [](const std::string& pairs) {
    const Tiling tiling = served_kernel("q_heads: 8, kv_heads: 1, seq_kv: 256, " + pairs).tiling;
    return fmt::format("{}x{}", *tiling.tile_m, *tiling.tile_n);
  };
  EXPECT_EQ(tile("head_dim: 64, seq_q: 8"), "64x192");
  EXPECT_EQ(tile("head_dim: 64, seq_q: 9"), "192x128");
  EXPECT_EQ(tile("head_dim: 64, seq_q: 1, window: 128"), "192x160");
  EXPECT_EQ(tile("head_dim: 128, seq_q: 1, dtype: fp8"), "64x96");
}

TEST(ServingAttention, AppendingMovesEachNewTokenOnce) {
  const auto traffic = [](const std::string& more) {
    return run(bundled("h100"), served +
                                    "q_heads: 4, kv_heads: 2, head_dim: 64, seq_q: [5, 2], seq_kv: "
                                    "100, dtype: fp8, out_dtype: bf16" +
                                    more)
        .traffic;
  };
  const Count elements = Count{7} * 2 * 2 * 64;
  EXPECT_EQ(traffic(", append: 1").stored - traffic("").stored, Bytes(elements));
  EXPECT_EQ(traffic(", append: 1").loaded - traffic("").loaded, Bytes(2 * elements + Count{7} * 4));
}

TEST(ServingAttention, OneWarpgroupScoresALatentCacheForBoth) {
  EXPECT_EQ(run(bundled("h100"),
                "op: attention, kernel: latent_decode, q_heads: 64, kv_heads: 1, head_dim: 576, "
                "v_head_dim: 512, latent: 1, seq_q: 1, seq_kv: 256")
                .mmas,
            4 * 2);
}

}  // namespace
}  // namespace tilesim::test
