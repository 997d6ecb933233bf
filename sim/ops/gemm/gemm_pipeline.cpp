#include "sim/ops/gemm/gemm_pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_loads.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/gemm/mma_layout.hpp"
#include "sim/program/mma_cost.hpp"
#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

constexpr Count kLargestCluster = 32;
// All but the rounding of measured rates.
constexpr double kBusy = 0.99;

// Each block of a cluster fetches an equal band of a shared tile's rows, for all of them.
Extent slice_of(Extent tile, Count sharers, std::string_view key) {
  if (tile.rows % sharers != 0) {
    throw Refusal(key, fmt::format("{} is {}, which must divide the {} rows of the tile it shares.",
                                   key, sharers, tile.rows));
  }
  return {tile.rows / sharers, tile.columns};
}

void check_cluster(const KernelRequest& request, CopyMethod method, Count size) {
  if (size > 1 && method != CopyMethod::Tma) {
    throw Refusal("cluster_m",
                  fmt::format("clusters multicast by TMA, and {} does not load by TMA. "
                              "Set cluster_m and cluster_n to 1.",
                              request.style.name));
  }
  const Count most = std::min(request.machine().cube.cluster_blocks, kLargestCluster);
  if (size > most) {
    throw Refusal(
        "cluster_m",
        fmt::format("a cluster has {} blocks; {} allows {}. Lower cluster_m or cluster_n.", size,
                    request.machine().name, most));
  }
}

CopyMethod operand_method(const KernelRequest& request, const Tensor& a, const Tensor& b) {
  return loads_by_element(request, a) || loads_by_element(request, b) ? CopyMethod::Plain
                                                                      : load_method(request, a, b);
}

MmaLayout layout_of(const KernelRequest& request) {
  return {gemm_style(request.style).matrix,
          request.machine().pe,
          {*request.tiling.tile_m, *request.tiling.tile_n},
          gemm_tiling(request.tiling).cluster(),
          Dequantisation(request.workload, request.machine(), request.style).unpacks_only_b()};
}

bool is_serialised(const KernelRequest& request) {
  const GemmStyle::Matrix& matrix = gemm_style(request.style).matrix;
  const bool tall = *request.tiling.tile_m >= 2 * *request.tiling.tile_k;
  const bool in_cluster = gemm_tiling(request.tiling).cluster().area() > 1;
  const bool wide = warpgroups(request) > 1 &&
                    request.tiling.tile_n >= matrix.serialised_tile_n.value_or(kNoLimit);
  return spills_sums(request) || wide || (in_cluster && matrix.serialised_in_clusters) ||
         (tall && std::ranges::count(matrix.serialised_stages, request.tiling.stages) > 0);
}

// Of a tile whose `side` elements along m or n are adjacent.
VectorCost operand_transposition(const KernelRequest& request, const MmaSpec& mma, Count side) {
  VectorCost cost = transposition(request, mma, side * mma.k);
  if (cost.operations == 0 || !gemm_style(request.style).matrix.transposes_by_element) {
    return cost;
  }
  // Neighbouring threads each hold 16 B, and so store to rows that far apart. The swizzle repeats
  // every eight rows, so most of those lie in the same banks.
  constexpr Count kSwizzledRows = 8;
  const Count each = kWidestAccess.count() / size_of(mma.dtype).count();
  const Count threads = std::min(ceil_div(side, each), request.machine().pe.warp_size);
  const Count conflicts = ceil_div(threads, ceil_div(kSwizzledRows, each));
  const Count elements = side * mma.k;
  cost.operations += real(elements);
  cost.scratchpad = (size_of(mma.dtype) + size_of(Dtype::F32) * conflicts) * elements;
  return cost;
}

}  // namespace

bool spills_sums(const KernelRequest& request) {
  return *request.tiling.tile_m * *request.tiling.tile_n >
         request.machine().pe.thread_registers * request.threads();
}

Extent GemmPipeline::a_box(const KernelRequest& request) {
  return slice_of(a_tile(request), *gemm_tiling(request.tiling).cluster_n, "cluster_n");
}

