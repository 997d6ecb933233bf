#include "sim/ops/attention/flash_softmax.hpp"

#include <algorithm>
#include <cmath>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_style.hpp"

namespace tilesim {
namespace {

// Instructions of a thread, counted in the kernels' SASS.
// A column number, a compare and a select for each score that a mask may hide.
constexpr double kMaskOperations = 3;
// And a compare and a select for a window's other bound.
constexpr double kBoundOperations = 2;
// Of a score's instructions, one finds the maximum and half a one packs the probability.
constexpr double kMaximumOperations = 1;
constexpr double kPackOperations = 0.5;
// A row's new maximum, shrink factor and sum.
constexpr double kRowOperations = 4;
// The loop's counters, descriptors and branch.
constexpr double kLoopOperations = 16;
// Where the warps load for themselves: each WGMMA with its descriptors, and the slots of a ring.
constexpr double kMmaOperations = 2;
constexpr double kRingOperations = 20;
// The four lanes of a row agree in two rounds, each a shuffle and an operation.
constexpr double kLaneRounds = 2;
// The addresses, and the load and store, of the warp that folds a row's parts.
constexpr double kFoldOperations = 6;

// Integer instructions, comparisons and selects have half as many lanes as sums do.
constexpr Cycles kCompareIssue{2};
// A shuffle passes through the scratchpad's port and back.
constexpr Bytes kShuffleBytes{8};
// What a warp's load of fragments brings, in elements.
constexpr Count kFragmentElements = 256;

Bytes bytes_of(double amount) {
  return Bytes(std::llround(amount));
}

// The maximum or the sum of each row, across its lanes and then across the warps that share it.
VectorCost row_reduction(const KernelRequest& request, const FlashLayout& layout) {
  const PeSpec& pe = request.machine().pe;
  const double threads = real(layout.warps * pe.warp_size);
  const double rows = real(layout.thread_rows);
  const double warp_rounds = layout.shares_rows ? std::log2(real(layout.score_columns)) : 0;
  const double shuffles = threads * (kLaneRounds * rows + warp_rounds);
  VectorCost cost{.operations = 2 * shuffles,
                  .scratchpad = bytes_of(shuffles * kShuffleBytes.real()),
                  .stall = request.cycles(pe.vector.latency) * warp_rounds};
  if (layout.shares_rows) {
    // The style's time is for a step, which has two reductions.
    const Cycles port = request.cycles(attention_style(request.style).exchange) *
                        (real(layout.rows * layout.grid.columns) / 2);
    cost.operations += threads * (2 * rows + kFoldOperations);
    // The parts are read after one barrier, and the result after another.
    cost.stall += request.cycles(pe.barrier_latency) * 2 + request.cycles(pe.vector.latency);
    cost.scratchpad += bytes_of(port.real() * pe.scratchpad.bandwidth.per_cycle(pe.clock));
  }
  return cost;
}

// With no registers to load fragments ahead, a warp waits for each pair: one of each operand.
Cycles fragment_waits(const KernelRequest& request, const FlashLayout& layout) {
  const Count head_dim = *attention_keys(request.workload).head_dim;
  const Count tile_n = *request.tiling.tile_n;
  const Count elements = ceil_div(layout.rows, layout.grid.rows) * (head_dim + tile_n) +
                         (head_dim + layout.value_dim) * tile_n / layout.grid.columns;
  return request.cycles(attention_style(request.style).fragment_wait) *
         (real(elements) / real(2 * kFragmentElements));
}

// What a warp with a pipeline of its own spends on issuing a step's loads.
Cycles own_loads(const KernelRequest& request, const FlashLayout& layout) {
  // With one stage, the wait for the data covers their issue.
  const Cycles issue = *request.tiling.stages > 1
                           ? request.cycles(request.machine().pe.dma.thread_issue)
                           : Cycles(0);
  return (issue + request.cycles(request.style.costs.address)) * real(layout.thread_copies);
}

// Such warps drift apart, so one's waits pass while the others have the scratchpad.
Cycles others_turns(const KernelRequest& request, const FlashLayout& layout) {
  const PeSpec& pe = request.machine().pe;
  return Cycles(layout.step_bytes.real() / pe.scratchpad.bandwidth.per_cycle(pe.clock) *
                (1 - 1 / real(layout.warps)));
}

// K and V of a narrower type than Q are widened, an operation an element. A warp widens the
// fragments that it multiplies; for asynchronous MMAs the bands share the tiles, and write them
// back.
VectorCost widening(const KernelRequest& request, const FlashLayout& layout) {
  const Workload& workload = request.workload;
  const Dtype narrow = workload.dtype_of_b();
  if (bits_of(narrow) >= bits_of(workload.dtype)) {
    return {};
  }
  const AttentionKeys& keys = attention_keys(workload);
  if (layout.mmas == MmaMethod::Warp) {
    return {.operations = real(*request.tiling.tile_n * (*keys.head_dim + layout.value_dim) *
                               layout.grid.rows)};
  }
  const Count elements = *request.tiling.tile_n *
                         (*keys.head_dim + (keys.latent ? 0 : layout.value_dim)) / layout.bands;
  return {.operations = real(elements),
          .scratchpad = size_of(narrow, elements) + size_of(workload.dtype, elements)};
}

}  // namespace

SoftmaxCosts::SoftmaxCosts(const KernelRequest& request, const FlashLayout& layout,
                           bool short_of_registers) {
  const PeSpec& pe = request.machine().pe;
  const AttentionStyle& style = attention_style(request.style);
  const double threads = real(layout.warps * pe.warp_size);
  const double scores = real(layout.thread_scores);
  const double rows = real(layout.thread_rows);
  const VectorCost reduction = row_reduction(request, layout);

  // No exponential can start until the rows are masked and have their maxima.
  const double masking =
      scores * (kMaskOperations + (attention_keys(request.workload).window ? kBoundOperations : 0));
  mask = {.operations = threads * masking, .chain = kCompareIssue * masking};
  maximum = reduction +
            VectorCost{.operations = threads * (scores * kMaximumOperations + kLoopOperations),
                       .stall = request.cycles(pe.vector.latency) * kLaneRounds +
                                request.cycles(request.style.costs.step),
                       .chain = kCompareIssue * scores};
  if (layout.thread_mmas > 0 && request.style.loads.producer_warps == 0) {
    maximum.operations += threads * (kMmaOperations * real(layout.thread_mmas) +
                                     (*request.tiling.stages > 1 ? kRingOperations : 0));
  }
  maximum = maximum + widening(request, layout);
  if (attention_keys(request.workload).soft_cap) {
    // A multiply and a tanh. The cap itself joins the scale of the exponential.
    maximum = maximum + VectorCost{.operations = 2 * threads * scores,
                                   .special_operations = threads * scores};
  }
  if (short_of_registers && layout.mmas == MmaMethod::Warp) {
    maximum.stall += fragment_waits(request, layout);
  }

  if (layout.own_keys) {
    // A lone warp issues these, and widens its keys, within the time of its step.
    const double within = style.step_instructions + widening(request, layout).operations / threads;
    maximum.operations += threads * style.step_instructions;
    maximum.stall =
        std::max(maximum.stall + own_loads(request, layout) - others_turns(request, layout) -
                     request.cycles(pe.vector.warp_interval) * within,
                 Cycles(0));
  }

  // The exponential takes an issue slot too.
  const double each = std::max(style.softmax - kMaximumOperations - kPackOperations, 0.0) + 1;
  exponentials = {.operations = threads * (scores * each + rows * kRowOperations),
                  .special_operations = threads * (scores + rows),
                  .chain = request.cycles(style.score_wait) * scores};
  if (style.sums_each_step || layout.shares_rows) {
    exponentials = exponentials + reduction;
  }

  rescale = {.operations =
                 threads * (scores * kPackOperations +
                            real(layout.thread_accumulators + 2 * layout.thread_step_sums))};
  if (layout.passes_probabilities) {
    rescale.scratchpad = bytes_of(threads * scores * size_of(Dtype::F16).real());
  }
}

VectorCost operator+(const VectorCost& a, const VectorCost& b) {
  return {a.operations + b.operations, a.special_operations + b.special_operations,
          a.scratchpad + b.scratchpad, a.stall + b.stall, a.chain + b.chain};
}

}  // namespace tilesim
