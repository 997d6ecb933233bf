// Runs the built program as a user's script would.
#include <nlohmann/json.hpp>

#include "sim/table/csv.hpp"
#include "tests/support/models.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

using nlohmann::json;

using Cli = Shell;

TEST_F(Cli, RunGivesTheFieldsThatScriptsRead) {
  ASSERT_EQ(tilesim("run gpt3_qkv -t chiplet --format json"), 0) << err;
  const json result = json::parse(out);
  EXPECT_EQ(result["flops"].get<Count>(), 28'991'029'248);
  EXPECT_EQ(result["dram_write_bytes"], 3 * 32 * 12288 * 2);
  EXPECT_NEAR(result["cycles"].get<double>(), 1000 * result["time_us"].get<double>(), 1);
  EXPECT_EQ(result["bottleneck_kind"], "matrix");
  EXPECT_EQ(result["inputs"]["Wq"]["placement"], "column_wise");
  EXPECT_THAT(result["notes"][0].get<std::string>(), HasSubstr("never been checked"));
  double total = 0;
  for (const json& share : result["pe_time"]) {
    total += share.get<double>();
  }
  EXPECT_NEAR(total, 1, 1e-9);
  EXPECT_EQ(err, "");
}

TEST_F(Cli, RunAndPredictGivePowerAndEnergy) {
  folder.write("w.yaml", "{m: 512, n: 512, k: 512}");
  folder.write("c.csv", "m,n,k\n512,512,512\n");
  ASSERT_EQ(tilesim("run w.yaml -t h100 --format json"), 0) << err;
  const json result = json::parse(out);
  const double watts = result["power_w"];
  EXPECT_NEAR(result["energy_j"].get<double>(), watts * result["time_us"].get<double>() / 1e6,
              1e-9);
  ASSERT_EQ(tilesim("predict c.csv -t h100 --format json"), 0) << err;
  EXPECT_NEAR(json::parse(out).at(0)["predicted_power_w"].get<double>(), watts, 0.06);
}

TEST_F(Cli, EveryResultBreaksDownItsEnergyAndItsArea) {
  folder.write("c.csv", "m,n,k,count\n64,256,64,3\n32,256,64,1\n");
  folder.write("m.json", "{" + tiny_llama + "}");
  for (const std::string command : {"run gemm_single_pe -t chiplet", "run c.csv -t bi_v100",
                                    "model m.json -t h100 --prompt 16 --generate 2"}) {
    SCOPED_TRACE(command);
    ASSERT_EQ(tilesim(command + " --format json"), 0) << err;
    const json result = json::parse(out);
    for (const auto& [total, parts] : {std::pair{"energy_j", "energy_breakdown_j"},
                                       std::pair{"area_mm2", "area_breakdown_mm2"}}) {
      double sum = 0;
      for (const json& part : result.at(parts)) {
        sum += part.get<double>();
      }
      EXPECT_NEAR(sum / result.at(total).get<double>(), 1, 1e-9);
    }
    ASSERT_EQ(tilesim(command), 0) << err;
    EXPECT_THAT(out, AllOf(HasSubstr("Estimates for comparing designs"), HasSubstr("leakage")));
  }
  ASSERT_EQ(tilesim("show chiplet"), 0) << err;
  EXPECT_THAT(out, HasSubstr(" mm2: scratchpad"));
}

TEST_F(Cli, PaddingIsShownApartFromUsefulWork) {
  folder.write("w.yaml", "{m: 1, n: 256, k: 768, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4}");
  ASSERT_EQ(tilesim("run w.yaml -t h100 --set topology.pe.count=1 --format csv"), 0) << err;
  const Table table = parse_csv(out, "stdout");
  const auto field = [&](const char* name) {
    return std::stod(std::string(table.cell(table.rows[0], name)));
  };
  EXPECT_EQ(field("issued_flops"), 128 * field("flops"));
  EXPECT_LE(field("useful_utilisation"), 1.0 / 128);
}

TEST_F(Cli, VerifyReportsItsCheck) {
  ASSERT_EQ(tilesim("run streamk_gemm -t h100 --verify --set workload.m=200 --set workload.n=256"),
            0)
      << err;
  EXPECT_THAT(out, HasSubstr("passed: 51,200 elements"));
}

TEST_F(Cli, AWorkersRunIsReportedWhole) {
  for (const std::string command :
       {"run gpt3_qkv -t chiplet", "run qwen_decode -t h100 --set workload.duty=sustained"}) {
    ASSERT_EQ(tilesim(command + " --format json -j 1"), 0) << err;
    const std::string alone = out;
    ASSERT_EQ(tilesim(command + " --format json -j 3"), 0) << err;
    EXPECT_EQ(out, alone);
  }
}

TEST_F(Cli, PredictKeepsEveryRowInOrderForAnyNumberOfWorkers) {
  folder.write("c.csv",
               "layer,m,n,k,stages,tile_kk\n=cmd(),512,512,512,,\nb,512,512,512,0,\nc,64,64\nd,64,"
               "64,64,,\n");
  ASSERT_EQ(tilesim("predict c.csv -t h100 -j 1"), 0) << err;
  const std::string alone = out;
  EXPECT_THAT(
      err, AllOf(HasSubstr("Did you mean 'tile_k'?"), HasSubstr("c.csv:4: the row has 3 fields")));
  ASSERT_EQ(tilesim("predict c.csv -t h100 -j 3"), 0);
  EXPECT_EQ(out, alone);
  const Table table = parse_csv(out, "stdout");
  ASSERT_EQ(table.rows.size(), 4U);
  EXPECT_EQ(table.cell(table.rows[0], "layer"), "'=cmd()");
  EXPECT_EQ(table.cell(table.rows[0], "kernel"), "cublas");
  EXPECT_EQ(table.cell(table.rows[1], "status"), "refused");
  EXPECT_THAT(std::string(table.cell(table.rows[1], "reason")), HasSubstr("c.csv:3: stages"));
  EXPECT_EQ(table.cell(table.rows[3], "status"), "ok");
}

TEST_F(Cli, APredictedTableNamesTilingsThatGiveTheSameTimesAgain) {
  folder.write("c.csv",
               "op,m,n,k,q_heads,seq_q,seq_kv,head_dim\ngemm,300,512,512,,,,\n"
               "attention,,,,4,1,4096,64\nattention,,,,4,256,256,64\natomic_reduce,64,64,8,,,,\n");
  ASSERT_EQ(tilesim("predict c.csv -t h100 -o first.csv"), 0) << err;
  ASSERT_EQ(tilesim("predict first.csv -t h100"), 0) << err;
  EXPECT_EQ(out, read_file(folder.path("first.csv")));
  EXPECT_EQ(err, "");
}

TEST_F(Cli, ExitCodesTellFailuresApart) {
  folder.write("bad.csv", "m,n,k\n0,1,1\n");
  folder.write("slow.csv", "gpu,m,n,k,time_us\nNVIDIA H100,64,64,64,1000\n");
  folder.write("stuck.yaml", "{kernel: flaggems_streamk, m: 128, n: 128, k: 65536, blocks: 200}");
  EXPECT_EQ(tilesim("compare slow.csv"), 0);
  EXPECT_EQ(tilesim("compare slow.csv --max-error 10"), 1);
  EXPECT_EQ(tilesim("run stuck.yaml -t h100"), 3);
  const char* const endless =
      "run gemm_single_pe -t chiplet --set 'topology.pe.matrix.rate=0.001 FLOP/cycle' --set "
      "topology.pe.clock=1MHz --set workload.k=65536";
  for (const char* bad :
       {"", "simulate", "run gpt3_qkv", "run nothing -t h100", "run gpt3_qkv -t h100 --format xml",
        "run gpt3_qkv -t h100 --set m=1", "run gpt3_qkv -t h100 -j 0", "run mosaic_matmul -t a100",
        endless, "run . -t h100", "predict bad.csv -t h100", "predict missing.csv -t h100",
        "compare bad.csv", "predict slow.csv -t h100 --set workload.stages=zero",
        "list >/dev/full"}) {
    EXPECT_EQ(tilesim(bad), 2) << bad;
    EXPECT_THAT(err, HasSubstr("error: ")) << bad;
  }
}

TEST_F(Cli, AnUnwritableOutputFailsBeforeSimulatingAndAFailureKeepsTheOldFile) {
  folder.write("stuck.yaml", "{kernel: flaggems_streamk, m: 128, n: 128, k: 65536, blocks: 200}");
  EXPECT_EQ(tilesim("run stuck.yaml -t h100 -o missing/out.txt"), 2);
  EXPECT_THAT(err, HasSubstr("missing/out.txt: cannot be written"));
  folder.write("out.txt", "precious");
  EXPECT_EQ(tilesim("run stuck.yaml -t h100 -o out.txt"), 3);
  EXPECT_EQ(read_file(folder.path("out.txt")), "precious");
}

TEST_F(Cli, ShowEchoesValuesAndCountsWithoutSimulating) {
  ASSERT_EQ(tilesim("show a100 --set 'topology.cache.capacity=1600 MiB'"), 0) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("1600 MiB"), HasSubstr("80 GiB"), HasSubstr("datasheet")));
  folder.write("w.yaml", "{kernel: generic_gemm, m: 65536, n: 65536, k: 65536}");
  ASSERT_EQ(tilesim("show w.yaml -t h100"), 0) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("562,949,953,421,312 FLOPs"), HasSubstr("131,072 blocks")));
}

