// Users' files on their way in and out of the built program.
#include <nlohmann/json.hpp>

#include "sim/table/csv.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

using nlohmann::json;
using ::testing::Not;

using Files = Shell;

TEST_F(Files, RunAddsUpTheLayersOfATable) {
  folder.write("net", "Layer,M,N,K,\r\nup,128,64,32,\r\ndown,64,128,256");
  ASSERT_EQ(tilesim("run net -t h100 --verify --format json"), 0) << err;
  const json result = json::parse(out);
  EXPECT_EQ(result["flops"], 2 * (128 * 64 * 32 + 64 * 128 * 256));
  ASSERT_EQ(result["layers"].size(), 2U);
  EXPECT_EQ(result["layers"][1]["name"], "down");
  EXPECT_EQ(result["verify"]["passed"], true);
  const double alone = microseconds(run(bundled("h100"), "m: 128, n: 64, k: 32").time +
                                    run(bundled("h100"), "m: 64, n: 128, k: 256").time);
  EXPECT_NEAR(result["time_us"].get<double>(), alone, 1e-9);
  double total = 0;
  for (const json& share : result["pe_time"]) {
    total += share.get<double>();
  }
  EXPECT_NEAR(total, 1, 1e-9);
  ASSERT_EQ(tilesim("show net"), 0) << err;
  EXPECT_THAT(out, HasSubstr("a SCALE-Sim layer table; 2 rows can be used, and 0 cannot"));
}

TEST_F(Files, ALongTableKeepsItsRowsAndAColumnThatOnlyALateRowNeeds) {
  std::string table = ",m,n,k,\n";
  for (int row = 0; row < 4100; ++row) {
    table += std::to_string(row) + (row == 2500 ? ",64,64,64\n" : ",short\n");
  }
  folder.write("c.csv", table);
  ASSERT_EQ(tilesim("predict c.csv -t h100 -j 1"), 0) << err;
  EXPECT_THAT(err, HasSubstr("4,099 of 4,100 rows could not be simulated"));
  const Table result = parse_csv(out, "stdout");
  ASSERT_EQ(result.rows.size(), 4100U);
  EXPECT_EQ(result.rows[4099].cells[0], "4099");
  EXPECT_EQ(result.cell(result.rows[0], "status"), "refused");
  EXPECT_EQ(result.cell(result.rows[2500], "kernel"), "cublas");
  EXPECT_LT(result.find_column("kernel"), result.find_column("status"));
  ASSERT_EQ(tilesim("predict c.csv -t h100 -j 1 --format json"), 0) << err;
  EXPECT_EQ(json::parse(out).at(2500)["status"], "ok");
}

TEST_F(Files, YamlAsPeopleSaveItGivesTheSameResult) {
  folder.write("w.yaml", "m: 256\nn: 128\nk: 64\ndtype: bf16\ntile_m: 64\nschedule: stream_k\n");
  ASSERT_EQ(tilesim("show w.yaml -t h100"), 0) << err;
  const auto result = [&] {
    EXPECT_EQ(tilesim("run w.yaml -t h100 -j 1"), 0) << err;
    return out;
  };
  const std::string plain = result();
  ASSERT_EQ(bash("iconv -t UTF-16 w.yaml >wide && mv wide w.yaml"), 0) << err;
  EXPECT_EQ(result(), plain);
  for (const char* text :
       {"M: 256\rN:\u00A0128\rK: 64\rDtype: torch.bfloat16\rBLOCK_M: 64\rschedule: "
        "Stream-K",
        "\xEF\xBB\xBF{\r\n\t\"m\":256,\"n\":\"128\",\"k\":64.0,\r\n\t\"dtype\":\"BF16\","
        "\"tile_m\":64,\"schedule\":\"streamk\"}"}) {
    folder.write("w.yaml", text);
    EXPECT_EQ(result(), plain) << text;
  }
}

TEST_F(Files, AnAmbiguousValueIsRefusedWithItsCause) {
  for (const auto& [line, cause] :
       {std::pair{"pe: {count: '1,024'}", "nothing between its thousands"},
        {"memory:\n  bandwidth: 3,35 TB/s", "decimal point"},
        {"memory: {bandwidth: 900 Gb/s}", "would be bits"},
        {"pe: {count: 8}\nPE: {count: 9}", "in another spelling"},
        {"pe:\n\tcount: 8", "tab"}}) {
    folder.write("t.yaml", std::string("extends: h100\n") + line);
    EXPECT_EQ(tilesim("show t.yaml"), 2) << line;
    EXPECT_THAT(err, AllOf(HasSubstr("t.yaml:"), HasSubstr(cause)));
  }
}

TEST_F(Files, WhatIsNoTextOrTooLargeIsRefusedByName) {
  for (const auto& [script, cause] :
       {std::pair{"tilesim predict /dev/zero -t h100", "limit of 64 MiB"},
        {"tilesim run /dev/zero -t h100", "limit of 1 MiB"},
        {"echo m,n,k | gzip >c.csv; tilesim run c.csv -t h100", "not text"},
        {"printf '\\xFF\\xFEm' >c.csv; tilesim predict c.csv -t h100", "UTF-16"},
        {"truncate -s 1G big && tilesim predict big -t h100", "limit of 256 MiB"},
        {"yes 1,2,3 | tilesim predict /dev/stdin -t h100", "limit of 64 MiB for a pipe"},
        {"yes '# a' | head -c 2M >w.yaml; tilesim show w.yaml", "limit of 1 MiB"},
        {"{ echo m,n,$(seq -s, -f c%g 9999); yes 1 | head -999; } >c; tilesim compare c", "limit"},
        {"tilesim predict . -t h100", "Is a directory"}}) {
    EXPECT_EQ(bash(script), 2) << script;
    EXPECT_THAT(err, HasSubstr(cause)) << script;
  }
}

