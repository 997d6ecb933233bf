#include "sim/ops/operation.hpp"
#include "sim/ops/rowwise/row_function.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

std::string case_of(std::string_view function, const std::string& shape) {
  std::string pairs = "op: rowwise, function: " + std::string(function) + ", " + shape;
  if (function == "gather" || function == "top_k" || function == "weighted_sum" ||
      function == "mix") {
    pairs += ", k: 11";
  }
  return function == "rotary" ? pairs + ", head_dim: 12" : pairs;
}

TEST(Rowwise, EveryFunctionComputesItsFormulaOnRaggedTiles) {
  for (const char* machine : {"h100", "chiplet"}) {
    const Topology topology = bundled(machine);
    for (const std::string_view function : names_of(RowFunction{})) {
      for (const char* shape : {"m: 37, n: 36, dtype: f32", "m: 5, n: 4104, dtype: bf16",
                                "m: 7, n: 60, tile_m: 3, tile_n: 16"}) {
        const Workload rows = workload(case_of(function, shape));
        StyleLibrary& library = styles();
        const Verification check = verify(rows, legal_kernels(topology, rows, library)[0].program);
        EXPECT_TRUE(check.passed) << function << ", " << shape << ": " << check.worst;
      }
    }
  }
}

TEST(Rowwise, ReadsEachInputOnceAndWritesEachOutputOnce) {
  const Topology h100 = bundled("h100");
  const Traffic norm = run(h100, case_of("add_rms_norm", "m: 64, n: 4096")).traffic;
  EXPECT_EQ(norm.memory_read, Bytes((2 * 64 + 1) * 4096 * 2));
  EXPECT_EQ(norm.stored, Bytes(2 * 64 * 4096 * 2));
  EXPECT_EQ(work_of(workload(case_of("add_rms_norm", "m: 64, n: 4096"))).tensors,
            norm.memory_read + norm.stored);
}

TEST(Rowwise, AGatherMovesOnlyTheRowsThatItTakes) {
  const Statistics lookup =
      run(bundled("h100"), "op: rowwise, function: gather, m: 3, n: 4096, k: 128256");
  EXPECT_EQ(lookup.traffic.memory_read, Bytes(3 * (4096 * 2 + 4)));
}

TEST(Rowwise, ALargeOneRunsAtTheSpeedOfMemory) {
  const Statistics large = run(bundled("h100"), case_of("gated_silu", "m: 2048, n: 14336"));
  EXPECT_GT(large.of(ResourceKind::Memory).mean, 0.85);
}

TEST(Rowwise, SaysWhichKeyIsMissingOrOfNoUse) {
  const auto error = [](const std::string& pairs) {
    return error_of([&] { workload("op: rowwise, m: 4, n: 64, " + pairs); });
  };
  EXPECT_THAT(error("dtype: f16"), HasSubstr("function is missing"));
  EXPECT_THAT(error("function: top_k"), HasSubstr("k is missing"));
  EXPECT_THAT(error("function: top_k, k: 65"), HasSubstr("at most n, 64"));
  EXPECT_THAT(error("function: add, k: 2"), HasSubstr("k has no use in add"));
  EXPECT_THAT(error("function: rotary, head_dim: 24"), HasSubstr("divide n"));
}

}  // namespace
}  // namespace tilesim::test
