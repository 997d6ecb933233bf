// Times whole commands in floors: the CPU time of 5,242,880 bare SystemC activations, taken beside
// each command, so that the figures depend little on the host.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <filesystem>
#include <functional>

#include "sim/engine/timeline.hpp"

namespace tilesim {
namespace {

constexpr int kMethods = 132;
constexpr Count kWakesOfEach = 8000;
constexpr double kActivationsOfFloor = 5'242'880;

// A method that only re-arms itself. Periods differ, so that methods wake apart, as PEs do.
class Ticker : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Ticker);

  Ticker(const sc_core::sc_module_name& name, int index)
      : sc_core::sc_module(name),
        period_(sc_core::sc_time::from_value(300'000 + 7 * static_cast<unsigned>(index))) {
    SC_METHOD(tick);
  }

 private:
  void tick() {
    if (++wakes_ < kWakesOfEach) {
      next_trigger(period_);
    }
  }

  sc_core::sc_time period_;
  Count wakes_ = 0;
};

double seconds_of_floor() {
  Timeline timeline(1);
  std::deque<Ticker> tickers;
  for (int index = 0; index < kMethods; ++index) {
    tickers.emplace_back(fmt::format("ticker{}", index).c_str(), index);
  }
  const std::clock_t start = std::clock();
  timeline.run();
  return real(std::clock() - start) / CLOCKS_PER_SEC * kActivationsOfFloor /
         (kMethods * kWakesOfEach);
}

// The seconds are those of the command and its workers together.
struct Cost {
  double seconds = 0;
  double floors = 0;
  double peak_mb = 0;
};

Cost cost_of(benchmark::State& state, const std::string& arguments) {
  std::string shell = "sh";
  std::string option = "-c";
  std::string line = fmt::format("exec '{}' {} >/dev/null 2>&1", TILESIM_PROGRAM, arguments);
  const std::array<char*, 4> words{shell.data(), option.data(), line.data(), nullptr};
  const double floor_before = seconds_of_floor();
  pid_t process = 0;
  int status = 0;
  rusage usage{};
  if (posix_spawnp(&process, "sh", nullptr, nullptr, words.data(), environ) != 0 ||
      wait4(process, &status, 0, &usage) < 0 || status != 0) {
    state.SkipWithError(("this failed: tilesim " + arguments).c_str());
  }
  const double seconds = real(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         real(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  return {seconds, 2 * seconds / (floor_before + seconds_of_floor()),
          real(usage.ru_maxrss) * 1024 / 1e6};
}

void add(const char* name, const std::function<Cost(benchmark::State&)>& measure) {
  const auto run = [measure](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      const Cost cost = measure(state);
      state.SetIterationTime(cost.seconds);
      state.counters["floors"] = cost.floors;
      state.counters["peak_mb"] = cost.peak_mb;
    }
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps it.
  benchmark::RegisterBenchmark(name, run)->Iterations(1)->UseManualTime()->Unit(benchmark::kSecond);
}

// The slowest of the commands counts. `if_none` says how to get one.
void add_goal(const char* name, double goal, const std::vector<std::string>& commands,
              const char* if_none = "") {
  add(name, [=](benchmark::State& state) {
    if (commands.empty()) {
      state.SkipWithError(if_none);
    }
    Cost slowest;
    for (const std::string& command : commands) {
      slowest = std::ranges::max(slowest, cost_of(state, command), {}, &Cost::floors);
    }
    state.counters["goal"] = goal;
    return slowest;
  });
}

// `command` gives the arguments for a problem that is so many times as large.
void add_growth(const char* name,
                const std::function<std::string(benchmark::State&, Count times)>& command) {
  add(name, [=](benchmark::State& state) {
    const Cost small = cost_of(state, command(state, 1));
    const Cost large = cost_of(state, command(state, 10));
    state.counters["growth_of_time"] = large.seconds / small.seconds;
    state.counters["growth_of_memory"] = large.peak_mb / small.peak_mb;
    return large;
  });
}

std::string with_keys(std::string arguments, std::initializer_list<std::string> keys) {
  for (const std::string& key : keys) {
    arguments += " --set workload." + key;
  }
  return arguments;
}

std::string attention(Count tokens, Count heads) {
  return with_keys(
      "run qwen_attention -t h100",
      {"head_dim=128", fmt::format("seq_q={}", tokens), fmt::format("seq_kv={}", tokens),
       fmt::format("q_heads={}", heads), fmt::format("kv_heads={}", heads)});
}

std::string gemm(const std::string& command, Count times) {
  return with_keys(command + " mosaic_matmul -t h100",
                   {"kernel=cublas", "k=8192", fmt::format("m={}", 16384 * times)});
}

void add_all() {
  const std::filesystem::path build = std::filesystem::path(TILESIM_PROGRAM).parent_path();
  const std::string mosaic =
      with_keys("run mosaic_matmul -t h100", {"tile_m=128", "tile_n=128", "tile_k=64", "stages=4",
                                              "cluster_m=1", "cluster_n=1", "group_n=16"});
  add_goal("mosaic_matmul", 0.1, {mosaic});
  add_goal("mosaic_matmul_exact", 0.3, {mosaic + " --exact"});
  add_goal("tune_mosaic_matmul", 8, {"tune mosaic_matmul -t h100"});
  add_goal("gpt3_qkv_on_64_sips", 1,
           {with_keys("run gpt3_qkv -t chiplet --set topology.sip.count=64",
                      {"sips=64", "across_sips=replicate"})});
  add_goal("causal_attention", 5, {attention(131'072, 32)});
  add_goal(
      "model_32b", 2.5,
      {"model '" TILESIM_SOURCE_DIR "/tests/benchmarks/qwen3_32b.json' -t h100 --prompt 8192"});

  std::vector<std::string> tables;
  if (std::getenv("CUTLASS_TABLE") != nullptr) {  // NOLINT(concurrency-mt-unsafe): one thread.
    tables.emplace_back(R"(compare "$CUTLASS_TABLE" -t a100)");
  }
  add_goal("compare_cutlass", 120, tables, "set CUTLASS_TABLE to the profiler's CSV file");

  std::vector<std::string> captured;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(build / "zoo", absent)) {
    captured.push_back(fmt::format("run '{}' -t h100", file.path().string()));
  }
  add_goal("slowest_of_zoo", 5, captured, "run ./dev python first");

  add_growth("ten_times_gemm", [](auto& /*state*/, Count times) { return gemm("run", times); });
  add_growth("ten_times_attention", [](auto& /*state*/, Count times) {
    return with_keys(attention(16'384, 32 * times), {"kernel=cuda_attention"});
  });
  add_growth("ten_times_tiles",
             [file = (build / "bench.tiles").string()](auto& state, Count times) {
               cost_of(state, fmt::format("{} -o '{}'", gemm("lower", times), file));
               return fmt::format("run '{}' -t h100", file);
             });
}

}  // namespace
}  // namespace tilesim

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  tilesim::add_all();
  benchmark::RunSpecifiedBenchmarks();
}
