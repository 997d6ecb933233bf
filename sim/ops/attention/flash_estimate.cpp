#include "sim/ops/attention/flash_estimate.hpp"

#include <algorithm>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/attention/flash_softmax.hpp"
#include "sim/program/mma_cost.hpp"

namespace tilesim {
namespace {

// What a band asks of each unit, and how long it takes when it has them to itself.
struct Demand {
  Cycles matrix{};
  Cycles vector{};
  Cycles special{};
  Cycles scratchpad{};
  Cycles alone{};

  Cycles busiest() const { return std::max({matrix, vector, special, scratchpad}); }
  friend Demand operator+(const Demand& a, const Demand& b) {
    return {a.matrix + b.matrix, a.vector + b.vector, a.special + b.special,
            a.scratchpad + b.scratchpad, a.alone + b.alone};
  }
};

Demand vector_demand(const PeSpec& pe, const VectorCost& cost, Count warps) {
  Demand demand{
      .vector = Cycles(cost.operations / pe.vector.rate.per_cycle(pe.clock)),
      .special = Cycles(cost.special_operations / pe.vector.special_rate.per_cycle(pe.clock)),
      .scratchpad = Cycles(cost.scratchpad.real() / pe.scratchpad.bandwidth.per_cycle(pe.clock))};
  demand.matrix =
      pe.matrix.shares_vector_slot ? std::max(demand.vector, demand.special) : Cycles(0);
  const Cycles issue =
      pe.vector.warp_interval.cycles(pe.clock) * (cost.operations / real(warps * pe.warp_size));
  demand.alone = std::max(demand.busiest(), issue) + cost.chain + cost.stall +
                 pe.vector.latency.cycles(pe.clock);
  return demand;
}

Demand matrix_demand(const Machine& machine, const MmaSpec& spec, FactorBits factors,
                     Accumulation from) {
  const PeSpec& pe = machine.pe;
  const MmaDemand mma = mma_demand(machine, spec, factors, from);
  Demand demand{.matrix = mma.matrix, .scratchpad = mma.scratchpad};
  if (spec.method == MmaMethod::Warp && !pe.matrix.dataflow) {
    // Warps issue each instruction and each load of fragments themselves.
    const double instructions = real(mma.m * mma.n * mma.k) * size_of(spec.dtype).real() /
                                (kMmaWarpRows * kMmaColumnUnit * kMmaDepthBytes);
    demand.vector =
        Cycles((instructions * real(pe.warp_size) + mma.scratchpad_bytes / kWidestAccess.real()) /
               pe.vector.rate.per_cycle(pe.clock));
  }
  demand.alone = std::max(mma.held(), demand.vector) + mma.tail;
  return demand;
}

}  // namespace

FlashEstimate::FlashEstimate(const KernelRequest& request)
    : layout_(request),
      tile_n_(*request.tiling.tile_n),
      has_producer_(request.style.loads.producer_warps > 0),
      is_latent_(attention_keys(request.workload).latent),
      q_bytes_(
          (size_of(request.workload.dtype) * *attention_keys(request.workload).head_dim).real()),
      o_bytes_((size_of(request.workload.dtype_of_output()) * layout_.value_dim).real()),
      key_bytes_(layout_.step_bytes.real() / real(tile_n_)) {
  const Machine& machine = request.machine();
  const PeSpec& pe = machine.pe;
  const Workload& workload = request.workload;
  const Count head_dim = *attention_keys(workload).head_dim;
  MmaSpec spec{.method = layout_.mmas,
               .dtype = common_dtype(workload.dtype, workload.dtype_of_b()),
               .m = layout_.rows,
               .n = tile_n_,
               .k = head_dim,
               .warp_grid = layout_.score_grid};
  const Bits keys = bits_of(workload.dtype_of_b());
  Demand scores;
  for (Count copy = 0; copy < layout_.score_copies; ++copy) {
    scores = scores + matrix_demand(machine, spec,
                                    {layout_.own_keys ? Bits(0) : bits_of(workload.dtype), keys},
                                    Accumulation::FromZero);
  }
  spec.n = layout_.value_dim;
  spec.k = tile_n_;
  spec.warp_grid = layout_.grid;
  const Demand values = matrix_demand(
      machine, spec, {layout_.passes_probabilities ? bits_of(Dtype::F16) : Bits(0), keys},
      Accumulation::FromTarget);

  const SoftmaxCosts costs(request, layout_, false);
  const auto on_vectors = [&](const VectorCost& cost) {
    return vector_demand(pe, cost, layout_.warps);
  };
  const bool overlaps = attention_style(request.style).ping_pong && has_producer_ &&
                        layout_.mmas == MmaMethod::Async && layout_.grid.columns == 1 &&
                        !is_latent_;
  const VectorCost first = layout_.shares_rows ? costs.maximum : costs.maximum + costs.exponentials;
  const VectorCost second =
      layout_.shares_rows ? costs.exponentials + costs.rescale : costs.rescale;
  const bool is_split = overlaps || layout_.shares_rows;
  const Demand start = on_vectors(is_split ? first : first + second);
  const Demand all = scores + start + values + (is_split ? on_vectors(second) : Demand{});
  const Cycles hidden = overlaps ? std::min(start.alone, values.alone) : Cycles(0);
  const double bands = real(layout_.bands);
  step_.busy = all.busiest() * bands;
  step_.alone = std::max(all.alone - hidden, step_.busy);
  scores_ = scores.alone;
  // The last band starts when the others have had their turns.
  first_step_ = all.alone + std::max(scores.busiest(), start.busiest()) * (bands - 1) - step_.alone;
  first_step_ = std::max(first_step_, Cycles(0));
  mask_ = on_vectors(costs.mask).alone;

  const double results = real(layout_.rows * layout_.value_dim);
  const StyleCosts& stated = request.style.costs;
  setup_ = request.cycles(stated.setup) + machine.launch.block_latency.cycles(pe.clock);
  epilogue_ = request.cycles(stated.epilogue) + on_vectors({.operations = results * bands}).alone +
              on_vectors({.operations = results * stated.convert,
                          .scratchpad = Bytes(layout_.rows * static_cast<Count>(o_bytes_))})
                  .alone;
  issuing_ = Cycles(has_producer_ ? 0 : 1 / pe.scratchpad.bandwidth.per_cycle(pe.clock));
}

Bytes FlashEstimate::scratchpad(Count stages) const {
  const double rows = real(tile_m());
  const double probabilities =
      layout_.passes_probabilities ? size_of(Dtype::F16).real() * real(tile_n_) : 0;
  // Threads that load with one stage put K and V in the same space.
  const double keys =
      layout_.step_bytes.real() * (has_producer_ || stages > 1 ? real(stages) : 0.5);
  // A producer has two barriers for each slot of K and of V.
  const Bytes barriers = kBarrierSize * (stages * (is_latent_ ? 1 : 2) * (has_producer_ ? 2 : 0));
  return barriers + Bytes(static_cast<Count>(
                        std::max(rows * ((layout_.own_keys ? 0 : q_bytes_) + probabilities) + keys,
                                 real(layout_.rows) * o_bytes_)));
}

FlashEstimate::Task FlashEstimate::task(const Supply& supply, const Feeds& feeds, Count stages,
                                        double rows, double keys, bool is_partial) const {
  const double bands = real(layout_.bands);
  const double operands = is_latent_ ? 1 : 2;
  const double copies = operands * real(tile_n_ / layout_.key_rows);
  const double bytes = keys * key_bytes_;
  const Cycles loading = supply.interval(feeds.kv, bytes / copies) * copies;
  const Cycles one_operand = std::max(feeds.kv.arrival(bytes / operands), loading * (1 / operands));
  Task task{.mask = mask_};
  task.step.busy = std::max(step_.busy, loading);
  if (has_producer_) {
    // A slot is refilled once every band has used it.
    const Cycles round = one_operand + (is_latent_ ? step_.alone : scores_ * bands);
    task.step.alone = std::max({step_.alone, loading, round * (1 / real(stages))});
  } else {
    // Threads are held up until their copies have left.
    task.step.alone = step_.alone + std::max(loading, issuing_ * bytes) +
                      (stages > 2 ? Cycles(0) : feeds.kv.latency);
  }
  // Whichever of loading and computing is the shorter is not hidden in the first step.
  const Cycles one_step = has_producer_ ? std::max(one_operand + step_.alone + first_step_,
                                                   loading + step_.alone - scores_ * bands)
                                        : task.step.alone;
  const Cycles queries = supply.interval(feeds.q, rows * q_bytes_ / bands) * bands;
  const Cycles storing =
      is_partial
          ? (supply.interval(feeds.o, (size_of(Dtype::F32) * layout_.value_dim).real()) +
             supply.interval(feeds.o, size_of(Dtype::F32).real())) *
                rows
          : std::max(supply.interval(feeds.o, rows * o_bytes_ / bands) * bands, feeds.o.latency);
  const Cycles filling = std::max(one_step - task.step.alone, Cycles(0));
  task.ends = {setup_ + queries + filling + epilogue_ + storing, std::max(epilogue_, queries)};
  task.overlapped = setup_ + std::min(queries + one_operand, epilogue_ + step_.alone - scores_);
  task.overlapped = std::min(task.overlapped, task.ends.alone - epilogue_);
  return task;
}

}  // namespace tilesim