TEST_F(Cli, ACalibratedTopologyRunsAndProbes) {
  const std::string probes = source_path("validation/data/h200_probes.csv");
  ASSERT_EQ(tilesim("calibrate " + probes + " -t h100 -o mine.yaml"), 0) << err;
  ASSERT_EQ(tilesim("run gemm_single_pe -t mine.yaml"), 0) << err;
  EXPECT_THAT(out, HasSubstr("The machine mine, as described here, has never been checked"));
  ASSERT_EQ(
      tilesim("probe -t mine.yaml --set topology.pe.count=8 --format csv --against " + probes), 0)
      << err;
  EXPECT_THAT(out, ::testing::StartsWith("case,time_ns,value,unit,measured,error_percent,"));
}

TEST_F(Cli, AFitWritesItsTopologyAndReportsEachValueBeforeAndAfter) {
  folder.write("t.csv",
               "m,n,k,time_us\n128,128,64,4\n128,128,128,4.2\n128,128,192,4.4\n"
               "128,128,256,4.6\n128,128,512,5.4\n");
  const std::string probes = source_path("validation/data/h200_probes.csv");
  const std::string command = "calibrate --fit t.csv " + probes + " -t h100 --keys launch.latency";
  ASSERT_EQ(tilesim(command + " -o mine.yaml -j 2"), 0) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("launch.latency"), HasSubstr("before"), HasSubstr("held_out")));
  ASSERT_EQ(tilesim(command + " -j 1"), 0) << err;
  EXPECT_EQ(out, read_file(folder.path("mine.yaml")));
  ASSERT_EQ(tilesim("show mine.yaml --format json"), 0) << err;
  const json values = json::parse(out)["values"];
  EXPECT_EQ(values["launch.latency"]["source"], "fit");
  EXPECT_EQ(values["cache.capacity"]["value"], "60 MiB");
  for (const std::string& bad : {std::string(), "--fit " + probes, probes + " --keys cache.latency",
                                 std::string("--fit t.csv --budget nan")}) {
    EXPECT_EQ(tilesim("calibrate -t h100 " + bad), 2) << bad;
  }
}

TEST_F(Cli, TheReferencePageListsEveryKeyAsDeclared) {
  const std::string page = read_file(source_path("docs/reference.md"));
  for (const char* kind : {"topology", "workload", "style"}) {
    ASSERT_EQ(tilesim(std::string("list --keys ") + kind), 0);
    EXPECT_NE(page.find(out), std::string::npos) << "run ./dev generate";
  }
  ASSERT_EQ(tilesim("list --fitted"), 0);
  EXPECT_THAT(out, HasSubstr("h100, h200 | `pe.throttle.droop` |"));
  EXPECT_NE(page.find(out), std::string::npos) << "run ./dev generate";
}

}  // namespace
}  // namespace tilesim::test
