#include <algorithm>
#include <numeric>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_operation.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/attention/cache_append.hpp"
#include "sim/ops/attention/decode_grid.hpp"
#include "sim/ops/attention/flash_kernel.hpp"

namespace tilesim {
namespace {

constexpr Count kMergeWarps = 4;
constexpr Count kMergeRegisters = 64;

// A GPU's kernel is compiled before the number of partitions is known.
Count merge_rows(const KernelRequest& request, Count parts) {
  const Count most = attention_style(request.style).merge_rows;
  return request.machine().pe.registers ? most : std::min(most, parts);
}

// A block for each slice of the columns of each row of O, which folds its partitions into O.
class MergeKernel {
 public:
  MergeKernel(const KernelRequest& request, const AttentionProblem& problem, const Program& program,
              Launch& launch, PartialTensors partials)
      : problem_(problem),
        rows_(merge_rows(request, program.tensors[partials.values].extent.rows)),
        columns_(std::min(attention_style(request.style).merge_columns.value_or(kNoLimit),
                          problem.value_dim)),
        slices_(ceil_div(problem.value_dim, columns_)) {
    const Extent row{1, columns_};
    const Extent rows{rows_, columns_};
    const auto add = [&](const char* name, Dtype dtype, Extent extent) {
      return launch.buffers.add({name, Space::Registers, dtype, extent});
    };
    const BufferId values = add("values", Dtype::F32, rows);
    const BufferId weights = add("weights", Dtype::F32, {rows_, 1});
    const OnlineSoftmax softmax(launch, row);
    const BufferId result = add("result", program.tensors[problem.o].dtype, row);
    load_values_ = add_plain_copy(program, launch, CopyKind::Load, partials.values, values);
    load_weights_ = add_plain_copy(program, launch, CopyKind::Load, partials.weights, weights);
    store_ = add_plain_copy(program, launch, CopyKind::Store, problem.o, result);
    loaded_ = launch.barriers.add({"partitions loaded", 2});
    clear_ = launch.vectors.add({.name = "clear", .meaning = softmax.clear()});
    const double operations = real(rows.area()) * kMergeOperations;
    const double threads = real(kMergeWarps * request.machine().pe.warp_size);
    merge_ = launch.vectors.add(
        {.cost = {.operations = operations,
                  .special_operations = real(rows_),
                  .stall = request.cycles(attention_style(request.style).merge_step),
                  .chain = Cycles(operations / threads)},
         .name = "merge",
         .meaning = softmax.merge(values, weights, rows_)});
    normalize_ = launch.vectors.add(
        {.cost = {.operations = real(columns_),
                  .stall = request.cycles(attention_style(request.style).merge_end)},
         .name = "normalize",
         .meaning = softmax.normalize()});
    convert_ = add_elementwise(launch, conversion(result, softmax.accumulator()), 1);
  }

  void share_out(Launch& launch, const PeSet& pes, const Tensor& partials) const {
    std::optional<Placement> by_rows = partials.placement;
    if (by_rows) {
      by_rows = keeping(*by_rows, {}, Sharding::BatchWise);
    }
    ShardedWork work(pes, {.batch = partials.batch, .extent = {1, 1}}, by_rows);
    work.number([&](const ShardedWork::Run& run) { return run.matrices.size() * slices_; });
    launch.share_out(work.shares(problem_.packed_rows() * slices_), work.level());
  }

