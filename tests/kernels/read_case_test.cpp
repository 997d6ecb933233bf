#include "kernels/cases/read_case.hpp"

#include <sstream>

#include "sim/table/csv.hpp"
#include "tests/kernels/support.hpp"

namespace tilesim::gpu {
namespace {

const std::string gemm_keys = "m=512 n=512 k=512 ";
const std::string block_keys =
    gemm_keys + "transpose_b=1 dtype=fp8 a_scale_k=128 b_scale_k=128 b_scale_n=128 ";
const std::string i4_keys = gemm_keys + "transpose_b=1 dtype=bf16 b_dtype=i4 b_scale_k=128 ";
const std::string prefill_keys =
    "op=attention q_heads=28 kv_heads=4 seq_q=4096 seq_kv=4096 head_dim=256 ";
const std::string decode_keys =
    "op=attention q_heads=28 kv_heads=4 seq_q=1 seq_kv=98304 head_dim=256 ";
const std::string atomic_keys = "op=atomic_reduce m=128 n=128 k=8 dtype=f32 ";

// A table of one row, from "key=value key=value". A later value replaces an earlier one.
Table table_of(const std::string& keys) {
  Table table{.file = "cases.csv", .columns = {}, .rows = {TableRow{}}};
  std::istringstream words(keys);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    Row(table, 0).set(word.substr(0, equals), word.substr(equals + 1));
  }
  return table;
}

Case read(const std::string& keys, const DeviceFacts& device = h100()) {
  Table table = table_of(keys);
  Row row(table, 0);
  return read_case(row, device);
}

std::string filled_in(const std::string& keys, const char* key,
                      const DeviceFacts& device = h100()) {
  Table table = table_of(keys);
  Row row(table, 0);
  read_case(row, device);
  return row.text(key);
}

std::string refusal(const std::string& keys, const DeviceFacts& device = h100()) {
  return message_of<Refusal>([&] { read(keys, device); });
}

TEST(ReadCase, TakesEveryKeyOfAGemm) {
  const Case next = read(
      "m=100 n=200 k=304 batch=3 broadcast_a=true transpose_b=1 dtype=bf16 tile_m=128 tile_n=256 "
      "stages=3.0 group_n=4 cluster_m=2 split_k=5 fixup=atomic cache=warm duty=sustained");
  const auto& gemm = std::get<GemmCase>(next.operation);
  EXPECT_EQ(gemm.shape.c_elements(), 60000);
  EXPECT_EQ(gemm.shape.k, 304);
  EXPECT_EQ(gemm.shape.a_matrices(), 1);
  EXPECT_TRUE(gemm.shape.transpose_b);
  EXPECT_EQ(gemm.shape.dtype, Dtype::Bf16);
  EXPECT_EQ(gemm.tile, (GemmTile{128, 256, 64, 8}));
  EXPECT_EQ(gemm.stages, 3);
  EXPECT_EQ(gemm.group, 4);
  EXPECT_EQ(gemm.group_axis, GroupAxis::N);
  EXPECT_EQ(gemm.cluster_m, 2);
  EXPECT_EQ(gemm.cluster_n, 1);
  EXPECT_EQ(gemm.schedule, Schedule::SplitK);
  EXPECT_EQ(gemm.split_k, 5);
  EXPECT_EQ(gemm.fixup, Fixup::Atomic);
  EXPECT_FALSE(next.conditions.cold);
  EXPECT_TRUE(next.conditions.sustained);
}

TEST(ReadCase, ChoosesAKernelThatTheGpuCanRun) {
  EXPECT_EQ(filled_in(gemm_keys, "kernel"), "cuda_tma");
  EXPECT_EQ(filled_in(gemm_keys, "kernel", a100()), "cuda_async");
  EXPECT_EQ(filled_in(prefill_keys, "kernel"), "cuda_attention");
  EXPECT_EQ(filled_in(decode_keys, "kernel"), "cuda_decode");
  EXPECT_EQ(filled_in(atomic_keys, "kernel"), "cuda_atomic");
}

TEST(ReadCase, WritesWhatItChoseIntoTheRow) {
  EXPECT_EQ(filled_in(gemm_keys + "tile_m=256", "warps"), "8");
  EXPECT_EQ(filled_in(gemm_keys + "tile_m=128 tile_k=128", "stages"), "3");
  EXPECT_EQ(filled_in(prefill_keys, "tile_n"), "64");
  EXPECT_EQ(filled_in(decode_keys, "partition"), "3008");
}

TEST(ReadCase, GivesNarrowTypesTheSimulatorsResultAndStepsOfTheSameBytes) {
  for (const auto& [dtype, result, tile_k] :
       {std::tuple{"fp8", Dtype::F16, 128}, {"i8", Dtype::I32, 128}, {"tf32", Dtype::F32, 32}}) {
    const auto gemm =
        std::get<GemmCase>(read(gemm_keys + "transpose_b=1 dtype=" + dtype).operation);
    EXPECT_EQ(gemm.shape.out_dtype, result);
    EXPECT_EQ(gemm.tile.k, tile_k);
  }
}

TEST(ReadCase, CountsScalesAndAnFp8CacheInSharedMemory) {
  EXPECT_TRUE(contains(refusal(block_keys + "tile_m=128 tile_n=128 stages=6"),
                       std::to_string(6 * (32768 + 512 + 128) + 8 * 4096 + 128)));
  EXPECT_TRUE(contains(refusal(i4_keys + "tile_m=128 b_scale_k=32 zero_points=1 stages=5"),
                       std::to_string(5 * (32768 + 8192 + 1024 + 256) + 8 * 4096 + 128)));
  EXPECT_TRUE(contains(refusal(decode_keys + "warps=8 stages=4"), "At most 1 fit."));
  EXPECT_TRUE(contains(refusal(decode_keys + "warps=8 stages=4 b_dtype=fp8"), "At most 3 fit."));
}

TEST(ReadCase, TakesTheNamesOfTheSimulatorsVariants) {
  for (const std::string& keys :
       {block_keys + "kernel=cuda_tma_scaled", i4_keys + "kernel=cuda_tma_i4",
        gemm_keys + "kernel=cublas_tf32 dtype=tf32"}) {
    EXPECT_EQ(refusal(keys), "no error");
  }
}

TEST(ReadCase, GivesCublasNoTilingAndAnyShape) {
  EXPECT_EQ(filled_in("kernel=cublas m=129 n=257 k=65", "tile_m"), "");
}

TEST(ReadCase, AFootprintAtTheLimitRunsAndOneByteMoreDoesNot) {
  const std::string keys = gemm_keys + "tile_m=128 tile_n=256 stages=4";
  DeviceFacts device = h100();
  device.smem_per_block = 4 * 49152 + 8 * 4096 + 128;
  EXPECT_EQ(refusal(keys, device), "no error");
  --device.smem_per_block;
  EXPECT_EQ(
      refusal(keys, device),
      "4 stages of this tile need 229504 B of shared memory; H100 has 229503. At most 3 fit.");
}

TEST(ReadCase, NamesTheKeyTheValueAndTheRangeOfABadNumber) {
  for (const char* stages : {"-1", "0", "2.5", "9", "four", ".0", "99999999999"}) {
    EXPECT_EQ(refusal(gemm_keys + "stages=" + stages),
              std::string("stages is '") + stages + "'. Give a whole number from 2 to 8.");
  }
  EXPECT_TRUE(contains(refusal(gemm_keys + "m=1099511627776"), "from 1 to 16777216"));
  EXPECT_TRUE(contains(refusal("m=8 n=8"), "k is missing"));
}

TEST(ReadCase, RefusesWhatItWouldOtherwiseRunAsSomethingElse) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {gemm_keys + "op=all_reduce", "Use gemm, attention or atomic_reduce."},
      {gemm_keys + "kernel=mosaic", "Use cuda_tma, cuda_async or cublas."},
      {gemm_keys + "tile_m=96", "not compiled for cuda_tma"},
      {gemm_keys + "kernel=cuda_async dtype=fp8", "Use f16 or bf16."},
      {gemm_keys + "dtype=fp8", "only as [n, k]"},
      {gemm_keys + "kernel=cublas_fp8", "Use cuda_tma, cuda_async or cublas."},
      {gemm_keys + "b_scale_k=128", "for fp8 and for b_dtype i4"},
      {gemm_keys + "zero_points=1", "needs b_dtype i4"},
      {gemm_keys + "tile_m=32 cluster_n=8", "at most tile_m over 8"},
      {block_keys + "b_scale_n=1", "128 for each"},
      {block_keys + "b_scale_n=", "b_scale_n is missing"},
      {block_keys + "kernel=cublas", "Only cuda_tma has scales"},
      {block_keys + "tile_n=256", "not compiled"},
      {block_keys + "k=520", "multiple of 16"},
      {i4_keys + "b_scale_k=96", "power of two"},
      {i4_keys + "b_scale_k=", "b_scale_k is missing"},
      {i4_keys + "a_scale_k=1", "a_scale_k is '1'"},
      {i4_keys + "k=528", "multiple of 32"},
      {i4_keys + "dtype=fp8", "b_dtype is 'i4'"},
      {prefill_keys + "b_dtype=fp8", "b_dtype is 'fp8'"},
      {gemm_keys + "out_dtype=f32", "out_dtype is 'f32'"},
      {gemm_keys + "transpose_a=1", "transpose_a is '1'"},
      {gemm_keys + "transpose_b=maybe", "Use 0, 1, false or true."},
      {gemm_keys + "epilogue=relu", "epilogue is 'relu'"},
      {gemm_keys + "clock_mhz=1400", "never pins the clock"},
      {gemm_keys + "n=257", "multiple of 8"},
      {gemm_keys + "group_m=2 group_n=2", "give group_m or group_n"},
      {gemm_keys + "cluster_m=3", "Use 1, 2, 4 or 8."},
      {gemm_keys + "cluster_m=4 cluster_n=4", "at most 8"},
      {gemm_keys + "schedule=split_k", "split_k is missing"},
      {gemm_keys + "schedule=persistent split_k=2", "needs the schedule split_k"},
      {gemm_keys + "kernel=cuda_async cluster_n=2", "Only cuda_tma has clusters."},
      {gemm_keys + "kernel=cuda_async schedule=stream_k", "schedule is 'stream_k'"},
      {gemm_keys + "kernel=cuda_async split_k=2 fixup=atomic", "Use workspace."},
      {"m=16777216 n=16777216 k=16777216 batch=65536", "Use a smaller shape."},
      {"m=65536 n=65536 k=8 split_k=65536", "the grid would have"},
      {prefill_keys + "kv_heads=5", "must divide q_heads"},
      {prefill_keys + "head_dim=96", "Use 64, 128 or 256."},
      {prefill_keys + "tile_n=128", "not compiled for cuda_attention"},
      {prefill_keys + "stages=3", "At most 2 fit."},
      {prefill_keys + "causal=1 seq_kv=100", "at most seq_kv"},
      {prefill_keys + "window=128", "no sliding window"},
      {prefill_keys + "kernel=cuda_decode", "takes one query token"},
      {decode_keys + "tile_n=64 warps=2", "tile_n 16 times the warps"},
      {decode_keys + "page_size=24", "multiple of 16 tokens"},
      {atomic_keys + "kernel=triton_atomic", "Use cuda_atomic."},
      {atomic_keys + "atomic_width=8", "from 1 to 4"},
      {atomic_keys + "atomic_width=3", "power of two"},
      {atomic_keys + "atomic=max atomic_width=2", "Only an add"},
      {atomic_keys + "atomic=load order=release", "relaxed or acquire"},
      {atomic_keys + "atomic=store order=acq_rel", "relaxed or release"},
      {atomic_keys + "atomic=max atomic_width=tile", "takes f16 or i32"},
      {atomic_keys + "atomic_width=tile return_previous=1", "returns nothing"},
      {atomic_keys + "tile_m=256 tile_n=256", "262144 B of shared memory"},
  };
  for (const auto& [keys, reason] : cases) {
    EXPECT_TRUE(contains(refusal(keys), reason)) << keys;
  }
}

TEST(ReadCase, RefusesHoppersInstructionsOnAnOlderGpu) {
  for (const std::string& keys :
       {gemm_keys + "kernel=cuda_tma", prefill_keys, atomic_keys + "atomic_width=4",
        atomic_keys + "atomic_width=tile"}) {
    EXPECT_TRUE(contains(refusal(keys, a100()), "A100 is sm_80")) << keys;
  }
  EXPECT_EQ(refusal(decode_keys, a100()), "no error");
  EXPECT_EQ(refusal(atomic_keys + "dtype=f16 atomic_width=2", a100()), "no error");
}

TEST(ReadCase, AcceptsEveryBundledExample) {
  int rows = 0;
  for (const auto& file : std::filesystem::directory_iterator(TILESIM_GPU_EXAMPLES)) {
    Table table = read_csv(file.path());
    for (std::size_t index = 0; index < table.rows.size(); ++index, ++rows) {
      Row row(table, index);
      EXPECT_EQ(table.rows[index].defect, "");
      EXPECT_EQ(message_of<Refusal>([&] { read_case(row, h100()); }), "no error")
          << table.file << ":" << table.rows[index].line;
    }
  }
  EXPECT_GT(rows, 0);
}

}  // namespace
}  // namespace tilesim::gpu
