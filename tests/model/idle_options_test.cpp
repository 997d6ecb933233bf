#include "sim/model/idle_options.hpp"

#include "tests/support/models.hpp"
#include "tests/support/shell.hpp"

namespace tilesim::test {
namespace {

std::string idle_on(const char* topology, const std::string& assignments) {
  const ConfigFile file{"m", parse_config("{" + tiny_experts + "}", "m.json")};
  const Machine machine = bundled(topology).machine;
  return joined(idle_options(file, changes(assignments), &machine));
}

TEST(ModelOptions, OneThatCannotActIsNamed) {
  for (const auto& [assignments, named] :
       {std::pair{"generate=0; decode_kernel=cudnn", "decode_kernel"},
        std::pair{"prompt=1; attention_kernel=cudnn", "attention_kernel"},
        std::pair{"clock_mhz=1000; duty=sustained", "duty"}, std::pair{"batch=2; batch=4", "batch"},
        std::pair{"skew=1.5", "skew"}, std::pair{"collective_kernel=nccl", "collective_kernel"},
        std::pair{"config.sliding_window=16", "config.sliding_window"}}) {
    EXPECT_THAT(idle_on("h100", assignments), HasSubstr(std::string(named) + " has no effect"));
  }
  EXPECT_THAT(idle_on("chiplet", "experts_kernel=triton_experts"), HasSubstr("takes a GPU"));
  EXPECT_THAT(idle_on("chiplet", "duty=burst"), HasSubstr("no power.limit"));
}

TEST(ModelOptions, ThoseThatActAreNot) {
  EXPECT_EQ(idle_on("h100",
                    "batch=2; batch=x2; duty=burst; decode_kernel=cudnn; attention_kernel=cudnn; "
                    "config.hidden_size=256; config.sliding_window=16; "
                    "config.use_sliding_window=true"),
            "");
}

using ModelWarnings = Shell;

TEST_F(ModelWarnings, ReachTheUserOfEachCommand) {
  folder.write("config.json", "{" + tiny_llama + "}");
  ASSERT_EQ(tilesim("model . -t h100 --prompt 8 --generate 0 --decode-kernel cudnn"), 0);
  EXPECT_THAT(err, HasSubstr("--decode-kernel: decode_kernel has no effect"));
  ASSERT_EQ(tilesim("show . --set model.exact=true"), 0);
  EXPECT_THAT(err, HasSubstr("nothing is simulated"));
  ASSERT_EQ(tilesim("sweep . -t h100 --set model.prompt=8 --set model.clock_mhz=900 "
                    "--vary model.duty=burst,sustained --format csv"),
            0);
  EXPECT_THAT(out, HasSubstr("clock_mhz pins the clock"));
}

}  // namespace
}  // namespace tilesim::test
