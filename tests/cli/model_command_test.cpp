#include <nlohmann/json.hpp>

#include "tests/support/models.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

class ModelShell : public Shell {
 protected:
  ModelShell() { folder.write("config.json", "{" + tiny_experts + "}"); }
};

TEST_F(ModelShell, JsonHasTheFieldsThatScriptsRead) {
  ASSERT_EQ(tilesim("model config.json -t h100 --batch 2 --prompt 16 --generate 3 --format json"),
            0)
      << err;
  const auto result = nlohmann::json::parse(out);
  EXPECT_EQ(result["fits_in_memory"], true);
  EXPECT_GT(result["parameters"], result["active_parameters"]);
  const double step = result["decode_us_per_token"];
  EXPECT_DOUBLE_EQ(result["tokens_per_s"], 2e6 / step);
  EXPECT_DOUBLE_EQ(result["total_us"], result["prefill_us"].get<double>() + 3 * step);
  double sum = 0;
  for (const auto& op : result["ops"]) {
    const double each = op["time_us"].get<double>() + op["gap_us"].get<double>();
    sum += op["phase"] == "decode" ? op["count"].get<double>() * each : 0;
  }
  EXPECT_NEAR(sum, step, 1e-9 * step);
}

TEST_F(ModelShell, TheResultIsTheSameForAnyNumberOfWorkers) {
  EXPECT_EQ(bash("cmp <(tilesim model . -t h100 --prompt 16 -j1 --format json) "
                 "<(tilesim model . -t h100 --prompt 16 -j3 --format json | tee kept) && "
                 "grep -q prefill_us kept"),
            0);
}

TEST_F(ModelShell, EachPointOfASweepIsWhatModelGivesForIt) {
  ASSERT_EQ(tilesim("sweep . -t h100 --set model.prompt=16 --vary topology.pe.count=64,132 "
                    "--vary model.batch=1,4 --vary model.tp=1,2 --format json -j1"),
            0)
      << err;
  const auto rows = nlohmann::json::parse(out);
  ASSERT_EQ(rows.size(), 8U);
  EXPECT_EQ(rows[7]["status"], "refused");
  ASSERT_EQ(tilesim("model . -t h100 --prompt 16 --batch 4 --format json"), 0);
  const auto alone = nlohmann::json::parse(out);
  for (const char* field : {"prefill_us", "decode_us_per_token", "total_us", "memory_bytes"}) {
    EXPECT_NEAR(rows[6][field], alone[field], 1e-3) << field;
  }
  EXPECT_NE(rows[2]["total_us"], rows[6]["total_us"]);
}

TEST_F(ModelShell, WithAPipelineTheOperationsAndTheWaitMakeUpAToken) {
  ASSERT_EQ(tilesim("model . -t dgx_h100 --ep 2 --pp 2 --batch 8 --prompt 16 --format json"), 0)
      << err;
  const auto result = nlohmann::json::parse(out);
  const double step = result["decode_us_per_token"];
  double sum = result["decode_wait_us"];
  for (const auto& op : result["ops"]) {
    sum += op["phase"] == "decode" ? op["total_us"].get<double>() : 0;
  }
  EXPECT_NEAR(sum, step, 1e-9 * step);
  EXPECT_EQ(result["devices"], 4);
  EXPECT_EQ(result["pipeline"].size(), 2U);
  EXPECT_DOUBLE_EQ(result["tokens_per_s_per_user"], 1e6 / step);
  EXPECT_DOUBLE_EQ(result["tokens_per_s_per_device"], 8e6 / step / 4);
}

TEST_F(ModelShell, ASweepOverSplitsLeavesOutWhatCannotServe) {
  // The weights take 14.4 MB.
  const std::string sweep =
      "tilesim sweep . -t dgx_h100 --set topology.sip.count=2 --set topology.memory.capacity=10MB "
      "--set model.prompt=16 --vary model.ep=1,2 --vary model.pp=1,2,3 -j1 ";
  ASSERT_EQ(bash(sweep + "--format json"), 0) << err;
  EXPECT_THAT(err, HasSubstr("left out 4 of 6 points"));
  std::vector<nlohmann::json> causes;
  Count marked = 0;
  for (const auto& row : nlohmann::json::parse(out)) {
    causes.push_back(row["left_out"]);
    EXPECT_EQ(row["status"], row["left_out"].is_null() ? "ok" : "refused");
    marked += row["pareto"].get<Count>();
  }
  EXPECT_EQ(nlohmann::json(causes),
            nlohmann::json({"memory", nullptr, "split", nullptr, "devices", "split"}));
  EXPECT_EQ(marked, 1);
  ASSERT_EQ(
      bash(sweep + "--shard 0/2 -o 0.csv --format csv && " + sweep +
           "--shard 1/2 -o 1.csv --format csv && " + sweep + "--merge 0.csv 1.csv | tr '\\n' ' '"),
      0)
      << err;
  EXPECT_THAT(out, AllOf(HasSubstr("2 simulated, 4 left out"), HasSubstr("too small: 1 point"),
                         HasSubstr("Most from a device"), HasSubstr("a fixed batch")));
  EXPECT_EQ(bash(sweep + "--set model.batch=4096"), 2);
  EXPECT_THAT(err, HasSubstr("memory is too small: 3 points"));
}

TEST_F(ModelShell, ShardsOverTpFromBeforeThereWereSplitsStillMerge) {
  const std::string rows =
      "model.tp,batch,prompt,generate,tp,status,reason,total_us,fits_in_memory\n"
      "1,1,512,128,1,ok,,9.5,false\n";
  folder.write("old.csv", rows);
  ASSERT_EQ(tilesim("sweep . -t h100 --vary model.tp=1 --format csv --merge old.csv"), 0) << err;
  EXPECT_EQ(out, rows);
}

TEST_F(ModelShell, PredictReadsItsTable) {
  ASSERT_EQ(bash("tilesim model . -t h100 --prompt 16 --exact --format csv -o ops.csv && "
                 "tilesim predict ops.csv -t h100"),
            0);
  EXPECT_THAT(out, AllOf(HasSubstr(",experts,experts,"), ::testing::Not(HasSubstr("refused"))));
}

TEST_F(ModelShell, ShowAndListNeedNoMachine) {
  ASSERT_EQ(tilesim("show llama3_8b --set model.tp=2"), 0) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("8.03 billion"), HasSubstr("gemm 512x3072x4096")));
  ASSERT_EQ(tilesim("list"), 0);
  EXPECT_THAT(out, HasSubstr("llama3_8b"));
}

TEST_F(ModelShell, AWorkloadWrittenAsJsonIsNoModel) {
  folder.write("gemm.json", R"({"op": "gemm", "m": 8, "n": 16, "k": 32})");
  ASSERT_EQ(tilesim("show gemm.json"), 0) << err;
  EXPECT_THAT(out, HasSubstr("gemm 8x16x32"));
}

TEST_F(ModelShell, BadRequestsNameTheirOption) {
  for (const auto& [arguments, named] :
       {std::pair{"--batch 0", "--batch"}, std::pair{"--prompt many", "--prompt"},
        std::pair{"--tp 2", "dgx_h100"}, std::pair{"--ep 2 --pp 2", "sip.count=4"},
        std::pair{"--gemm-kernel none", "--gemm-kernel"},
        std::pair{"--set model.bach=2", "'batch'"}}) {
    EXPECT_EQ(tilesim(std::string("model . -t h100 ") + arguments), 2) << arguments;
    EXPECT_THAT(err, HasSubstr(named));
  }
}

}  // namespace
}  // namespace tilesim::test
