#include <fmt/core.h>
#include <rapidcheck.h>

#include "sim/base/errors.hpp"
#include "sim/engine/engine.hpp"
#include "sim/explore/kernels.hpp"
#include "sim/numerics/rounding.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/verify.hpp"
#include "tests/support/random.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

const std::string one_narrow_tile =
    "kernel: generic_gemm, m: 64, n: 128, k: 2048, transpose_b: 1, tile_m: 64, tile_n: 128, "
    "tile_k: 128, stages: 4, warps: 4, out_dtype: bf16, ";
const std::string block_scaled = "dtype: fp8, a_scale_k: 128, b_scale_k: 128, b_scale_n: 128";

Topology gpu_with(const std::string& rates = "") {
  return bundled("h100", "pe.count=4; cube.count=1" + rates);
}

TEST(NarrowTypes, FourBitsHoldTheirOwnValues) {
  for (const auto& [value, held] :
       {std::pair{0.2F, 0.0F}, {0.3F, 0.5F}, {1.3F, 1.5F}, {2.6F, 3.0F}, {-100.0F, -6.0F}}) {
    EXPECT_EQ(rounded(value, Dtype::Fp4), held);
  }
  EXPECT_EQ(rounded(100, Dtype::I4), 7);
  EXPECT_EQ(rounded(-100, Dtype::I4), -8);
}

TEST(NarrowTypes, ElementsScalesAndZeroPointsAreLoadedOnce) {
  constexpr Count kA = Count{64} * 2048;
  constexpr Count kB = Count{128} * 2048;
  for (const auto& [types, bytes] : std::vector<std::pair<std::string, Count>>{
           {"dtype: bf16, b_dtype: i4", 2 * kA + kB / 2},
           {"dtype: bf16, b_dtype: i4, b_scale_k: 128", 2 * kA + kB / 2 + 2 * kB / 128},
           {"dtype: bf16, b_dtype: i4, b_scale_k: 64, zero_points: 1",
            2 * kA + kB / 2 + 2 * kB / 64 + kB / 64 / 2},
           {"dtype: mxfp4", (kA + kB) / 2 + (kA + kB) / 32},
           {"dtype: nvfp4", (kA + kB) / 2 + (kA + kB) / 16},
           {block_scaled, kA + kB + 4 * (kA / 128 + kB / 128 / 128)}}) {
    EXPECT_EQ(run(gpu_with(), one_narrow_tile + types).traffic.loaded, Bytes(bytes)) << types;
  }
}

TEST(NarrowTypes, AUnitUnpacksWhatItLacks) {
  const std::string with_fp4 = "; pe.matrix.dtype_rates.fp4=4";
  for (const auto& [rates, types, dtype, unpacks] :
       std::vector<std::tuple<std::string, std::string, Dtype, bool>>{
           {"", "dtype: bf16, b_dtype: nvfp4", Dtype::Bf16, true},
           {"", "dtype: nvfp4", Dtype::Fp8, true},
           {"", "dtype: i4", Dtype::I8, true},
           {with_fp4, "dtype: bf16, b_dtype: nvfp4", Dtype::Bf16, true},
           {with_fp4, "dtype: fp8, b_dtype: mxfp4", Dtype::Fp8, false},
           {with_fp4, "dtype: nvfp4", Dtype::Fp4, false}}) {
    const Launch launch =
        only_kernel(gpu_with(rates), workload(one_narrow_tile + types)).program.launches.front();
    EXPECT_EQ(launch.mmas.begin()->dtype, dtype) << types;
    const auto takes_threads = [](const VectorSpec& work) {
      return work.activity == Activity::Vector && work.cost.operations > 0;
    };
    EXPECT_EQ(std::ranges::any_of(launch.vectors, takes_threads), unpacks) << types;
  }
}

TEST(NarrowTypes, ALoneWarpgroupWaitsForEachProductAndThenScalesIt) {
  const Topology gpu = gpu_with();
  const auto time = [&](const std::string& types) {
    return nanoseconds(run(gpu, one_narrow_tile + "cache: warm, clock_mhz: 1000, " + types).time);
  };
  const PeSpec& pe = gpu.machine.pe;
  const double each_step =
      pe.matrix.latency.cycles(pe.clock).real() + 64 * 128 / pe.vector.rate.per_cycle(pe.clock);
  EXPECT_GT(time(block_scaled) - time("dtype: fp8"), 0.5 * 16 * each_step);
  EXPECT_GT(time("dtype: fp8, a_scale_k: 32"), time("dtype: fp8, a_scale_k: 128"));
}

TEST(NarrowTypes, ANarrowCacheIsWidened) {
  const auto operations = [](const std::string& types) {
    const Workload decode = workload(
        "op: attention, kernel: cuda_decode, q_heads: 8, kv_heads: 1, head_dim: 128, seq_q: 1, "
        "seq_kv: 512, tile_n: 64, stages: 2, warps: 4, partition: 512, " +
        types);
    const Program program = only_kernel(gpu_with(), decode).program;
    EXPECT_TRUE(verify(decode, program).passed) << types;
    double all = 0;
    for (const VectorSpec& work : program.launches.front().vectors) {
      all += work.cost.operations;
    }
    return all;
  };
  EXPECT_EQ(operations("b_dtype: fp8") - operations("dtype: fp8"), 2 * 64 * 128);
  EXPECT_GT(operations("b_dtype: i4"), operations("dtype: fp8"));
}

