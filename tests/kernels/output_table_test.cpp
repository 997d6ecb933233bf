#include "kernels/cases/output_table.hpp"

#include "kernels/cases/list_tilings.hpp"
#include "kernels/cases/tilings.hpp"
#include "kernels/runtime/error.hpp"
#include "sim/table/csv.hpp"
#include "tests/kernels/support.hpp"

namespace tilesim::gpu {
namespace {

TEST(OutputTable, FailsAtOnceInAFolderThatIsNotThere) {
  EXPECT_TRUE(contains(message_of<InputError>([] { const OutputTable table("/no/such/out.csv"); }),
                       "/no/such/out.csv: cannot be written"));
}

TEST(OutputTable, LeavesAnEarlierTableUntilItIsFinished) {
  const ScratchFile file;
  const OutputTable unused(file.path());
  EXPECT_FALSE(std::filesystem::exists(file.path()));

  std::ofstream(file.path()) << "old\n";
  OutputTable table(file.path());
  table.write({"new"});
  EXPECT_EQ(to_csv(read_csv(file.path())), "old\n");
  EXPECT_EQ(to_csv(read_csv(file.path() + ".partial")), "new\n");
  table.finish();
  EXPECT_EQ(to_csv(read_csv(file.path())), "new\n");
}

TEST(OutputTable, ReportsAFullDisk) {
  OutputTable table("/dev/full");
  EXPECT_TRUE(contains(message_of<InputError>([&] { table.write({"row"}); }), "No space left"));
}

TEST(OutputTable, KeepsLargeCountsExact) {
  EXPECT_EQ(format_number(85017493504.0), "85017493504");
  EXPECT_EQ(format_number(3.14159265), "3.14159");
}

TEST(ListTilings, HasARowForEachCompiledTiling) {
  const ScratchFile file;
  OutputTable output(file.path());
  list_tilings(output);
  const Table table = read_csv(file.path());
  EXPECT_EQ(table.rows.size(), 4 * kTmaTiles.size() + kBlockScaledTiles.size() + kI4Tiles.size() +
                                   kAsyncTiles.size() + kAttentionTiles.size() +
                                   kDecodeHeadDims.size() * kDecodeWarps.size());
  EXPECT_TRUE(contains(to_csv(table), "\ncuda_tma,,128,256,64,8,\n"));
  EXPECT_TRUE(contains(to_csv(table), "\ncuda_tma,,128,256,32,8,tf32\n"));
  EXPECT_TRUE(contains(to_csv(table), "\ncuda_attention,256,128,64,,8,\n"));
}

}  // namespace
}  // namespace tilesim::gpu
