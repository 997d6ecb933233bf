#include "sim/table/csv.hpp"
#include "tests/support/support.hpp"
#include "validation/compare.hpp"

namespace tilesim::test {
namespace {

// The sample: every third row of a shape that no fit has seen. Short and long rows have limits of
// their own, because long kernels err in other ways.
constexpr double kShortMicroseconds = 100;
constexpr double kLongMicroseconds = 2000;
constexpr Count kStride = 3;

const Table& limits() {
  static const Table table = read_csv(source_path("tests/validation/accuracy_limits.csv"));
  return table;
}

void expect_within_limits(const std::string& file, Span<double> microseconds, const char* column) {
  Table table = read_csv(source_path("validation/data/" + file + ".csv"));
  std::erase_if(table.rows, [&](const TableRow& row) {
    const double time = std::stod(std::string(table.cell(row, "time_us")));
    return time <= microseconds.begin || time > microseconds.end;
  });
  const Comparison result = compare({table}, {.shapes = Shapes::HeldOut, .stride = kStride});
  EXPECT_THAT(result.skipped, ::testing::IsEmpty());
  EXPECT_FALSE(result.kernels.empty());
  for (const KernelErrors& errors : result.kernels) {
    const auto limit = std::ranges::find_if(limits().rows, [&](const TableRow& row) {
      return limits().cell(row, "file") == file && limits().cell(row, "kernel") == errors.kernel &&
             !limits().cell(row, column).empty();
    });
    const double most =
        limit == limits().rows.end() ? 0 : std::stod(std::string(limits().cell(*limit, column)));
    EXPECT_LE(errors.mean_absolute, most) << file << "," << errors.kernel;
  }
}

class Accuracy : public ::testing::TestWithParam<std::string> {};
class LongAccuracy : public Accuracy {};

TEST_P(Accuracy, NoKernelsMeanErrorHasGrown) {
  expect_within_limits(GetParam(), {0, kShortMicroseconds}, "most_percent");
}

TEST_P(LongAccuracy, NoKernelsMeanErrorHasGrown) {
  expect_within_limits(GetParam(), {kShortMicroseconds, kLongMicroseconds}, "most_percent_if_long");
}

INSTANTIATE_TEST_SUITE_P(Files, Accuracy,
                         ::testing::Values("h100_gemm", "h100_gemm_more", "h100_cuda",
                                           "h100_attention_more", "h100_atomic_reduce", "h100_conv",
                                           "h100_dtypes", "h100_cuda_narrow", "h200_cuda",
                                           "h200_layers"),
                         [](const auto& test) { return test.param; });

INSTANTIATE_TEST_SUITE_P(Files, LongAccuracy,
                         ::testing::Values("h100_gemm", "h100_cuda", "h100_attention",
                                           "h100_atomic_reduce"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tilesim::test
