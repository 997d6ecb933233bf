#include "validation/compare.hpp"

#include <fmt/core.h>

#include "sim/table/csv.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

Comparison compare_rows(const std::string& rows, const CompareOptions& options = {}) {
  return compare({parse_csv("gpu,kernel,m,n,k,time_us\n" + rows, "t.csv")}, options);
}

TEST(Compare, ErrorsAreRelativeToTheMeasurement) {
  const double predicted =
      microseconds(run(bundled("h100"), "kernel: triton_tma, m: 256, n: 256, k: 256").time);
  const Comparison result =
      compare_rows(fmt::format("NVIDIA H100,triton_tma,256,256,256,{}\n"
                               "NVIDIA H100,triton_tma,256,256,256,{}\n",
                               predicted / 1.1, predicted / 0.7));
  ASSERT_EQ(result.kernels.size(), 1U);
  EXPECT_EQ(result.kernels[0].count, 2);
  EXPECT_NEAR(result.kernels[0].mean_absolute, 20, 1e-6);
  EXPECT_NEAR(result.kernels[0].bias, -10, 1e-6);
  EXPECT_NEAR(result.kernels[0].worst, -30, 1e-6);
  EXPECT_THAT(result.warnings, ::testing::IsEmpty());
}

TEST(Compare, CountsTheRowsWithinFifteenPercentOverAllKernels) {
  std::string rows;
  for (const auto& [kernel, ratio] : {std::pair{"triton_tma", 1.149},
                                      {"triton_tma", 0.849},
                                      {"cuda_tma", 0.9},
                                      {"cuda_tma", 1.0}}) {
    const Statistics predicted =
        run(bundled("h100"), fmt::format("kernel: {}, m: 256, n: 256, k: 256", kernel));
    rows += fmt::format("h100,{},256,256,256,{}\n", kernel, microseconds(predicted.time) / ratio);
  }
  const Comparison result = compare_rows(rows);
  EXPECT_NEAR(result.kernels.at(0).close_rows, 100, 1e-9);
  EXPECT_NEAR(result.kernels.at(1).close_rows, 50, 1e-9);
  EXPECT_NEAR(result.overall.close_rows, 75, 1e-9);
}

TEST(Compare, OtherReadingsCountOnlyWhereTheyWereMeasured) {
  const Statistics predicted = run(bundled("h100"), "m: 256, n: 256, k: 256");
  const double clock_mhz = predicted.cycles.real() / microseconds(predicted.time);
  const std::string table = fmt::format(
      "gpu,m,n,k,time_us,dram_read_bytes,sm_cycles\nh100,256,256,256,5,{},1\n"
      "h100,256,256,256,100,,{}\n",
      predicted.traffic.memory_read.real() / 0.8, 100 * clock_mhz / 1.1);
  const KernelErrors errors = compare({parse_csv(table, "t.csv")}, {}).overall;
  EXPECT_EQ(errors.readings[Reading::DramRead].count, 1);
  EXPECT_NEAR(errors.readings[Reading::DramRead].bias, -20, 1e-6);
  EXPECT_EQ(errors.readings[Reading::Clock].count, 1);
  EXPECT_NEAR(errors.readings[Reading::Clock].bias, 10, 1e-6);
  EXPECT_EQ(errors.readings[Reading::BoardPower].count, 0);
}

TEST(Compare, EachRowsGpuPicksItsTopology) {
  const Comparison result = compare_rows(
      "NVIDIA H200,,64,64,64,2\nNVIDIA A100-SXM4-80GB,cublas,64,64,64,2\nTPU,,64,64,64,2\n");
  ASSERT_EQ(result.rows.size(), 2U);
  EXPECT_EQ(result.rows[0].topology, "h200");
  EXPECT_EQ(result.rows[1].topology, "a100");
  EXPECT_THAT(result.skipped, ::testing::ElementsAre(
                                  HasSubstr("t.csv:4: no bundled topology is for the gpu 'TPU'")));
}

TEST(Compare, AnotherGpusTimingsGetAWarningThatNamesBoth) {
  EXPECT_THAT(compare_rows("NVIDIA H200,,64,64,64,2\n", {.topology = "h100"}).warnings,
              ::testing::ElementsAre(AllOf(HasSubstr("NVIDIA H200"), HasSubstr("NVIDIA H100"))));
}

TEST(Compare, NoUsableRowIsAnError) {
  EXPECT_THAT(error_of([] { compare_rows("NVIDIA H100,,64,64,64,\nNVIDIA H100,,64,64,64,0\n"); }),
              AllOf(HasSubstr("t.csv:2: time_us"), HasSubstr("No row could be compared")));
}

}  // namespace
}  // namespace tilesim::test
