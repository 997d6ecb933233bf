#include "kernels/cli/options.hpp"

#include <fstream>

#include "kernels/runtime/error.hpp"
#include "tests/kernels/support.hpp"

namespace tilesim::gpu {
namespace {

std::string complaint(const std::vector<std::string>& arguments) {
  return message_of<InputError>([&] { parse_options(arguments); });
}

TEST(GpuOptions, ComeInAnyOrder) {
  const Options options = parse_options({"measure", "-o", "out.csv", "in.csv", "--launches", "3"});
  EXPECT_EQ(options.command, Command::Measure);
  EXPECT_EQ(options.cases, "in.csv");
  EXPECT_EQ(options.output, "out.csv");
  EXPECT_EQ(options.launches, 3);
}

TEST(GpuOptions, HelpWinsOverEverythingElse) {
  EXPECT_EQ(parse_options({"measure", "--nonsense", "--help"}).command, Command::Help);
}

TEST(GpuOptions, AMistakeSaysWhatToGiveInstead) {
  EXPECT_TRUE(contains(complaint({}), "tilesim-gpu probe"));
  EXPECT_TRUE(contains(complaint({"mesure"}), "Use measure, check, probe or tilings."));
  EXPECT_TRUE(contains(complaint({"check"}), "needs a case table"));
  EXPECT_TRUE(contains(complaint({"probe", "-o"}), "-o needs a value"));
  EXPECT_TRUE(contains(complaint({"probe", "in.csv"}), "probe does not take 'in.csv'"));
  EXPECT_TRUE(contains(complaint({"measure", "a.csv", "b.csv"}), "does not take 'b.csv'"));
  for (const char* count : {"0", "-1", "2.5", "", "99999999999"}) {
    EXPECT_TRUE(contains(complaint({"check", "in.csv", "--launches", count}), "from 1 to 10000"));
  }
}

TEST(GpuOptions, TheOutputCannotReplaceTheCases) {
  const ScratchFile file;
  std::ofstream(file.path()) << "m,n,k\n";
  EXPECT_TRUE(contains(complaint({"measure", file.path(), "-o", "/." + file.path()}),
                       "both the case table and the output"));
}

}  // namespace
}  // namespace tilesim::gpu
