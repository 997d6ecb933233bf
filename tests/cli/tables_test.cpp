// Tables through the built program: every row and column acts, or is named.
#include <nlohmann/json.hpp>

#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

using nlohmann::json;

class Tables : public Shell {
 protected:
  json result_of(const std::string& command, const std::string& table) {
    folder.write("t.csv", table);
    EXPECT_EQ(tilesim(command + " t.csv -t h100 -j 1 --format json"), 0) << err;
    return json::parse(out);
  }
};

constexpr const char* kProfilerHeader =
    "Provider,OperationKind,Operation,Disposition,Status,m,n,k,A,B,D,op_class,cta_m,cta_n,cta_k,"
    "stages,min_cc,max_cc,Runtime\n";

std::string hopper_row(const std::string& ending, int stages) {
  return "CUTLASS,gemm,cutlass3x_sm90_tensorop_gemm_128x128x64_1x1x1_0_tnn_" + ending +
         ",passed,success,256,256,512,f16:row,f16:column,f16:column,tensorop,128,128,64," +
         std::to_string(stages) + ",90,90,0.01\n";
}

TEST_F(Tables, AKeyOfAnOperationThatTheColumnsCannotStateIsALabel) {
  const json plain = result_of("run", "m,n,k\n64,64,64\n");
  const json labelled = result_of("run", "m,n,k,experts,top_k,ep,width\n64,64,64,8,2,4,wide\n");
  EXPECT_EQ(labelled["time_us"], plain["time_us"]);
  EXPECT_THAT(err, ::testing::HasSubstr("'experts', 'top_k', 'ep', 'width'"));

  // These columns could be an atomic reduction whose `op` was forgotten.
  folder.write("t.csv", "m,n,k,atomic\n64,64,64,max\n");
  EXPECT_EQ(tilesim("run t.csv -t h100"), 2);
  EXPECT_THAT(err, ::testing::HasSubstr("atomic is no key of op: gemm"));
}

TEST_F(Tables, ALayersChannelsAreItsDepth) {
  const json result = result_of(
      "run",
      "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, "
      "Strides,\nstem, 66, 66, 3, 3, 16, 32, 1,\ndeep, 1, 1, 1, 1, 70000, 8, 1,\n");
  EXPECT_EQ(result["flops"], 2 * (4096 * 32 * 144 + 8 * 70000));
  EXPECT_EQ(err, "");
}

TEST_F(Tables, RunGivesNoSumWithoutSomeRows) {
  for (const char* row : {"b,64,64,6A,", "b,64", "b,64,64,64,64"}) {
    folder.write("t.csv", std::string("name,m,n,k,stages\na,64,64,64,\n") + row);
    EXPECT_EQ(tilesim("run t.csv -t h100 -j 1"), 2) << row;
    EXPECT_EQ(out, "");
    EXPECT_THAT(err, AllOf(HasSubstr("t.csv:3: "), HasSubstr("1 of 2 rows cannot run")));
    EXPECT_EQ(tilesim("predict t.csv -t h100 -j 1"), 0) << err;
  }
}

TEST_F(Tables, ACountRepeatsItsRow) {
  const std::string row = "128,128,64,8\n";
  const json spelt = result_of("run", "m,n,k,batch\n" + row + row + row + "64,64,4096,1\n");
  const json counted = result_of("run", "m,n,k,B,count\n128,128,64,8,3\n64,64,4096,,\n");
  EXPECT_EQ(err, "");
  for (const char* field : {"time_us", "cycles", "flops", "dram_read_bytes", "energy_j"}) {
    EXPECT_DOUBLE_EQ(counted[field].get<double>(), spelt[field].get<double>()) << field;
  }
  EXPECT_EQ(counted["bottleneck_kind"], spelt["bottleneck_kind"]);
  EXPECT_EQ(tilesim("predict t.csv -t h100 -j 1"), 0);
  EXPECT_THAT(err, HasSubstr("'count' acts only in `tilesim run`"));
}

