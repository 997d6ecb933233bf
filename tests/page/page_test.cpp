// Opens each kind of report in headless Chromium.
#include <cstdlib>
#include <optional>

#include "tests/support/browser.hpp"
#include "tests/support/models.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

using nlohmann::json;
using ::testing::Contains;
using ::testing::Each;
using ::testing::IsEmpty;
using ::testing::Not;

// As a file's name, so it has no slash.
constexpr const char* kHostileName = "<script>window.ran=1<!--&amp;<img src=x>";

class Report : public Shell {
 protected:
  void SetUp() override {
    if (!Browser::is_installed()) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "chromium is not on the PATH";
      GTEST_SKIP() << "chromium is not on the PATH";
    }
    if (!browser) {
      browser.emplace();
    }
    browser->resize(1280);
    browser->prefer_theme("light");
  }

  static void TearDownTestSuite() { browser.reset(); }

  void open(const std::string& arguments) {
    ASSERT_EQ(tilesim(arguments + " -j 1 --report r.html"), 0) << err;
    browser->open(folder.path("r.html"));
  }

  // A quoted path.
  std::string hostile_workload(const std::string& keys) {
    return "'" + folder.write(std::string(kHostileName) + ".yaml", "{" + keys + "}") + "'";
  }

  json texts(const std::string& selector) {
    return browser->evaluate("[...document.querySelectorAll(" + json(selector).dump() +
                             ")].map((one) => one.textContent)");
  }

  std::string tip_over(const std::string& selector) {
    browser->hover(selector);
    return browser->evaluate("tip.hidden ? '' : tip.innerText");
  }

  void click(const std::string& text) {
    browser->evaluate(
        "[...document.querySelectorAll('button')].find((one) => one.textContent.startsWith(" +
        json(text).dump() + ")).click()");
  }

  // What holds for every report, in both themes, on a laptop and on a phone.
  void expect_sound(const std::vector<std::string>& sections) {
    EXPECT_THAT(texts("h2").get<std::vector<std::string>>(), ::testing::IsSupersetOf(sections));
    EXPECT_EQ(browser->evaluate("[...document.querySelectorAll('.chart')].filter((one) => "
                                "!one.querySelector('svg, canvas, td')).length"),
              0);
    EXPECT_THAT(texts("[aria-label$='axis label'] text").get<std::vector<std::string>>(),
                Each(::testing::MatchesRegex(".+ \\(.+\\)")));
    EXPECT_THAT(texts("footer pre")[0].get<std::string>(),
                AllOf(HasSubstr("Observable, Inc."), HasSubstr("Mike Bostock")));
    const std::string background = "getComputedStyle(document.body).backgroundColor";
    const json light = browser->evaluate(background);
    browser->prefer_theme("dark");
    EXPECT_NE(browser->evaluate(background), light);
    browser->resize(360);
    EXPECT_LE(browser->evaluate("document.documentElement.scrollWidth"), 360);
    click("Light theme");
    EXPECT_EQ(browser->evaluate(background), light);
    EXPECT_EQ(
        browser->evaluate("[document.scripts.length, document.images.length, window.ran ?? 0]"),
        json({3, 0, 0}));
    EXPECT_THAT(browser->complaints(), IsEmpty());
  }

  // Starting it takes longer than any test.
  static inline std::optional<Browser> browser;
};

TEST_F(Report, TheBrowserNoticesErrorsAndRequests) {
  browser->open(folder.write("bad.html", "<img src='missing.png'><script>nothing()</script>"));
  EXPECT_THAT(browser->complaints(), AllOf(Contains(HasSubstr("request for")),
                                           Contains(HasSubstr("nothing is not defined"))));
}

TEST_F(Report, OfARunLeadsWithTheAnswerAndShowsSplitTiles) {
  const std::string workload = hostile_workload(
      "m: 384, n: 384, k: 4096, tile_m: 128, tile_n: 128, tile_k: 64, stages: 4, schedule: "
      "stream_k");
  open("run " + workload + " -t h100 --set topology.pe.count=16 --format json");
  const json result = json::parse(out);
  EXPECT_EQ(texts("h1")[0], std::string(kHostileName) + " on h100");
  EXPECT_NEAR(std::stod(texts(".headlines b")[0].get<std::string>()), result["time_us"], 0.01);
  EXPECT_THAT(texts(".verdict")[0].get<std::string>(), HasSubstr(result["bottleneck"]));

  EXPECT_THAT(tip_over(".chart canvas"), HasSubstr("µs"));
  EXPECT_THAT(tip_over(".hoverable rect"), AllOf(HasSubstr("matrix"), HasSubstr("%")));
  EXPECT_THAT(tip_over(".half canvas"),
              AllOf(HasSubstr("128 to 255"), ::testing::ContainsRegex("steps.*\n.*PE.*\n.*steps")));
  const std::string pipeline = "document.querySelectorAll('canvas')[1].__zoom.k";
  click("Whole run");
  EXPECT_EQ(browser->evaluate(pipeline), 1);
  click("Zoom in");
  EXPECT_EQ(browser->evaluate(pipeline), 2);
  EXPECT_THAT(tip_over(".panels .memory"), AllOf(HasSubstr("GiB"), HasSubstr("%")));
  expect_sound({"Timeline", "Where the time went", "Roofline", "Energy", "Area", "The machine",
                "Which PE computed which tile of C"});
}

