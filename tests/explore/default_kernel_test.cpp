// Which kernel a case gets when it names none.
#include <fmt/core.h>

#include <set>

#include "kernels/cases/tma_footprint.hpp"
#include "sim/ops/candidates.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/tune/tune.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

const std::string plain_gemm = "m: 256, n: 512, k: 512, transpose_b: 1";
const std::string plain_heads = "op: attention, q_heads: 8, head_dim: 128, seq_kv: 1024, seq_q: ";

std::string default_on(const Topology& topology, const std::string& pairs) {
  return legal_kernels(topology, workload(pairs), styles()).front().style->name;
}

TEST(DefaultKernel, OnAGpuIsTheLibraryOrElseOneOfOurOwn) {
  const Topology h100 = bundled("h100");
  for (const auto& [pairs, style] : std::vector<std::pair<std::string, std::string>>{
           {plain_gemm, "cublas"},
           {plain_gemm + ", dtype: fp8", "cublas_fp8"},
           {plain_gemm + ", dtype: i8", "cublas_i8"},
           {plain_gemm + ", dtype: tf32", "cublas_tf32"},
           {plain_gemm + ", dtype: i8, out_dtype: bf16", "cublas"},
           {plain_gemm + ", dtype: fp8, b_scale_k: 128", "cublas"},
           {"m: 256, n: 512, k: 509", "cublas_ampere"},
           {plain_gemm + ", schedule: stream_k", "cuda_tma"},
           {plain_gemm + ", tile_m: 128", "cuda_tma"},
           {plain_gemm + ", tile_m: 32, dtype: i8", "cuda_tma"},
           {plain_gemm + ", tile_m: 128, dtype: fp8, b_scale_k: 128", "cuda_tma_scaled"},
           {plain_gemm + ", tile_m: 16, b_dtype: i4, b_scale_k: 128", "cuda_tma_i4"},
           {plain_gemm + ", blocks: 4", "cuda_tma"},
           {plain_gemm + ", tile_m: 16", "cuda_async"},
           {plain_gemm + ", tile_m: 8", "generic_gemm"},
           {"groups: [8, 64], n: 512, k: 512", "generic_gemm"},
           {plain_heads + "1024", "cudnn"},
           {plain_heads + "1024, tile_n: 64", "cuda_attention"},
           {plain_heads + "1", "cuda_decode"},
           {plain_heads + "1, kv_heads: 1, latent: 1", "latent_decode"},
           {"op: atomic_reduce, m: 64, n: 64, k: 4", "cuda_atomic"}}) {
    EXPECT_EQ(default_on(h100, pairs), style) << pairs;
  }
}

TEST(DefaultKernel, FollowsWhatTheMachineHasAndNotItsName) {
  EXPECT_EQ(
      default_on(load_topology(source_path("tests/release/0.2/topologies/h100.yaml")), plain_gemm),
      "cublas");
  const Topology a100 = bundled("a100");
  EXPECT_EQ(default_on(a100, plain_gemm), "cublas_ampere");
  EXPECT_EQ(default_on(a100, plain_gemm + ", tile_m: 128"), "cuda_async");
  EXPECT_EQ(default_on(a100, plain_heads + "1024"), "flash2");
  EXPECT_EQ(default_on(bundled("b200"), plain_gemm + ", dtype: fp8"), "cublas");
  EXPECT_EQ(default_on(bundled("bi_v100"), plain_gemm), "generic_gemm_async");
  EXPECT_EQ(default_on(bundled("chiplet"), plain_gemm), "composite");
  EXPECT_EQ(default_on(bundled("h100", "styles.gemm=triton_tma"), plain_gemm), "triton_tma");
}

TEST(DefaultKernel, AStyleThatExtendsALibraryKeepsItsChangesInEveryType) {
  const Scratch folder;
  const std::string mine = folder.write("mine.yaml", "{extends: cublas, name: mine}");
  EXPECT_EQ(default_on(bundled("h100"), plain_gemm + ", dtype: i8, kernel: " + mine), "mine");
}

TEST(DefaultKernel, AScheduleAloneLeavesEveryTileToChooseFrom) {
  for (const std::string schedule : {"data_parallel", "persistent", "split_k", "stream_k"}) {
    std::set<Count> heights;
    for (const Kernel& kernel :
         legal_kernels(bundled("h100"),
                       workload(fmt::format("{}, schedule: {}", plain_gemm, schedule)), styles())) {
      heights.insert(*kernel.tiling.tile_m);
      EXPECT_EQ(print_value(gemm_tiling(kernel.tiling).schedule), schedule);
    }
    EXPECT_EQ(heights, (std::set<Count>{32, 64, 128})) << schedule;
  }
}

TEST(DefaultKernel, OpenWarpsAreThoseThatOurKernelHas) {
  const Workload wide = workload(plain_gemm + ", tile_m: 64, tile_n: 256, tile_k: 64, stages: 4");
  EXPECT_EQ(only_kernel(bundled("h100"), wide).tiling.warps, 4);
}

TEST(DefaultKernel, EveryCandidateOfOurGemmIsCompiledAndFitsInEachType) {
  using enum gpu::Dtype;
  const Topology h100 = bundled("h100");
  for (const auto& [pairs, shape] : std::vector<std::pair<std::string, gpu::GemmShape>>{
           {"dtype: f16", {}},
           {"dtype: i8", {.dtype = I8, .b_dtype = I8}},
           {"dtype: tf32", {.dtype = Tf32, .b_dtype = Tf32}},
           {"dtype: fp8, a_scale_k: 128, b_scale_k: 128, b_scale_n: 128",
            {.dtype = Fp8, .b_dtype = Fp8, .scaling = gpu::Scaling::Blocks, .scale_k = 128}},
           {"b_dtype: i4, b_scale_k: 32, zero_points: 1",
            {.b_dtype = I4,
            .scaling = gpu::Scaling::WeightGroups,
            .scale_k = 32,
            .zero_points = true}}}) {
    const Workload gemm = workload(fmt::format("{}, kernel: cuda_tma, {}", plain_gemm, pairs));
    const Style& style = *usable_styles(h100, gemm, styles()).front();
    for (const Tiling& tiling : all_listed_tilings({h100, gemm, style})) {
      const gpu::GemmTile tile{static_cast<int>(*tiling.tile_m), static_cast<int>(*tiling.tile_n),
                               static_cast<int>(*tiling.tile_k), static_cast<int>(*tiling.warps)};
      SCOPED_TRACE(pairs + ": " + describe_choices(tiling));
      EXPECT_EQ(std::ranges::count(gpu::tma_tiles(shape.dtype, shape.scaling), tile), 1);
      EXPECT_LE(tiling.stages, gpu::kMostStages);
      EXPECT_LE(Bytes(gpu::tma_smem_bytes(shape, tile, static_cast<int>(*tiling.stages))),
                h100.machine.pe.scratchpad.capacity);
    }
  }
}

TEST(DefaultKernel, TuningRanksOurKernelsTilingsBesideTheLibrary) {
  const Scratch folder;
  Machines machines("h100", {});
  const Table table =
      tune(WorkloadSubject(folder.write("w.yaml", "{" + plain_gemm + "}"), {}), machines, {}, {})
          .table;
  std::map<std::string, int> rows;
  for (const TableRow& row : table.rows) {
    ++rows[std::string(table.cell(row, "kernel"))];
  }
  EXPECT_GE(rows["cublas"], 1);
  EXPECT_GE(rows["cuda_tma"], 20);
}

}  // namespace
}  // namespace tilesim::test