TEST_F(Files, AFullDiskOrAFailureLeavesTheOldFileAndNoDraft) {
  folder.write("out/old.txt", "precious");
  folder.write("bad.csv", "m,n,k\n0,1,1\n");
  EXPECT_EQ(bash("ulimit -f 1; tilesim list --keys topology -o out/old.txt"), 2);
  EXPECT_THAT(err, HasSubstr("old.txt: cannot be written: File too large"));
  EXPECT_EQ(tilesim("predict bad.csv -t h100 -o out/old.txt"), 2);
  EXPECT_THAT(err, HasSubstr("is left as it was"));
  EXPECT_EQ(bash("ls -A out; cat out/old.txt"), 0);
  EXPECT_EQ(out, "old.txt\nprecious");
}

TEST_F(Files, AClosedPipeIsAnErrorAndNoSignal) {
  // Descriptor 4 is a pipe whose only reader has gone.
  const std::string closed = "mkfifo p; exec 3<>p 4>p 3<&-; rm p; ";
  for (const char* arguments : {"list", "--help", "--version"}) {
    EXPECT_EQ(bash(closed + "tilesim " + arguments + " >&4"), 2) << arguments;
    EXPECT_THAT(err, HasSubstr("stdout: cannot be written: Broken pipe"));
  }
}

TEST_F(Files, AnOutputKeepsItsLinkAndItsPermissions) {
  ASSERT_EQ(bash("echo old >real; chmod 600 real; ln -s real link; ln -s new dangling\n"
                 "tilesim list -o link && tilesim list -o dangling && cmp real new &&\n"
                 "test -L link && test -L dangling && stat -c %a real"),
            0)
      << err;
  EXPECT_EQ(out, "600\n");
}

TEST_F(Files, NoWorkerOutlivesAKilledParent) {
  folder.write("c.csv", "m,n,k\n65536,65536,65536\n65536,65536,61440\n");
  folder.write("old.csv", "precious");
  ASSERT_EQ(bash(R"(
    tilesim predict c.csv -t h100 -j 2 -o old.csv & parent=$!
    for try in {1..600}; do
      workers=$(grep -ls "^PPid:.$parent$" /proc/[0-9]*/status)
      [[ $(wc -w <<<$workers) == 2 ]] && break
      sleep 0.05
    done
    kill -KILL $parent
    [[ $workers ]] || exit 2
    for try in {1..600}; do
      grep -qs '^State:.[RSD]' $workers || exit 0
      sleep 0.05
    done
    exit 1)"),
            0)
      << err;
  EXPECT_EQ(read_file(folder.path("old.csv")), "precious");
}

using Help = Shell;

TEST_F(Help, EveryCommandHasAnExample) {
  ASSERT_EQ(tilesim("__complete help ''"), 0) << err;
  const std::vector<std::string> commands = split(out, "\n");
  EXPECT_THAT(commands, ::testing::IsSupersetOf({"run", "predict", "completion"}));
  for (const std::string& command : commands) {
    EXPECT_EQ(tilesim("help " + command), 0);
    EXPECT_THAT(out, HasSubstr("Example: tilesim " + command));
  }
  EXPECT_EQ(tilesim("perdict"), 2);
  EXPECT_THAT(err, HasSubstr("Did you mean 'predict'?"));
}

TEST_F(Help, BashCompletesCommandsOptionsNamesKeysAndFiles) {
  folder.write("cases.csv", "");
  for (const auto& [line, word] :
       {std::pair{"tilesim pre", "predict"},
        {"tilesim run gpt3_q", "gpt3_qkv"},
        {"tilesim run --veri", "--verify"},
        {"tilesim run --set workload.m=1 -t chip", "chiplet"},
        {"tilesim list --format j", "json"},
        {"tilesim run --set topology.memory.bandw", "topology.memory.bandwidth="},
        {"tilesim predict cas", "cases.csv"}}) {
    ASSERT_EQ(bash(std::string("source <(tilesim completion bash); COMP_LINE='") + line + R"('
      COMP_POINT=${#COMP_LINE} COMP_WORDS=($COMP_LINE) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _tilesim tilesim; printf '%s\n' "${COMPREPLY[0]}")"),
              0)
        << err;
    EXPECT_EQ(out, std::string(word) + "\n") << line;
  }
}

TEST_F(Help, ColourIsForTerminalsAndHeedsNoColor) {
  const auto on_terminal = [&](const std::string& variables) {
    bash("env " + variables + " script -qec 'tilesim show nothing' /dev/null </dev/null");
    EXPECT_THAT(out, HasSubstr("error:"));
    return out;
  };
  EXPECT_THAT(on_terminal("TERM=xterm NO_COLOR="), HasSubstr("\033["));
  EXPECT_THAT(on_terminal("TERM=xterm NO_COLOR=1"), Not(HasSubstr("\033[")));
  EXPECT_EQ(tilesim("predict $'\\e[31m.csv' -t h100"), 2);
  EXPECT_THAT(err, Not(HasSubstr("\033[")));
}

}  // namespace
}  // namespace tilesim::test