  Role merger(const std::vector<Count>& parts_of_heads, Count warps) const {
    RoleBuilder role("merger", warps);
    const Index partial = role.let("partial", cluster_index() / slices_);
    const Index column = role.let("column", cluster_index() % slices_ * columns_);
    const Index head = role.let("kv_head", partial / problem_.packed_rows());
    const Index row = role.let("row", partial % problem_.packed_rows());
    const Index sequence = role.let("sequence", head / problem_.kv_heads);
    if (problem_.seq_q.size() > 1) {
      role.branch(row >= SequenceLengths(problem_).queries_of(sequence) * problem_.group(),
                  [&] { role.leave(); });
    }
    const Count alike = problem_.batch * problem_.kv_heads / std::ssize(parts_of_heads);
    const Index parts = role.let("parts", Lookup("parts_by_head", parts_of_heads)[head / alike]);
    role.vector(clear_);
    role.label("main loop", [&] {
      role.loop("step", cdiv(parts, rows_), [&](const Index& step) {
        const Index first = role.let("first", step * rows_);
        role.copy({load_weights_, partial, {first, 0}, 0, loaded_});
        role.copy({load_values_, partial, {first, column}, 0, loaded_});
        role.wait(loaded_, step + 1);
        role.vector(merge_, {parts - first});
      });
    });
    role.label("epilogue", [&] {
      role.vector(normalize_);
      role.vector(convert_);
      role.copy({store_, head, {row, column}});
    });
    return std::move(role).finish();
  }

 private:
  const AttentionProblem& problem_;
  Count rows_;
  Count columns_;
  Count slices_;
  CopyId load_values_;
  CopyId load_weights_;
  CopyId store_;
  BarrierId loaded_;
  VectorId clear_;
  VectorId merge_;
  VectorId normalize_;
  VectorId convert_;
};

TensorId add_partials(Program& program, const AttentionProblem& problem,
                      const std::vector<Count>& parts, const char* name, Count columns) {
  Tensor tensor{name,
                Dtype::F32,
                problem.batch * problem.kv_heads * problem.packed_rows(),
                {std::ranges::max(parts), columns},
                Contents::Undefined,
                {1, columns}};
  for (const Count rows : parts) {
    tensor.ragged.push_back({rows, columns});
  }
  // They stay about where they are computed, and the merge fetches many at once.
  tensor.placement = work_placement(problem, program, true);
  return program.tensors.add(std::move(tensor));
}

}  // namespace

void lower_decode(const KernelRequest& request, Program& program) {
  lower_gathered_decode(request, program, [](FlashGrid& /*grid*/) {});
}

void lower_gathered_decode(const KernelRequest& request, Program& program,
                           const std::function<void(FlashGrid&)>& gather) {
  const FlashLayout layout(request);
  const AttentionProblem problem(request.workload, program, true, layout.rows, layout.key_rows);
  problem.place(request, program);
  add_cache_append(request, problem, program);
  auto [tasks, parts, cuts_shards] = decode_tasks(request, problem, program);
  gather(tasks);
  const AttentionStyle& style = attention_style(request.style);
  // A library that has cut the keys merges them, even if a window leaves only one part.
  const bool was_cut = style.balances_keys && *attention_tiling(request.tiling).partition <
                                                  std::ranges::max(problem.seq_kv);
  if (std::ranges::max(parts) == 1 && !style.always_merge && !was_cut) {
    FlashKernel::add_launch(request, problem, program, tasks);
    return;
  }
  const PartialTensors partials{
      add_partials(program, problem, parts, "partials", problem.value_dim),
      add_partials(program, problem, parts, "weights", 1)};
  program.tensors[problem.o].granule.rows = 1;
  if (cuts_shards) {
    // Two partitions must not seem to share a tile that they only divide.
    for (const TensorId tensor : {problem.k, problem.v}) {
      Count& rows = program.tensors[tensor].granule.rows;
      rows = std::gcd(rows, *attention_tiling(request.tiling).partition);
    }
  }
  FlashKernel::add_launch(request, problem, program, tasks, partials);

  Launch launch{.name = "merge"};
  const MergeKernel kernel(request, problem, program, launch, partials);
  kernel.share_out(launch, program.pes, program.tensors[partials.values]);
  launch.footprint = small_footprint(request.machine(), kMergeWarps, kMergeRegisters);
  launch.roles.push_back(kernel.merger(parts, launch.footprint.warps));
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
