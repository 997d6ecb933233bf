// The open choice on seeded random machines, against a search that simulates all that it tries.
#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <random>

#include "sim/ops/operation.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

using Keys = std::map<std::string, std::string>;

class Draws {
 public:
  explicit Draws(int seed) : random_(static_cast<std::uint32_t>(seed)) {}

  template <class Value>
  Value one_of(const std::vector<Value>& values) {
    return values[random_() % values.size()];
  }
  Count of(const std::vector<Count>& values) { return one_of(values); }

 private:
  std::mt19937 random_;
};

struct SmallMachine {
  std::map<std::string, Count> amounts;
  std::string fixed;

  Topology built() const {
    const auto at = [&](const char* key) { return amounts.at(key); };
    std::vector<Count> routers{0, 1, 10, 11, 24, 25, 34, 35};
    routers.resize(static_cast<std::size_t>(at("pes")));
    return bundled(
        "chiplet",
        fmt::format("sip.count=1; cube.count={}; network.mesh.cube_columns={}; pe.count={}; "
                    "network.mesh.pe_routers={};"
                    "pe.scratchpad.capacity={}KiB; pe.scratchpad.bandwidth={}GB/s; "
                    "pe.matrix.rate={}FLOP/cycle;"
                    "pe.vector.rate={}op/cycle; pe.dma.transfers={}; memory.bandwidth={}GB/s;"
                    "network.mesh.connection_bandwidth={}GB/s; {}",
                    at("cubes"), std::min<Count>(at("cubes"), 2), at("pes"), print_value(routers),
                    at("tcm"), at("tcm_rate"), at("matrix"), at("vector"), at("transfers"),
                    at("memory"), at("links"), fixed));
  }
};

SmallMachine drawn_machine(Draws& draw) {
  const Count side = draw.of({16, 32, 32, 64, 128, 256});
  const auto dataflow =
      draw.one_of<std::string>({"", "", "", "output_stationary", "weight_stationary"});
  // They keep to the first cube, so that more cubes do not take them further away.
  const std::string apart = "; network.mesh.memory_cubes=0; memory.controllers=";
  const auto memories =
      draw.one_of<std::string>({"", "", "", "", apart + "2", apart + "4; network.multicast=true"});
  const Count rate = dataflow.empty() ? draw.of({2000, 8000, 32000, 131072}) : 2 * side * side;
  return {
      {{"cubes", draw.of({1, 2, 4})},
       {"pes", draw.of({1, 2, 3, 4})},
       {"tcm", draw.of({64, 256, 1024, 16384})},
       {"tcm_rate", draw.of({256, 512, 2048})},
       {"matrix", rate},
       {"vector", draw.of({64, 256, 1024})},
       {"transfers", draw.of({1, 1, 2, 8})},
       {"memory", draw.of({32, 128, 256})},
       {"links", draw.of({8, 32, 128})}},
      fmt::format(
          "pe.matrix.rows={0}; pe.matrix.columns={0}; pe.blocks={1}; memory.latency={2}ns{3}{4}",
          side, draw.of({1, 1, 1, 2}), draw.of({8, 8, 100}),
          dataflow.empty() ? "" : "; pe.matrix.dataflow=" + dataflow, memories)};
}

std::string drawn_attention(Draws& draw) {
  const Count kv_heads = draw.of({1, 2, 3, 8});
  const bool decodes = draw.of({0, 1}) == 1;
  const Count tokens = decodes ? draw.of({100, 700, 2048, 5000}) : draw.of({64, 200, 384, 512});
  return fmt::format(
      "op: attention, batch: {}, q_heads: {}, kv_heads: {}, head_dim: {}, seq_q: {}, seq_kv: {}, "
      "causal: {}",
      decodes ? draw.of({1, 1, 2, 5}) : 1, kv_heads * draw.of({1, 2, decodes ? 7 : 1}), kv_heads,
      draw.of({64, 128}), decodes ? 1 : tokens, tokens, draw.of({0, 1}));
}

std::string drawn_gemm(Draws& draw) {
  const Count m = draw.of({1, 7, 32, 100, 256, 640, 1000});
  const Count n = draw.of({24, 64, 200, 512, 1000, 2048});
  const Count k = draw.of({48, 128, 520, 1024, 4096});
  return fmt::format("m: {}, n: {}, k: {}, {}", m, n, k,
                     draw.one_of<std::string>({"dtype: f16", "dtype: f16", "dtype: fp8", "batch: 3",
                                               "epilogue: [bias, gelu]"}));
}

Time time_within(const Topology& machine, std::string pairs, const Keys& keys, Time deadline) {
  for (const auto& [key, value] : keys) {
    pairs += value.empty() ? "" : fmt::format(", {}: {}", key, value);
  }
  try {
    const Workload named = workload(pairs);
    const auto result =
        simulate_within(machine, named, legal_kernels(machine, named, styles()), deadline);
    return result ? result->statistics.time : kNever;
  } catch (const InputError&) {
    return kNever;
  }
}

Keys keys_of(const Tiling& tiling) {
  const auto chosen = chosen_keys(tiling);
  return {chosen.begin(), chosen.end()};
}