TEST_F(Report, OfEveryOperationOpens) {
  folder.write("all_reduce.yaml", "{op: all_reduce, devices: 2, bytes: 8192}");
  for (const char* arguments :
       {"gemm_single_pe -t chiplet --verify --sensitivity", "atomic_reduce -t h100",
        "all_reduce.yaml -t chiplet", "qwen_decode -t a100 --set workload.seq_kv=2048",
        "gemm_single_pe -t h100 --set workload.cache=warm --trace-window 1s:2s"}) {
    open(std::string("run ") + arguments);
    EXPECT_EQ(texts("h2")[0], "Timeline") << arguments;
    EXPECT_THAT(browser->complaints(), IsEmpty()) << arguments;
  }
}

TEST_F(Report, OfAComparisonListsTheWorstRowFirstAndSorts) {
  const std::string table =
      folder.write(std::string(kHostileName) + ".csv",
                   "m,n,k,time_us\n128,128,128,5\n256,256,256,900\n512,512,512,7\n");
  open("compare '" + table + "' -t h100");
  const std::string first_row = "section:last-child tbody tr:first-child td";
  EXPECT_THAT(texts(first_row),
              AllOf(Contains("900"), Contains(std::string(kHostileName) + ".csv:3")));
  click("measured time");
  EXPECT_THAT(texts(first_row), AllOf(Contains("5"), Not(Contains("900"))));
  EXPECT_THAT(tip_over("[aria-label=dot] circle"), HasSubstr("256x256x256"));
  expect_sound({"Every row", "Errors by kernel", "The worst rows"});
}

TEST_F(Report, OfASweepHasTrendsAHeatMapAndTheFront) {
  const std::string workload =
      hostile_workload("m: 32, n: 64, k: 256, tile_m: 32, tile_n: 32, tile_k: 64");
  open("sweep " + workload +
       " -t chiplet --vary topology.pe.matrix.rate=x2,x0.5,x1 --vary workload.k=512,256,-1 "
       "--pareto time,topology.pe.matrix.rate --format json");
  EXPECT_EQ(texts("h1")[0], std::string(kHostileName) + " on chiplet");
  EXPECT_EQ(texts("tbody tr").size(), 9U);
  EXPECT_EQ(texts(".hoverable rect").size(), 6U);
  EXPECT_EQ(texts("section:first-child [aria-label='x-axis tick label'] text"),
            json({"x0.5", "x1", "x2"}));
  // For each rate, the smaller problem.
  EXPECT_EQ(texts("section:nth-child(3) circle[r='5']").size(), 3U);
  EXPECT_THAT(tip_over(".hoverable rect"), AllOf(HasSubstr("pe.matrix.rate"), HasSubstr("µs")));
  expect_sound({"Trends", "Heat map", "Pareto front", "Every point"});
}

TEST_F(Report, OfASweepOverSplitsPlotsAUsersRateAgainstADevices) {
  folder.write("config.json", "{" + tiny_llama + "}");
  open("sweep . -t dgx_h100 --set model.prompt=16 --vary model.pp=1,2,4 --vary model.batch=1,8");
  EXPECT_EQ(texts("tbody tr").size(), 4U);
  EXPECT_THAT(texts("section:first-child .figure text"),
              AllOf(Contains("decoding for each user (tokens/s)"),
                    Contains("decoding for each device (tokens/s)"), Contains("tp 1; batch 8")));
  expect_sound({"Which split serves it best", "Notes", "Trends", "Heat map", "Every point"});
}

TEST_F(Report, OfAPipelineShowsItsStages) {
  folder.write("config.json", "{" + tiny_llama + "}");
  open("model . -t dgx_h100 --pp 3 --batch 3 --prompt 16");
  EXPECT_THAT(texts("h2"), Contains("Prefill, by stage"));
  EXPECT_THAT(texts(".figure text"), Contains("stage 3"));
  EXPECT_THAT(browser->complaints(), IsEmpty());
}

TEST_F(Report, LabelsEveryTickOfALogarithmicAxis) {
  open("sweep gemm_single_pe -t chiplet --vary workload.k=1,48,4096");
  EXPECT_EQ(texts("section:first-child [aria-label='x-axis tick label'] text"),
            json({"1", "48", "4096"}));
}