Extent GemmPipeline::b_box(const KernelRequest& request) {
  return slice_of(b_tile(request), *gemm_tiling(request.tiling).cluster_m, "cluster_m");
}

GemmPipeline::GemmPipeline(const KernelRequest& request, GemmProblem problem,
                           const Program& program, Launch& launch)
    : problem_(std::move(problem)),
      cluster_(gemm_tiling(request.tiling).cluster()),
      tile_k_(*request.tiling.tile_k),
      downwards_(gemm_style(request.style).schedule.downwards &&
                 gemm_tiling(request.tiling).schedule == Schedule::StreamK),
      a_box_(a_box(request)),
      b_box_(b_box(request)),
      mma_method_(mma_method(
          request, problem_.compute_dtype,
          layout_of(request).swapped ? *request.tiling.tile_n : *request.tiling.tile_m)) {
  const Style& style = request.style;
  const Tensor& a = program.tensors[problem_.a];
  const Tensor& b = program.tensors[problem_.b];
  const CopyMethod method = operand_method(request, a, b);
  check_cluster(request, method, cluster_.area());
  Count stages = *request.tiling.stages;
  if (style.loads.fill_every_stage) {
    stages = std::min(stages, ceil_div(problem_.k, tile_k_));
  }
  shape_ = pipeline_shape(request, method, mma_method_, stages);
  const Dequantisation plan(request.workload, request.machine(), style);
  const bool by_words = gemm_style(style).loads.word_an_element;
  if (plan.scales_products() || (plan.is_needed && by_words)) {
    shape_.prologue += style.loads.fill_every_stage ? 0 : shape_.overlap;
    shape_.overlap = 0;
  }
  const bool by_threads = method == CopyMethod::Async;
  loads_first_ = by_threads && mma_method_ == MmaMethod::Warp && shape_.slots > 1 &&
                 gemm_style(style).loads.point != LoadPoint::AfterMma;
  past_the_end_ = by_threads && gemm_style(style).loads.past_the_end;

  const auto add_operand = [&](TensorId tensor, Extent tile, Extent box, CopyId& load) {
    const Tensor& source = program.tensors[tensor];
    const BufferId buffer =
        launch.buffers.add({source.name, Space::Scratchpad, source.dtype, tile, shape_.slots});
    if (by_words && is_packed(source.dtype)) {
      launch.buffers[buffer].bits = bits_of(Dtype::I32);
    }
    const bool is_a = tensor.index == problem_.a.index;
    CopySpec plain = make_copy(program, CopyKind::Load, method, tensor, buffer, box);
    plain.access = is_a && problem_.gather_a ? problem_.gather_access : plain.access;
    load = launch.copies.add(
        operand_load(request, program, is_a ? Operand::A : Operand::B, plain, mma_method_));
    return buffer;
  };
  const BufferId a_buffer = add_operand(problem_.a, a_tile(request), a_box_, load_a_);
  const BufferId b_buffer = add_operand(problem_.b, b_tile(request), b_box_, load_b_);
  if (const MmaLayout layout = layout_of(request); mma_method_ == MmaMethod::Async) {
    launch.buffers[layout.swapped ? a_buffer : b_buffer].paired = layout.paired;
  }
  declare_mmas(request, program, launch, a_buffer, b_buffer);

  const auto peers = static_cast<int>(cluster_.rows + cluster_.columns);
  if (loads_in_turn(request)) {
    a_loaded_ = launch.barriers.add({"A loaded"});
  }
  full_ = launch.add_barriers({"full", (a_loaded_ ? 1 : peers) + (scaled_ ? scaled_->loads() : 0)},
                              shape_.slots);
  if (style.loads.producer_warps > 0 || cluster_.area() > 1) {
    empty_ = launch.add_barriers({"empty", peers - 1, Awaited::Role}, shape_.slots);
  }
  const Cycles first_addresses = method == CopyMethod::Tma ? Cycles(0)
                                                           : launch.copies[load_a_].addressing +
                                                                 launch.copies[load_b_].addressing;
  setup_ = (request.cycles(gemm_style(style).costs.stage) * real(stages) + first_addresses) *
           warpgroups(request);
  cluster_fence_ =
      add_stall(launch, "cluster_sync", request.cycles(gemm_style(style).costs.cluster_sync));
  const Bytes step = launch.buffers[a_buffer].bytes_of(a_tile(request).area()) +
                     launch.buffers[b_buffer].bytes_of(b_tile(request).area());
  // A product that is scaled has registers of its own.
  const Count tiles = (in_tensor_memory(request.machine().pe, mma_method_) ? 0 : 1) +
                      (plan.scales_products() ? 1 : 0);
  const Count sums = tiles * launch.buffers[accumulator_].extent.area();
  tile_words_ =
      real(sums) / real(request.threads()) + load_registers(request, method, step, shape_.slots);
}