TEST_F(Tables, ACountOfElementsIsNoRepeat) {
  folder.write("t.csv", "op,devices,bytes,count\nall_gather,2,1024,256\n");
  EXPECT_EQ(tilesim("run t.csv -t dgx_h100"), 2);
  EXPECT_THAT(err, HasSubstr("number of elements"));
}

TEST_F(Tables, AColumnThatDoesNotActIsNamed) {
  for (const char* command : {"run", "predict", "compare"}) {
    result_of(command, "name,m,n,k,layout,heads,empty,value,time_us\na,64,64,64,TN,8,,2,5\n");
    EXPECT_THAT(err, AllOf(HasSubstr(": 'layout', 'value'."), HasSubstr("'heads'"))) << command;
  }
  folder.write("t.csv", "m,n,k\n64,64,64\n");
  ASSERT_EQ(bash("tilesim predict t.csv -t h100 -o p.csv && tilesim predict p.csv -t h100"), 0);
  EXPECT_EQ(err, "");
}

TEST_F(Tables, EncodingsGiveTheSameMeasurement) {
  folder.write("t.csv", "m;n;k;Time (\u00B5s)\r\n64;64;64;5,5\r\n");
  const std::string compare = " >u.csv && tilesim compare u.csv -t h100 -j 1 --format csv";
  ASSERT_EQ(bash("cat t.csv" + compare), 0) << err;
  const std::string plain = out;
  for (const char* save : {R"({ printf '\xEF\xBB\xBF'; cat t.csv; })",
                           "{ printf '\\xFF\\xFE'; iconv -f UTF-8 -t UTF-16LE t.csv; }",
                           "{ printf '\\xFE\\xFF'; iconv -f UTF-8 -t UTF-16BE t.csv; }",
                           "iconv -f UTF-8 -t WINDOWS-1252 t.csv"}) {
    EXPECT_EQ(bash(save + compare), 0) << err;
    EXPECT_EQ(out, plain) << save;
  }
}

TEST_F(Tables, CutlassKernelsWithoutStagingFitSevenStages) {
  const json rows =
      result_of("predict", kProfilerHeader + hopper_row("align8", 7) +
                               hopper_row("align8_warpspecialized_cooperative_epi_nosmem", 7) +
                               hopper_row("align4_cpasync_warpspecialized_cooperative", 7) +
                               hopper_row("align8_warpspecialized_cooperative_epi_tma", 7));
  for (const std::size_t row : {0U, 1U, 2U}) {
    EXPECT_EQ(rows[row]["status"], "ok") << rows[row]["reason"];
  }
  EXPECT_EQ(rows[0]["predicted_us"], rows[1]["predicted_us"]);
  EXPECT_EQ(rows[3]["status"], "refused");
}

TEST_F(Tables, TimingsOfAnotherArchitectureAreNamed) {
  folder.write("c.csv", "m,n,k\n64,64,64\n");
  const auto warnings = [&](const std::string& capability, const std::string& machine) {
    folder.write("ncu.csv",
                 "ID,Process ID,Kernel Name,CC,Metric Name,Metric Unit,Metric Value\n0,1,mm," +
                     capability + ",Duration,us,5\n");
    EXPECT_EQ(tilesim("compare c.csv ncu.csv -j 1 -t " + machine), 0) << err;
    return err;
  };
  EXPECT_EQ(warnings("9.0", "h100"), "");
  EXPECT_EQ(warnings("8.0", "a100"), "");
  EXPECT_THAT(warnings("8.6", "h100"), HasSubstr("capability 8.6, but h100 has the SMs of 9.0"));
  EXPECT_THAT(warnings("8.9", "a100"), HasSubstr("capability 8.9, but a100 has the SMs of 8.0"));
  EXPECT_THAT(warnings("10.0", "h200"), HasSubstr("capability 10.0"));
  folder.write("t.csv", kProfilerHeader + hopper_row("align8", 3));
  EXPECT_EQ(tilesim("compare t.csv -t a100 -j 1"), 0) << err;
  EXPECT_THAT(err, HasSubstr("capability 9.0, but a100"));
}

}  // namespace
}  // namespace tilesim::test
