#include "sim/ops/attention/split_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "sim/ops/attention/decode_grid.hpp"
#include "sim/ops/attention/flash_kernel.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/shortlist.hpp"

namespace tilesim {
namespace {

// FlashAttention-2's rule. It counts on two blocks a PE, and leaves a machine alone that is nearly
// full. Otherwise it takes the fewest parts whose waves are nearly as full as any can be.
constexpr Count kBlocksCountedOn = 2;
constexpr double kNearlyFull = 0.8;
constexpr double kNearlyBest = 0.85;
constexpr Count kMostKeyParts = 128;
// FlashAttention-3 leaves short sequences whole. It cuts the others so that no part has more steps
// than a PE's share of all, with a margin.
constexpr Count kStepsLeftWhole = 4;
constexpr double kShareMargin = 1.1;

// A block of the merge takes as many rows as give each thread four results, and at least four.
constexpr Count kWarpsOfMerge = 4;
constexpr Count kResultsOfMerge = 512;
constexpr Count kFewestRowsOfMerge = 4;
constexpr Count kRegistersOfMerge = 40;

Count parts_of_keys(Count tiles, Count steps, Count slots) {
  if (real(tiles) >= kNearlyFull * real(slots)) {
    return 1;
  }
  std::vector<double> fullness;
  for (Count parts = 1; parts <= std::min({kMostKeyParts, slots, steps}); ++parts) {
    const bool is_shorter = parts == 1 || ceil_div(steps, parts) < ceil_div(steps, parts - 1);
    const double waves = real(tiles * parts) / real(slots);
    fullness.push_back(is_shorter ? waves / std::ceil(waves) : 0);
  }
  const double enough = kNearlyBest * std::ranges::max(fullness);
  return std::ranges::find_if(fullness, [&](double one) { return one >= enough; }) -
         fullness.begin() + 1;
}

bool can_split(const TilingRequest& request) {
  const AttentionKeys& keys = attention_keys(request.workload);
  const auto& [q, kv, o] = request.workload.tiling.own<AttentionPlacement>();
  return keys.seq_q.size() == 1 && keys.seq_kv.size() == 1 && !keys.window && !q && !kv && !o &&
         pes_of(request.topology, request.workload).sips() == 1 && !needs_mapping(request);
}

void check_partition(const KernelRequest& request) {
  if (attention_style(request.style).split_tile_n.empty()) {
    throw Refusal("partition", "partition is for decoding. Remove it, or use a decoding style.");
  }
  if (!can_split({request.topology, request.workload, request.style})) {
    throw Refusal("partition",
                  "prefill splits its keys only on one SIP, with no window, placement or list of "
                  "lengths. Remove partition.");
  }
  const Count partition = *attention_tiling(request.tiling).partition;
  if (partition % *request.tiling.tile_n != 0) {
    throw Refusal("partition", fmt::format("partition is {}; {} needs a multiple of tile_n, {}.",
                                           partition, request.style.name, *request.tiling.tile_n));
  }
}

// A block takes a few rows of O, and fetches their parts one after another. A part that a causal
// mask hides from all of them may never have been written.
void add_merge(const KernelRequest& request, const AttentionProblem& problem, Program& program,
               PartialTensors partials, Count parts) {
  const Count rows = program.tensors[partials.values].granule.rows;
  const Extent results{rows, problem.value_dim};
  Launch launch{.name = "merge"};
  const auto add = [&](const char* name, Dtype dtype, Extent extent) {
    return launch.buffers.add({name, Space::Registers, dtype, extent});
  };
  const BufferId values = add("values", Dtype::F32, results);
  const BufferId weights = add("weights", Dtype::F32, {rows, 1});
  const OnlineSoftmax softmax(launch, results);
  const BufferId result = add("result", program.tensors[problem.o].dtype, results);
  const CopyId load_values =
      add_plain_copy(program, launch, CopyKind::Load, partials.values, values);
  const CopyId load_weights =
      add_plain_copy(program, launch, CopyKind::Load, partials.weights, weights);
  const CopyId store = add_plain_copy(program, launch, CopyKind::Store, problem.o, result);
  const BarrierId loaded = launch.barriers.add({"part loaded", 2});
  const AttentionStyle& style = attention_style(request.style);
  const VectorId clear = launch.vectors.add({.name = "clear", .meaning = softmax.clear()});
  const VectorId merge =
      launch.vectors.add({.cost = {.operations = real(results.area()) * kMergeOperations,
                                   .stall = request.cycles(style.merge_step)},
                          .name = "merge",
                          .meaning = softmax.merge_one(values, weights)});
  const VectorId normalize = launch.vectors.add(
      {.cost = {.operations = real(results.area()), .stall = request.cycles(style.merge_end)},
       .name = "normalize",
       .meaning = softmax.normalize()});
  const VectorId convert = add_elementwise(launch, conversion(result, softmax.accumulator()), 1);

  const Count queries = problem.queries_of(0);
  const Count bands = ceil_div(queries, rows);
  launch.share_out(GroupShares::even(1, problem.batch * problem.q_heads * bands));
  launch.footprint = small_footprint(request.machine(), kWarpsOfMerge, kRegistersOfMerge);
  RoleBuilder role("merger", launch.footprint.warps);
  const Index head = role.let("head", cluster_index() / bands);
  const Index row = role.let("row", cluster_index() % bands * rows);
  const Index seen = min(row + rows, queries) + (problem.keys_of(0) - queries);
  const Count partition = *attention_tiling(request.tiling).partition;
  role.vector(clear);
  role.label("main loop", [&] {
    role.loop("part", problem.causal ? cdiv(seen, partition) : parts, [&](const Index& part) {
      const Index partial = role.let("partial", head * parts + part);
      role.copy({load_weights, partial, {row, 0}, 0, loaded});
      role.copy({load_values, partial, {row, 0}, 0, loaded});
      role.wait(loaded, part + 1);
      role.vector(merge);
    });
  });
  role.label("epilogue", [&] {
    role.vector(normalize);
    role.vector(convert);
    role.copy({store, head, {row, 0}});
  });
  launch.roles.push_back(std::move(role).finish());
  program.launches.push_back(std::move(launch));
}

}  // namespace

Tiling split_if_few_blocks(const TilingRequest& request, std::size_t entry, Tiling whole) {
  const AttentionStyle& style = attention_style(request.style);
  if (entry >= style.split_tile_n.size() || request.style.lowering->name != kPrefillLowering ||
      !chosen_keys(request.workload.tiling, kernel_parameters_of).empty() || !can_split(request)) {
    return whole;
  }
  const AttentionKeys& keys = attention_keys(request.workload);
  const Count tile_n = style.split_tile_n[entry];
  const Count steps = ceil_div(keys.seq_kv.front(), tile_n);
  const Count parts = parts_of_keys(
      keys.batch_size() * *keys.q_heads * ceil_div(keys.seq_q.front(), style.split_tile_m), steps,
      kBlocksCountedOn * pes_of(request.topology, request.workload).size());
  if (parts > 1) {
    whole.tile_m = style.split_tile_m;
    whole.tile_n = tile_n;
    whole.own<AttentionTiling>().partition = ceil_div(steps, parts) * tile_n;
  }
  return whole;
}

Count balanced_partition(const TilingRequest& request, const Tiling& tiling) {
  const AttentionKeys& keys = attention_keys(request.workload);
  const Count tile_n = *tiling.tile_n;
  const Count kv_heads = keys.kv_heads.value_or(*keys.q_heads);
  const Count pes = pes_of(request.topology, request.workload).size();
  double all_steps = 0;
  for (std::size_t index = 0; std::cmp_less(index, keys.batch_size()); ++index) {
    const Count rows = keys.seq_q[index % keys.seq_q.size()] * (*keys.q_heads / kv_heads);
    all_steps += real(kv_heads * ceil_div(rows, *tiling.tile_m)) *
                 real(ceil_div(keys.seq_kv[index % keys.seq_kv.size()], tile_n));
  }
  const Count longest = std::ranges::max(keys.seq_kv);
  const Count steps = ceil_div(longest, tile_n);
  // Partitions cut the whole sequence, of which a tile under a moving window sees only a part.
  if (steps <= kStepsLeftWhole ||
      (!keys.is_decoding() && keys.window.value_or(longest) < longest)) {
    return longest;
  }
  const auto share = static_cast<Count>(std::ceil(kShareMargin * all_steps / real(pes)));
  // The grid has room for as many parts as the longest sequence would get by itself.
  const Count tiles = kv_heads * ceil_div(keys.packed_rows(), *tiling.tile_m);
  const Count parts = std::min(ceil_div(steps, share), parts_of_keys(tiles, steps, pes));
  // The parts are counted as if there were no window, and then share what it shows.
  const Count hidden = std::max<Count>(longest - keys.window.value_or(longest), 0) / tile_n;
  return parts == 1 ? longest : tile_n * ceil_div(steps - hidden, parts);
}

void add_split_launches(const KernelRequest& request, const AttentionProblem& problem,
                        Program& program, const FlashGrid& whole) {
  check_partition(request);
  const Count partition = *attention_tiling(request.tiling).partition;
  const Count parts = ceil_div(problem.keys_of(0), partition);
  if (parts == 1) {
    FlashKernel::add_launch(request, problem, program, whole);
    return;
  }
  Count& rows = program.tensors[problem.o].granule.rows;
  rows = std::gcd(rows, static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(
                            std::max(kResultsOfMerge / problem.value_dim, kFewestRowsOfMerge)))));
  const auto add = [&, band = rows](const char* name, Count columns) {
    return program.tensors.add({name,
                                Dtype::F32,
                                problem.batch * problem.q_heads * parts,
                                {problem.queries_of(0), columns},
                                Contents::Undefined,
                                {band, columns}});
  };
  const PartialTensors partials{add("partials", problem.value_dim), add("weights", 1), true};

  // Query tiles are fastest, then parts, then heads.
  const Count tiles = ceil_div(problem.queries_of(0), *request.tiling.tile_m);
  const Count steps = partition / *request.tiling.tile_n;
  FlashGrid grid = whole;
  grid.tasks = GroupShares::even(1, whole.tasks.total() * parts);
  grid.has_empty_tasks = problem.causal;
  grid.task = [=, uncut = whole.task](RoleBuilder& role, const Index& index) {
    const Index part = role.let("part", index / tiles % parts);
    FlashTask task =
        uncut(role, role.let("whole", index / (tiles * parts) * tiles + index % tiles));
    task.first_key = role.let("first_of_part", part * partition);
    task.steps = role.let("steps_of_part", min(task.steps - part * steps, steps));
    task.first_partial = task.q_matrix * parts + part;
    return task;
  };
  FlashKernel::add_launch(request, problem, program, std::move(grid), partials);
  add_merge(request, problem, program, partials, parts);
}

}  // namespace tilesim