void GemmPipeline::declare_mmas(const KernelRequest& request, const Program& program,
                                Launch& launch, BufferId a, BufferId b) {
  const Extent tile{*request.tiling.tile_m, *request.tiling.tile_n};
  const bool swapped = layout_of(request).swapped && mma_method_ == MmaMethod::Async;
  accumulator_ = launch.buffers.add({"accumulator", Space::Registers, problem_.sum_dtype, tile});
  const Dequantisation plan(request.workload, request.machine(), request.style);
  const MmaSpec plain{
      .method = mma_method_,
      .dtype = problem_.compute_dtype,
      .a = a,
      .b = b,
      .target = accumulator_,
      .m = tile.rows,
      .n = tile.columns,
      .k = tile_k_,
      .transpose_a = problem_.transpose_a,
      .transpose_b = problem_.transpose_b,
      .warp_grid = warp_grid(mma_method_, swapped ? Extent{tile.columns, tile.rows} : tile,
                             *request.tiling.warps),
      .swapped = swapped,
      .serialised = is_serialised(request)};
  if (plan.is_needed) {
    // With a producer no barrier keeps warpgroups in step, so one multiplies while another scales.
    // But where MMAs keep the scratchpad busy, it gets at its barrier and scales only after them.
    const MmaDemand demand =
        mma_demand(request.machine(), plain, {bits_of(plan.dtype), bits_of(plan.dtype)});
    const bool takes_turns = plan.scales_products() && request.style.loads.producer_warps > 0 &&
                             warpgroups(request) > 1 && demand.scratchpad < demand.matrix * kBusy;
    scaled_.emplace(request, problem_, program, launch, plain,
                    ScaledMma::Loop{launch.copies[load_b_].method, shape_.slots, tile_k_,
                                    shape_.overlap > 0, takes_turns});
  }
  mma_ = scaled_ ? scaled_->mma() : launch.mmas.add(plain);
  MmaSpec whole_step = launch.mmas[mma_];
  whole_step.k = tile_k_;
  VectorCost cost;
  // Unpacking leaves a tile in the layout that the unit needs.
  for (const Count side : {problem_.transpose_a && !plan.factors[0].unpacks ? tile.rows : 0,
                           problem_.transpose_b || plan.factors[1].unpacks ? 0 : tile.columns}) {
    const VectorCost part = operand_transposition(request, whole_step, side);
    cost.operations += part.operations;
    cost.scratchpad += part.scratchpad;
    cost.stall = std::max(cost.stall, part.stall);
  }
  cost.stall += request.cycles(request.style.costs.step);
  if (mma_method_ == MmaMethod::Warp && launch.copies[load_b_].method == CopyMethod::Tma) {
    cost.stall += request.cycles(gemm_style(request.style).costs.refill_fence);
  }
  // An operand of a narrower type is widened on its way to the matrix unit.
  for (const BufferId operand : {a, b}) {
    const Buffer& buffer = launch.buffers[operand];
    cost.operations +=
        scaled_ || buffer.dtype == problem_.compute_dtype ? 0 : real(buffer.extent.area());
  }
  if (plan.scales_products()) {
    cost.operations += gemm_style(request.style).costs.around_product *
                       real(request.threads() * tile_k_ / launch.mmas[mma_].k);
  }
  step_work_ = cost.operations > 0 ? launch.vectors.add({.cost = cost, .name = "prepare"})
                                   : add_stall(launch, "step", cost.stall);
}

}  // namespace tilesim
