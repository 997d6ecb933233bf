#include "sim/inference/chain/step_estimates.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/collective/collective_keys.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"
#include "sim/program/mma_cost.hpp"

namespace tilesim {
namespace {

// A pipeline fills and drains for about one of this many steps.
constexpr double kPipelineSteps = 8;
// A GEMM that keeps neither factor holds about this many square tiles.
constexpr double kTilesHeld = 6;
// For each score of attention, besides its exponential.
constexpr double kSoftmaxOperations = 6;

double in_seconds(const Device& device, Cycles cycles) {
  return cycles.real() / device.machine().pe.clock.real();
}

double multiplying(const Device& device, const Workload& workload, Count m, Count n, Count k) {
  const Machine& machine = device.machine();
  const MmaMethod method = machine.pe.matrix.async ? MmaMethod::Async : MmaMethod::Warp;
  const Dtype dtype = common_dtype(workload.dtype, workload.dtype_of_b());
  return in_seconds(device, mma_cycles(machine, dtype, method, m, n, k));
}

double vector_work(const Device& device, double operations, double special = 0) {
  const PeSpec& pe = device.machine().pe;
  return in_seconds(device, Cycles(operations / pe.vector.rate.per_cycle(pe.clock) +
                                   special / pe.vector.special_rate.per_cycle(pe.clock)));
}

double copying(const Device& device, const Tensor& tensor, const Placement& users) {
  const ExchangeModel::Estimate estimate = device.exchange().access(tensor, users);
  return estimate.streaming + estimate.round_trip;
}

double copying(const Device& device, const Tensor& tensor) {
  return copying(device, tensor, *tensor.placement);
}

double overlapped(double one, double other) {
  return std::max(one, other) + std::min(one, other) / kPipelineSteps;
}

// Level by level from the PEs up, each in a launch of its own.
double adding_partial_sums(const Device& device, const SplitWork& work, Tensor sums,
                           const Placement& result) {
  double time = 0;
  Count parts = work.parts(GemmAxis::Depth);
  const Count matrices = sums.batch;
  for (std::size_t level = result.size(); level-- > 0;) {
    if (!work.splits_by(level, Split::Depth)) {
      continue;
    }
    sums.batch = matrices * parts;
    parts /= device.members(level);
    Placement adders = *sums.placement;
    adders[level] =
        sums.extent.rows > sums.extent.columns ? Sharding::RowWise : Sharding::ColumnWise;
    adders = parts == 1 ? result : adders;
    const Shard shard = device.pes().shard_of(0, sums.extent, adders, sums.batch);
    const ExchangeModel::Estimate reading = device.exchange().access(sums, adders);
    const double waits = real(device.members(level)) /
                         real(device.machine().pe.dma.transfers.value_or(device.members(level)));
    time += device.exchange().launch() +
            overlapped(reading.streaming + reading.round_trip * std::max(waits, 1.0),
                       vector_work(device, real(shard.elements())));
    sums.placement = adders;
  }
  return time;
}

}  // namespace

void estimate_gemm(const Device& device, const Workload& workload, const Splits& splits,
                   const Placement& result, StepMapping& mapping) {
  const GemmKeys& gemm = gemm_keys(workload);
  const SplitWork work(device.pes(), splits);
  const Count columns = work.longest(GemmAxis::Columns, *gemm.n);
  const Count depth = work.longest(GemmAxis::Depth, *gemm.k);
  const std::vector<Count> loads = gemm.groups.empty()
                                       ? std::vector(static_cast<std::size_t>(gemm.batch_size()),
                                                     work.longest(GemmAxis::Rows, *gemm.m))
                                       : gemm.groups;
  std::map<Count, double> times{{0, 0}};
  double computing = 0;
  Count most_matrices = 0;
  for (int member = 0; member < device.pes().size(); ++member) {
    const Span<Count> own = work.part_of(member, GemmAxis::Matrices, std::ssize(loads));
    const auto begin = loads.begin() + own.begin;
    double time = 0;
    for (const Count load : std::span(begin, begin + own.size())) {
      time += times.contains(load)
                  ? times[load]
                  : times[load] = multiplying(device, workload, load, columns, depth);
    }
    computing = std::max(computing, time);
    most_matrices = std::max(most_matrices, own.size() - std::count(begin, begin + own.size(), 0));
  }
  // Traffic is that of a GEMM in which every PE has as many matrices as the busiest.
  const Count busy = std::ssize(loads) - std::ranges::count(loads, 0);
  const Count batch =
      device.machine().network.sliced() ? most_matrices * work.parts(GemmAxis::Matrices) : busy;
  const Count rows = ceil_div(std::reduce(loads.begin(), loads.end()), busy);
  const Count m = gemm.groups.empty() ? *gemm.m : rows;

  // If neither factor fits, each is read once for each tile along the other.
  const double room =
      device.machine().pe.scratchpad.capacity.real() / size_of(workload.dtype).real();
  const bool keeps_one = 2 * real(std::min(rows, columns) * depth) <= room;
  const auto passes = [&](Count length) {
    return keeps_one ? 1 : std::ceil(real(length) / std::sqrt(room / kTilesHeld));
  };
  const GemmPlacement beside = placement_beside(splits, false);
  const bool has_sums = work.parts(GemmAxis::Depth) > 1;
  Tensor written = tensor_at({m, *gemm.n}, workload.dtype_of_output(), {*beside.c}, batch);
  if (has_sums) {
    written.dtype = Dtype::F32;
    for (std::size_t level = 0; level < splits.size(); ++level) {
      (*written.placement)[level] =
          splits[level] == Split::Depth ? Sharding::BatchWise : (*beside.c)[level];
    }
  }
  double besides = device.exchange().launch();
  if (has_sums) {
    besides += adding_partial_sums(device, work, written, result);
    written.batch *= work.parts(GemmAxis::Depth);
  }
  const double weights =
      copying(device, tensor_at({*gemm.k, *gemm.n}, workload.dtype_of_b(), {*beside.b}, batch)) *
      passes(rows);
  const double activations =
      copying(device, tensor_at({m, *gemm.k}, workload.dtype, {*beside.a}, batch)) *
          passes(columns) +
      copying(device, written);
  mapping.least = besides + overlapped(computing, weights);
  mapping.usual = besides + overlapped(computing, weights + activations);
}

void estimate_rowwise(const Device& device, const Workload& workload, const Placement& work,
                      bool looks_up, StepMapping& mapping) {
  const RowwiseKeys& keys = rowwise_keys(workload);
  const RowSteps steps = steps_of(*keys.function);
  const Tensor tensor = tensor_at({*keys.m, *keys.n}, workload.dtype, {work});
  const double part =
      real(device.pes().shard_of(0, tensor.extent, work).elements()) / real(tensor.extent.area());
  const double terms = real(terms_of(keys));
  const double results = keys.function == RowFunction::Mix ? terms : 1;
  const double tensors = terms + results + (steps.adds_b || steps.multiplies_by_b ? 1 : 0) +
                         (steps.adds_b && steps.norm ? 1 : 0);
  // Values are also converted as they come and as they go.
  mapping.least =
      device.exchange().launch() +
      vector_work(device, part * real(work_of(workload).flops + 2 * tensor.extent.area()));
  mapping.usual = mapping.least + tensors * copying(device, tensor);
  if (looks_up) {
    const Layout anywhere{at_every_level(Sharding::Interleaved)};
    const double fetching =
        copying(device, tensor_at(tensor.extent, workload.dtype, anywhere), work);
    mapping.least += fetching;
    mapping.usual += fetching;
  }
}

void estimate_attention(const Device& device, const Workload& workload, const AttentionCuts& cuts,
                        StepMapping& mapping) {
  const AttentionKeys& keys = attention_keys(workload);
  const bool decodes = keys.is_decoding();
  const Count group = *keys.q_heads / *keys.kv_heads;
  const Count kv_matrices = *keys.batch * *keys.kv_heads;
  const Count width = *keys.head_dim + keys.value_dim();
  const Count context = std::min(keys.seq_kv.front(), keys.window.value_or(kNoLimit));
  const Tensor q = tensor_at({decodes ? group : keys.seq_q.front(), *keys.head_dim}, workload.dtype,
                             {cuts.q}, decodes ? kv_matrices : kv_matrices * group);
  const Tensor kv = tensor_at({context, keys.latent ? *keys.head_dim : width},
                              workload.dtype_of_b(), {cuts.kv}, kv_matrices);
  const Tensor& cut = decodes ? kv : q;
  const Shard shard = device.pes().shard_of(0, cut.extent, cuts.work, cut.batch);
  const Count queries = decodes ? group : shard.rows.size();
  // Under a causal mask only the last rows see every key.
  const Count seen = decodes ? shard.rows.size() : std::max<Count>(context - queries / 2, 1);
  const double scores = real(round_up(queries, device.machine().pe.matrix.rows) * seen);
  const double computing =
      real(shard.matrices.size()) * (multiplying(device, workload, queries, seen, width) +
                                     vector_work(device, kSoftmaxOperations * scores, scores));
  // A PE reads only the keys of its own heads, though it may have a replica of all.
  Tensor read = kv;
  read.batch = std::min(
      kv.batch, shard.matrices.size() * kv.batch /
                    device.pes().shard_of(0, kv.extent, cuts.kv_read, kv.batch).matrices.size());
  const double part = cuts.kv == cuts.kv_read ? real(read.batch) / real(kv.batch) : 1;
  const double loading = copying(device, kv, cuts.kv_read) * part;
  double besides = device.exchange().launch();
  if (const Count parts = ceil_div(context, shard.rows.size()); decodes && parts > 1) {
    // The partial results are merged in a second launch.
    const Tensor partials =
        tensor_at({group * parts, keys.value_dim()}, Dtype::F32, {cuts.work}, kv_matrices);
    besides +=
        device.exchange().launch() +
        copying(device, partials, replaced(cuts.work, Sharding::RowWise, Sharding::ColumnWise));
  }
  const double asking = copying(
      device, q, decodes ? replaced(cuts.work, Sharding::RowWise, Sharding::Replicate) : cuts.work);
  mapping.least =
      besides + overlapped(computing, mapping.cache || cuts.kv != cuts.kv_read ? loading : 0);
  mapping.usual = besides + overlapped(computing, loading) + 2 * asking;
}

void estimate_share(const Device& device, const Workload& workload, const Placement& work,
                    Extent extent, Count matrices, StepMapping& mapping) {
  const Machine& machine = device.machine();
  const Work all = work_of(workload);
  const double part = real(device.pes().shard_of(0, extent, work, matrices).elements()) /
                      (real(extent.area()) * real(matrices));
  const double computing =
      in_seconds(device, Cycles(part * real(all.flops) / machine.matrix_rate(workload.dtype)));
  const double loading = in_seconds(
      device,
      Cycles(part * all.tensors.real() / machine.pe.dma.bandwidth.per_cycle(machine.pe.clock)));
  mapping.least = mapping.usual = device.exchange().launch() + computing + loading;
}

void estimate_collective(const Device& device, const Workload& workload, StepMapping& mapping) {
  const Machine& machine = device.machine();
  mapping.least = mapping.usual =
      device.exchange().launch() + real(*collective_keys(workload).bytes) /
                                       machine.sip.link_bandwidth.per_second(machine.pe.clock);
}

}  // namespace tilesim
