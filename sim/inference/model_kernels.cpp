#include "sim/inference/model_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "sim/model/pass.hpp"
#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/block/block_mapping.hpp"
#include "sim/ops/collective/collective_keys.hpp"
#include "sim/ops/default_styles.hpp"
#include "sim/ops/experts/experts_keys.hpp"
#include "sim/ops/gemm/composite/work_split.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"
#include "sim/ops/reshard/reshard_keys.hpp"
#include "sim/ops/rowwise/rowwise_keys.hpp"
#include "sim/ops/sparse/sparse_keys.hpp"

namespace tilesim {
namespace {

constexpr Count kShortestExpertTile = 16;
constexpr Count kTallestExpertTile = 128;

// A sample is at least this large, which takes about a millisecond on a GPU.
constexpr double kSampleFlops = 0x1p40;
constexpr double kSampleBytes = 0x1p31;
constexpr double kRowwiseSampleBytes = 0x1p27;
// What the cache holds must remain a small part of a sample.
constexpr double kSampleCaches = 4;
// Enough for many waves of any tile, and for a weight to be read far less often than it is used.
constexpr Count kFewestRows = 4096;
constexpr Count kFewestGroups = 16;
constexpr Count kRowUnit = 1024;
// Of a placed operation, each part of a cut keeps this many rows or groups.
constexpr Count kFewestRowsEach = 256;
constexpr Count kFewestGroupsEach = 2;
// Each key that a query gathers is a copy to simulate, and a sample has about this many.
constexpr double kSampleGathers = 0x1p20;
constexpr Count kFewestQueries = 1024;
// A scan goes through its tokens in turn, so only its heads keep the PEs busy.
constexpr Count kFewestHeadsEach = 8;
// A placed GEMM has no waves to average over, so its sample is this many times smaller.
constexpr double kPlacedSampleRatio = 4;
// A sample multiplies for about this many times as long as it takes to load A.
constexpr double kWorkPerLoad = 32;

Count rows_of(const GemmKeys& gemm) {
  return gemm.groups.empty() ? *gemm.m : std::reduce(gemm.groups.begin(), gemm.groups.end());
}

// Grouped kernels take the height of their tile from an expert's mean load.
Count expert_tile(const GemmKeys& gemm) {
  const auto mean = static_cast<std::uint64_t>(ceil_div(rows_of(gemm), gemm.batch_size()));
  return std::clamp(static_cast<Count>(std::bit_ceil(mean)), kShortestExpertTile,
                    kTallestExpertTile);
}

bool can_run(const Topology& topology, const Settings& keys, StyleLibrary& styles) {
  try {
    legal_kernels(topology, make_workload(keys), styles);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// A gather reads only the rows that it takes.
double bytes_of_rows(const Workload& rows) {
  const RowwiseKeys& keys = rowwise_keys(rows);
  return keys.function == RowFunction::Gather
             ? 2 * real(*keys.m) * size_of(rows.dtype, *keys.n).real()
             : work_of(rows).tensors.real();
}

Count shrunk(Count size, double excess, Count fewest, Count unit = 1) {
  const Count kept = std::max(round_up(static_cast<Count>(real(size) / excess) + 1, unit), fewest);
  return 2 * kept <= size ? kept : size;
}

// Of a SIP's cubes and PEs, how many a placement treats so.
Count parts_of(const Machine& machine, const std::optional<Placement>& placement,
               Sharding sharding) {
  const Count cubes = machine.cube.count;
  const Count pes =
      ceil_div(machine.pe.count, machine.pe.count_per == CountScope::Cube ? 1 : cubes);
  return placement
             ? ((*placement)[1] == sharding ? cubes : 1) * ((*placement)[2] == sharding ? pes : 1)
             : 1;
}

SampleCase fewer(const Workload& whole, const char* key, Count size, Count kept) {
  SampleCase sample{whole.settings, real(kept) / real(size)};
  set_key(sample.keys, key, print(kept));
  return sample;
}

// Each replica of the weights has rows of its own. Many replicas are long to simulate, so fewer
// columns stand for all, as long as loading A stays a small part of a PE's time.
SampleCase fewer_rows(const Machine& machine, const Workload& whole, double excess) {
  const GemmKeys& gemm = gemm_keys(whole);
  const auto& placed = whole.tiling.own<GemmPlacement>();
  const Count replicas = parts_of(machine, placed.b, Sharding::Replicate);
  const Count fewest = std::max(kFewestRows, kFewestRowsEach * replicas);
  SampleCase sample = fewer(whole, "m", *gemm.m, shrunk(*gemm.m, excess, fewest, kRowUnit));
  const std::optional<Splits>& split = whole.tiling.own<CompositeMapping>().split;
  if (replicas == 1 || !split || placed.a != placement_beside(*split, false).a ||
      *gemm.m < kFewestRowsEach * replicas) {
    return sample;
  }
  const double flops_a_byte =
      machine.matrix_rate(whole.dtype) / machine.pe.dma.bandwidth.per_cycle(machine.pe.clock);
  const Count parts = parts_of(machine, placed.b, Sharding::ColumnWise);
  const Count unit = parts * round_up(std::max<Count>(std::llround(kWorkPerLoad * flops_a_byte), 1),
                                      kFewestRowsEach);
  const double weights = size_of(whole.dtype_of_b()).real() * real(*gemm.n) * real(*gemm.k);
  const Count columns = shrunk(*gemm.n, weights * real(replicas) / kSampleBytes, 1, unit);
  set_key(sample.keys, "n", print(columns));
  sample.part *= real(columns) / real(*gemm.n);
  return sample;
}

struct SomeGroups {
  std::vector<Count> loads;
  double part = 1;
};

// The loads are sorted or shuffled, so groups at even distances have the same spread. Long ones are
// cut too.
SomeGroups some_groups(const std::vector<Count>& loads, double excess, Count parts) {
  const Count all = std::ssize(loads);
  const Count kept = shrunk(all, excess, std::max(kFewestGroups, kFewestGroupsEach * parts), parts);
  const Count mean = ceil_div(std::reduce(loads.begin(), loads.end()), all);
  const double cut = real(shrunk(mean, excess * real(kept) / real(all), kRowUnit)) / real(mean);
  SomeGroups some{{}, real(kept) / real(all) * cut};
  for (Count index = 0; index < kept; ++index) {
    const Count load = loads[static_cast<std::size_t>((2 * index + 1) * all / (2 * kept))];
    some.loads.push_back(std::max<Count>(std::llround(real(load) * cut), std::min<Count>(load, 1)));
  }
  return some;
}

SampleCase fewer_groups(const Workload& whole, double excess, Count parts) {
  const SomeGroups some = some_groups(gemm_keys(whole).groups, excess, parts);
  SampleCase sample{whole.settings, some.part};
  set_key(sample.keys, "groups", print_value(some.loads));
  return sample;
}

// Slots shrink with the experts' rows, as far as an expert's tokens allow.
SampleCase fewer_experts(const Workload& whole, double excess) {
  const ExpertsKeys& keys = experts_keys(whole);
  std::vector<Count> sorted = keys.gemm.groups;
  std::ranges::sort(sorted);
  auto [loads, part] = some_groups(sorted, excess, 1);
  SampleCase sample{whole.settings, part};
  if (part == 1) {
    return sample;
  }
  // Under a skew, the few busiest experts have more than any of a sample.
  const double scale = real(std::reduce(sorted.begin(), sorted.end())) * part /
                       real(std::reduce(loads.begin(), loads.end()));
  for (Count& load : loads) {
    load = std::llround(real(load) * scale);
  }
  const double slots = real(*keys.gemm.m * keys.top_k) * sample.part;
  const Count tokens =
      std::max<Count>(std::llround(real(*keys.gemm.m) * sample.part), loads.back());
  const Count top_k = std::max<Count>(std::llround(slots / real(tokens)),
                                      ceil_div(std::reduce(loads.begin(), loads.end()), tokens));
  set_key(sample.keys, "groups", print_value(loads_as_dealt({std::ssize(loads), loads})));
  set_key(sample.keys, "m", print(tokens));
  set_key(sample.keys, "top_k", print(top_k));
  return sample;
}

// Heads that are cut into `parts` stay a multiple of that.
SampleCase fewer_sequences(const Workload& whole, double excess, Count parts) {
  const AttentionKeys& keys = attention_keys(whole);
  const Count batch = shrunk(*keys.batch, excess, 1, parts / std::gcd(parts, *keys.kv_heads));
  SampleCase sample = fewer(whole, "batch", *keys.batch, batch);
  const Count kv_heads =
      shrunk(*keys.kv_heads, excess * sample.part, 1, parts / std::gcd(parts, batch));
  set_key(sample.keys, "kv_heads", print(kv_heads));
  set_key(sample.keys, "q_heads", print(*keys.q_heads / *keys.kv_heads * kv_heads));
  sample.part *= real(kv_heads) / real(*keys.kv_heads);
  return sample;
}

// The time of a recurrence or a convolution follows its tokens, so those go first.
SampleCase shorter_sequences(const Machine& machine, const Workload& whole, double excess) {
  const auto& keys = whole.own<SequenceKeys>();
  const Count heads =
      whole.parts.find<Conv1dKeys>() != nullptr ? 1 : Recurrence(whole).heads / keys.batch;
  const Count pes = parts_of(machine, at_every_level(Sharding::BatchWise), Sharding::BatchWise);
  const Count parts =
      parts_of(machine, whole.tiling.own<SequencePlacement>().o, Sharding::BatchWise);
  SampleCase sample =
      fewer(whole, "seq_q", *keys.seq_q, shrunk(*keys.seq_q, excess, kFewestRows, kRowUnit));
  const Count unit = parts / std::gcd(parts, heads);
  const Count batch =
      shrunk(keys.batch, excess * sample.part,
             round_up(heads > 1 ? ceil_div(kFewestHeadsEach * pes, heads) : 1, unit), unit);
  set_key(sample.keys, "batch", print(batch));
  sample.part *= real(batch) / real(keys.batch);
  return sample;
}

// A query's work grows with its position, so those in the middle stand for all.
SampleCase fewer_queries(const Machine& machine, const Workload& whole, double excess) {
  const SparseKeys& keys = sparse_keys(whole);
  const bool attends = whole.parts.find<SparseAttentionKeys>() != nullptr;
  const std::optional<Placement>& cache = attends ? whole.tiling.own<AttentionPlacement>().kv
                                                  : whole.tiling.own<SequencePlacement>().kv;
  if (attends && keys.top_k) {
    const Count gathers = keys.pairs(keys.compression * keys.block_size, *keys.top_k);
    excess = std::max(excess, real(keys.batch) * real(gathers) / kSampleGathers);
  }
  const Count batch = shrunk(keys.batch, excess, 1, parts_of(machine, cache, Sharding::BatchWise));
  SampleCase sample = fewer(whole, "batch", keys.batch, batch);
  const Count fewest = ceil_div(kFewestQueries, batch);
  const Count queries =
      shrunk(*keys.seq_q, excess * sample.part, std::max<Count>(fewest, 2), fewest);
  set_key(sample.keys, "seq_q", print(queries));
  set_key(sample.keys, "seq_kv", print(*keys.seq_kv - (*keys.seq_q - queries) / 2));
  sample.part = real(work_of(make_workload(sample.keys)).flops) / real(work_of(whole).flops);
  return sample;
}

}  // namespace

Settings with_kernel(const Topology& topology, const Inference& inference, Settings keys,
                     StyleLibrary& styles) {
  const Workload workload = make_workload(keys);
  const bool is_gemm = workload.parts.find<GemmKeys>() != nullptr;
  const auto* attention = workload.parts.find<AttentionKeys>();
  const std::string kind = attention == nullptr       ? workload.op->lowerings.front().name
                           : attention->is_decoding() ? "decode"
                                                      : "attention";
  const auto chosen = inference.settings.values.find(kind + "_kernel");
  if (chosen != inference.settings.values.end()) {
    keys.values["kernel"] = chosen->second;
  } else if (workload.op_name() == name_of(CollectiveOp::AllReduce) &&
             default_style(topology.machine, kind).text == "nccl") {
    // Engines that call NCCL have a kernel of their own for small sums.
    set_key(keys, "kernel", "serving_all_reduce");
  }
  if (!is_gemm || gemm_keys(workload).groups.empty() ||
      runs_composite_gemms(topology, inference, styles)) {
    return keys;
  }
  Settings tiled = keys;
  set_key(tiled, "tile_m", print(expert_tile(gemm_keys(workload))));
  return can_run(topology, tiled, styles) ? tiled : keys;
}

bool runs_composite_gemms(const Topology& topology, const Inference& inference,
                          StyleLibrary& styles) {
  Settings keys{.values = {}, .origin = inference.settings.origin};
  for (const char* side : {"m", "n", "k"}) {
    set_key(keys, side, print(kRowUnit));
  }
  if (const auto chosen = inference.settings.values.find("gemm_kernel");
      chosen != inference.settings.values.end()) {
    keys.values["kernel"] = chosen->second;
  }
  try {
    return usable_styles(topology, make_workload(keys), styles).front()->lowering->name ==
           kCompositeLowering;
  } catch (const Refusal&) {
    // The first GEMM that runs says why.
    return false;
  }
}

bool plans_chain(const Topology& topology, const Inference& inference, StyleLibrary& styles) {
  const Machine& machine = topology.machine;
  return machine.network.sliced() ||
         (!machine.has_cache() && runs_composite_gemms(topology, inference, styles));
}

SampleCase sample_of(const Machine& machine, const Workload& whole) {
  const double caches = kSampleCaches * machine.cache.capacity.real();
  if (const auto* rows = whole.parts.find<RowwiseKeys>()) {
    const double excess = bytes_of_rows(whole) / std::max(kRowwiseSampleBytes, caches);
    const Count parts =
        parts_of(machine, whole.tiling.own<RowwisePlacement>().c, Sharding::RowWise);
    return fewer(whole, "m", *rows->m, shrunk(*rows->m, excess, 1, parts));
  }
  const Work work = work_of(whole);
  if (const auto* moved = whole.parts.find<ReshardKeys>()) {
    const double bytes = work.tensors.real();
    const double replicas = real(parts_of(machine, moved->to, Sharding::Replicate));
    const double excess = std::max(bytes / kRowwiseSampleBytes, bytes * replicas / kSampleBytes);
    const Count parts = parts_of(machine, at_every_level(Sharding::RowWise), Sharding::RowWise);
    return fewer(whole, "m", *moved->m, shrunk(*moved->m, excess, 1, parts));
  }
  const auto excess_of = [&](double used) {
    return std::max(real(work.flops) / kSampleFlops,
                    work.tensors.real() * used / std::max(kSampleBytes, caches));
  };
  if (whole.parts.find<AttentionKeys>() != nullptr) {
    const std::optional<Placement>& cut = whole.tiling.own<AttentionPlacement>().o;
    return fewer_sequences(whole, excess_of(1), parts_of(machine, cut, Sharding::BatchWise));
  }
  if (whole.parts.find<ExpertsKeys>() != nullptr) {
    return fewer_experts(whole, excess_of(1));
  }
  if (whole.parts.find<SequenceKeys>() != nullptr) {
    return shorter_sequences(machine, whole,
                             work.tensors.real() / std::max(kRowwiseSampleBytes, caches));
  }
  if (whole.parts.find<SparseKeys>() != nullptr) {
    // Attention reads only some of its cache.
    return fewer_queries(machine, whole,
                         excess_of(whole.parts.find<IndexerKeys>() != nullptr ? 1 : 0));
  }
  const auto* gemm = whole.parts.find<GemmKeys>();
  if (gemm == nullptr) {
    return {whole.settings};
  }
  const std::optional<Placement>& weights = whole.tiling.own<GemmPlacement>().b;
  if (!gemm->groups.empty()) {
    const double idle = real(std::ranges::count(gemm->groups, 0)) / real(gemm->batch_size());
    return fewer_groups(whole, excess_of(1 - idle),
                        parts_of(machine, weights, Sharding::BatchWise));
  }
  return fewer_rows(machine, whole, excess_of(1) * (weights ? kPlacedSampleRatio : 1));
}

}  // namespace tilesim