TEST(NarrowTypes, KeysThatDoNotGoTogetherAreRefused) {
  for (const auto& [pairs, problem] : std::vector<std::pair<std::string, std::string>>{
           {"dtype: mxfp4, b_scale_k: 16", "mxfp4 has a scale for every 32"},
           {"b_dtype: i4, zero_points: 1", "Set b_scale_k"},
           {"b_dtype: nvfp4, zero_points: 1", "needs an integer B"},
           {"out_dtype: fp4", "takes no 4-bit type"},
           {"op: atomic_reduce, dtype: i4", "takes no 4-bit type"}}) {
    const std::string all = "m: 8, n: 8, k: 64, " + pairs;
    EXPECT_THAT(error_of([&] { workload(all); }), HasSubstr(problem));
  }
}

TEST(NarrowTypes, VerifyCatchesScalesThatAreLeftOut) {
  for (const std::string& types : {block_scaled, std::string("dtype: nvfp4")}) {
    const Workload gemm = workload(one_narrow_tile + types);
    Program program = only_kernel(gpu_with(), gemm).program;
    EXPECT_TRUE(verify(gemm, program).passed);
    auto& vectors = program.launches.front().vectors;
    for (VectorId id{0}; id.index < vectors.size(); id = id + 1) {
      std::string& formula = vectors[id].meaning.formula;
      if (const std::size_t at = formula.find("a_scales[slot]"); at != std::string::npos) {
        formula.replace(at, std::string("a_scales[slot]").size(), "(0.5 * a_scales[slot])");
      }
    }
    EXPECT_FALSE(verify(gemm, program).passed) << types;
  }
}

TEST(NarrowTypes, WeightsUnpackedInSlicesGiveTheSameProductInAnMmaForEach) {
  for (const std::string schedule : {"data_parallel", "stream_k"}) {
    const Workload gemm = workload(
        "kernel: cuda_tma, m: 9, n: 72, k: 416, transpose_b: 1, b_dtype: i4, b_scale_k: 32, "
        "zero_points: 1, tile_m: 16, tile_n: 64, tile_k: 256, stages: 2, warps: 4, schedule: " +
        schedule);
    const Program program = only_kernel(gpu_with(), gemm).program;
    EXPECT_EQ(program.launches.front().mmas.begin()->k, 64);
    EXPECT_TRUE(verify(gemm, program).passed) << schedule;
  }
}

void check_narrow_gemms(int trials, const std::string& machine, const std::string& machines,
                        const std::string& kernels) {
  check_property(trials, [&] {
    const std::string changes = filled_in(machines + "; pe.matrix.dtype_rates.fp4={0|4}");
    const std::string pairs = filled_in(
        "m: {1..100}, n: {32|96|100|160}, k: {64|160|256|300}, batch: {1..2}, transpose_a: "
        "{0|0|1}, "
        "transpose_b: {0|1}, broadcast_a: {0|1}, epilogue: {none|bias}, " +
        kernels +
        ", {dtype: mxfp4|dtype: nvfp4|dtype: i4|b_dtype: fp4|b_dtype: mxfp4|"
        "dtype: fp8, b_dtype: mxfp4|b_dtype: i4, b_scale_k: 32, zero_points: 1|"
        "dtype: bf16, b_dtype: i4, b_scale_k: 48|dtype: i8, b_dtype: i4, b_scale_k: 64, "
        "zero_points: 1|dtype: fp8, a_scale_k: 32, b_scale_k: 32|dtype: fp8, a_scale_k: 128, "
        "b_scale_k: 128, b_scale_n: 48|b_dtype: fp8, b_scale_k: 128, b_scale_n: 128}");
    RC_LOG() << machine << " with " << changes << '\n' << pairs << '\n';
    const Topology topology = bundled(machine, changes);
    const Workload gemm = workload(pairs);
    Program program;
    try {
      program = legal_kernels(topology, gemm, styles()).front().program;
    } catch (const InputError& refusal) {
      RC_DISCARD(refusal.what());
    }
    const Verification check = verify(gemm, program);
    RC_LOG() << check.worst << ' ' << check.hazard << '\n';
    RC_ASSERT(check.passed);
    const Traffic traffic = run_engine(topology, program)->traffic;
    RC_ASSERT(traffic.memory_read + traffic.stored >= work_of(gemm).tensors);
  });
}

TEST(NarrowTypes, RandomGemmsOfBlocksAreRight) {
  const std::string drawn_tiles =
      "tile_m: {16|64|128}, tile_n: {32|64}, tile_k: {32|64}, stages: {1..3}, warps: {4|8}, "
      "{schedule: persistent|split_k: 2|schedule: stream_k|cluster_m: 2|group_m: 1}, kernel: ";
  const std::string machines = "pe.count=4; cube.count=1";
  check_narrow_gemms(60, "h100", machines,
                     drawn_tiles + "{generic_gemm|triton_pointer|triton_tma}");
  check_narrow_gemms(20, "b200", machines, drawn_tiles + "cublas");
}

TEST(NarrowTypes, RandomCompositeGemmsAreRight) {
  check_narrow_gemms(40, "chiplet", "cube.count={1|2}; pe.count={2|3}",
                     "tile_m: {16|32}, tile_n: 32, tile_k: {32|64}, stages: {1..2}, "
                     "split: {rows|columns|k}, resident: {none|a|b}");
}

}  // namespace
}  // namespace tilesim::test