TEST_F(Report, OfATuningRanksAllPointsWhateverIsPrinted) {
  open("tune " + hostile_workload("m: 256, n: 256, k: 512, tile_n: 128, tile_k: 64") +
       " -t h100 --vary workload.tile_m=64,128 --vary workload.stages=2,4,40 --top 1 --no-prune");
  EXPECT_EQ(texts("h1")[0], std::string(kHostileName) + " on h100");
  EXPECT_EQ(texts("tbody tr").size(), 6U);
  EXPECT_EQ(texts("section:first-child .hoverable rect").size(), 4U);
  EXPECT_THAT(texts("tbody tr:last-child td"), Contains("refused"));
  expect_sound({"The fastest", "Trends", "Heat map", "Pareto front", "Every point"});
}

TEST_F(Report, OfAnyNumberOfPointsOpensUnderEveryMenuChoice) {
  folder.write("w.yaml", "{m: 256, n: 256, k: 1024}");
  for (const auto& [arguments, code] : std::vector<std::pair<std::string, int>>{
           {"tune w.yaml -t h100", 0},
           {"sweep gemm_single_pe -t chiplet --vary workload.k=64", 0},
           {"sweep gemm_single_pe -t chiplet --vary workload.dtype=f16,f32 --cost pes", 0},
           {"sweep w.yaml -t h100 --vary workload.stages=60,70", 2}}) {
    std::filesystem::remove(folder.path("r.html"));
    ASSERT_EQ(tilesim(arguments + " -j 1 --report r.html"), code) << err;
    browser->open(folder.path("r.html"));
    browser->evaluate(
        "document.querySelectorAll('option').forEach((one) => { one.selected = true; "
        "one.parentNode.dispatchEvent(new Event('change')); })");
    EXPECT_THAT(texts("td"), Not(IsEmpty())) << arguments;
    EXPECT_THAT(browser->complaints(), IsEmpty()) << arguments;
  }
}

TEST_F(Report, OfAModelShowsEachLayerAndOperation) {
  const std::string config =
      folder.write(std::string(kHostileName) + ".json",
                   R"({"model_type": "llama", "hidden_size": 256, "intermediate_size": 512,
          "num_hidden_layers": 3, "num_attention_heads": 4, "vocab_size": 1024})");
  open("model '" + config + "' -t h100 --prompt 64 --generate 4 --format json");
  const json result = json::parse(out);
  EXPECT_THAT(texts("h1")[0].get<std::string>(), HasSubstr(kHostileName));
  const auto total_of = [&](const std::string& chart) {
    return browser
        ->evaluate(
            "((spec) => d3.sum(dataOf(spec).rows, dataOf(spec).column(spec.value).of))"
            "(content.charts[" +
            chart + "])")
        .get<double>();
  };
  EXPECT_NEAR(1000 * total_of("0"), result["prefill_us"], 1e-6);
  EXPECT_NEAR(1000 * total_of("1"), result["decode_us_per_token"], 1e-6);
  EXPECT_NEAR(total_of("2"), result["prefill_us"], 1e-6);
  EXPECT_NEAR(total_of("3"), result["decode_us_per_token"], 1e-6);
  EXPECT_THAT(tip_over(".hoverable rect"), AllOf(HasSubstr("prefill"), HasSubstr(" ms")));
  expect_sound({"Prefill, by operation", "Prefill, by layer", "One step of decoding, by layer"});
  open("model '" + config + "' -t h100 --prompt 64 --generate 0");
  EXPECT_THAT(texts("h2").get<std::vector<std::string>>(), Each(Not(HasSubstr("decoding"))));
  EXPECT_THAT(browser->complaints(), IsEmpty());
}

TEST_F(Report, AMachinesSvgOpensAndItsNameStaysText) {
  const std::string file = hostile_workload("format: 1, extends: chiplet");
  ASSERT_EQ(tilesim("show " + file + " --svg a.svg -o b.svg"), 0) << err;
  EXPECT_EQ(read_file(folder.path("a.svg")), read_file(folder.path("b.svg")));
  browser->open(folder.path("a.svg"));
  EXPECT_EQ(texts(".heading"),
            json({kHostileName, "The system", "SIP 0", "Cube 0 of SIP 0", "A PE"}));
  EXPECT_THAT(texts("parsererror, script"), IsEmpty());
  EXPECT_THAT(browser->complaints(), IsEmpty());
  EXPECT_EQ(tilesim("show gpt3_qkv --svg a.svg"), 2);
  EXPECT_THAT(err, HasSubstr("Show a topology"));
}

}  // namespace
}  // namespace tilesim::test