void cut_otherwise(Keys& keys, Draws& draw) {
  const bool is_gemm = keys.contains("split");
  const std::vector<std::string> cuts =
      is_gemm ? std::vector<std::string>{"rows", "columns", "blocks", "batch", "k"}
              : std::vector<std::string>{"batch_wise", "row_wise", "interleaved"};
  const std::string cubes = draw.one_of(cuts);
  const std::string cut = fmt::format("[{}, {}, {}]", cuts[0], cubes, draw.one_of(cuts));
  if (is_gemm) {
    keys["split"] = cut;
    // Another split needs its own placements, and may well need other tiles.
    keys["placement_a"] = keys["placement_b"] = keys["placement_c"] = "";
    for (const char* size : {"tile_m", "tile_n", "tile_k", "stages", "resident"}) {
      keys[size] = draw.of({0, 1}) == 1 ? "" : keys[size];
    }
    return;
  }
  const bool decodes = keys.contains("partition");
  keys["placement_o"] = keys[decodes ? "placement_kv" : "placement_q"] = cut;
  keys[decodes ? "placement_q" : "placement_kv"] =
      draw.one_of<std::string>({"replicate", "replicate", cut});
}

// From the best of `tune`'s space, it changes one to three keys at random, and keeps what is
// faster.
std::pair<Time, Keys> searched(const Topology& machine, const std::string& problem,
                               const Result& open, Draws& draw, int tries) {
  std::pair best{open.statistics.time, keys_of(open.kernel.tiling)};
  const auto attempt = [&](const Keys& keys) {
    if (const Time time = time_within(machine, problem, keys, best.first); time < best.first) {
      best = {time, keys};
    }
  };
  const std::vector<Tiling> space = tune_space({machine, workload(problem), *open.kernel.style});
  for (int tried = 0; tried < std::min<Count>(tries, std::ssize(space)); ++tried) {
    attempt(keys_of(space[static_cast<std::size_t>(tried)]));
  }
  const std::vector<std::string> sides{"8",   "16",  "32",  "48",  "64",   "96",  "128",
                                       "192", "256", "384", "512", "1024", "2048"};
  const std::map<std::string, std::vector<std::string>> values{
      {"tile_m", sides},
      {"tile_n", sides},
      {"tile_k", sides},
      {"stages", {"1", "2", "3", "4", "8"}},
      {"warps", {"1", "2", "4", "8", "16"}},
      {"resident", {"none", "a", "b"}},
      {"partition", {"32", "64", "128", "256", "512", "1024", "8192"}},
      {"cubes_per_sip", {"", "1", "2"}},
      {"pes_per_cube", {"", "1", "2"}}};
  std::vector<std::string> names{"cut", "cut"};
  for (const auto& [name, choices] : values) {
    if (best.second.contains(name) || choices.front().empty()) {
      names.push_back(name);
    }
  }
  for (int tried = 0; tried < tries; ++tried) {
    Keys keys = best.second;
    for (Count changes = draw.of({1, 1, 2, 3}); changes > 0; --changes) {
      if (const std::string name = draw.one_of(names); name == "cut") {
        cut_otherwise(keys, draw);
      } else {
        keys[name] = draw.one_of(values.at(name));
      }
    }
    attempt(keys);
  }
  return best;
}

// The seeds from TILESIM_FIRST_PAIR up to TILESIM_END_PAIR look further.
int from_environment(const char* name, int usual) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? usual : std::stoi(text);
}

TEST(OpenChoice, IsNearTheBestAndGainsFromEveryResource) {
  for (int seed = from_environment("TILESIM_FIRST_PAIR", 0);
       seed < from_environment("TILESIM_END_PAIR", 6); ++seed) {
    Draws draw(seed);
    const SmallMachine drawn = drawn_machine(draw);
    const std::string problem = seed % 2 == 0 ? drawn_gemm(draw) : drawn_attention(draw);
    const Topology machine = drawn.built();
    const Result open = simulate(machine, workload(problem), styles());
    const Time time = open.statistics.time;
    SCOPED_TRACE(fmt::format("seed {}: {}\n{} {}\n{}", seed, problem,
                             testing::PrintToString(drawn.amounts), drawn.fixed,
                             testing::PrintToString(keys_of(open.kernel.tiling))));
    EXPECT_EQ(time_within(machine, problem, keys_of(open.kernel.tiling), kNever), time);
    // Where PEs meet at controllers, the estimates are rougher: docs/accuracy.md.
    const double most = machine.machine.network.controllers ? 1.1 : 1.03;
    for (int change = 0; change < 3; ++change) {
      SmallMachine larger = drawn;
      auto resource = larger.amounts.begin();
      std::advance(resource, draw.of({0, 1, 2, 3, 4, 5, 6, 7, 8}));
      resource->second *= 2;
      const double cost = ratio(run(larger.built(), problem).time, time);
      EXPECT_LT(cost, most) << resource->first;
      RecordProperty(fmt::format("cost_{}_{}", seed, change), fmt::format("{:.3f}", cost));
    }
    const auto [best, keys] =
        searched(machine, problem, open, draw, from_environment("TILESIM_TRIES", 25));
    EXPECT_LT(ratio(time, best), 1.1) << testing::PrintToString(keys);
    RecordProperty(fmt::format("gap_{}", seed), fmt::format("{:.3f}", ratio(time, best)));
  }
}

}  // namespace
}  // namespace tilesim::test
