#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

#include "sim/ops/flash_kernel.hpp"

// What a flash kernel declares. flash_kernel.cpp has its scripts.
namespace tilesim {
namespace {

// A compare and a select for each score that a mask may hide.
constexpr double kMaskOperations = 2;
// Each of a row's four lanes shuffles and updates its maximum and sum.
constexpr double kRowOperations = 48;
// Page numbers that a block fetches before its first tile; later ones are prefetched.
constexpr Extent kFirstPages{1, 32};

// With a producer, each warpgroup runs on its own, so one's softmax hides under another's products.
Count band_count(const KernelRequest& request) {
  const Count groups = *request.tiling.warps / kWarpsPerGroup;
  const bool independent =
      request.style.loads.producer_warps > 0 && groups > 0 &&
      *request.tiling.warps % kWarpsPerGroup == 0 &&
      *request.tiling.tile_m % (groups * request.machine().pe.matrix.rows) == 0;
  return independent ? groups : 1;
}

bool splits_keys(const KernelRequest& request, ProductMethod method) {
  return method == ProductMethod::Warp && request.style.attention.warps_split_keys;
}

Extent attention_warp_grid(const KernelRequest& request, ProductMethod method, Count rows,
                           Count warps) {
  const bool splits_rows = method == ProductMethod::Warp &&
                           request.style.attention.warps_split_rows &&
                           rows < *request.workload.head_dim;
  if (splits_rows || splits_keys(request, method)) {
    return {1, warps};
  }
  return warp_grid(ProductMethod::Async, {rows, *request.tiling.tile_n}, warps);
}

}  // namespace

Count FlashKernel::query_rows(const KernelRequest& request) {
  return *request.tiling.tile_m / band_count(request);
}

Count FlashKernel::key_rows(const KernelRequest& request) {
  const Count tile = *request.tiling.tile_n;
  const Count page = request.workload.page_size.value_or(tile);
  if (std::max(tile, page) % std::min(tile, page) != 0) {
    throw Refusal("page_size", fmt::format("page_size is {} and tile_n is {}; one must divide the "
                                           "other.",
                                           page, tile));
  }
  return std::min(tile, page);
}

FlashKernel::FlashKernel(const KernelRequest& request, const AttentionProblem& problem,
                         Program& program, Launch& launch, TaskOf task_of, PartialTensors partials)
    : task_of_(std::move(task_of)),
      partials_(partials),
      band_rows_(query_rows(request)),
      tile_n_(*request.tiling.tile_n),
      key_rows_(key_rows(request)),
      product_method_(product_method(request, program.compute_dtype, band_rows_)),
      has_producer_(request.style.loads.producer_warps > 0),
      separate_diagonal_(request.style.attention.separate_diagonal && problem.causal),
      setup_(add_stall(launch, request.cycles(request.style.costs.setup))) {
  const CopyMethod method =
      load_method(request, program.tensors[problem.q], program.tensors[problem.k]);
  const Count bands = band_count(request);
  shape_ = pipeline_shape(request, method, product_method_, *request.tiling.stages);
  late_v_ =
      *request.tiling.stages == 1 && !has_producer_ && !request.tiling.pre_load_v.value_or(false);
  declare_operands(request, problem, program, launch, method, bands);
  for (Count band = 0; band < bands; ++band) {
    bands_.push_back(declare_band(request, problem, program, launch, method));
    bands_.back().first_row = band * band_rows_;
  }

  // A thread holds its part of O, of the scores and of the 16-bit probabilities. A warp that takes
  // its own keys holds all of O, and Q.
  const Count rows = *request.tiling.tile_m;
  const Count sums = rows * problem.head_dim;
  const Count held =
      splits_keys(request, product_method_) ? sums * *request.tiling.warps * 3 / 2 : sums;
  const Count words = held + rows * tile_n_ * 3 / 2;
  const Bytes tile = size_of(program.tensors[problem.k].dtype) * (tile_n_ * problem.head_dim);
  settle_footprint(request, launch,
                   static_cast<double>(words) / static_cast<double>(request.threads()) +
                       load_registers(request, method, tile * (late_v_ ? 1 : 2), shape_.slots));
  for (Band& band : bands_) {
    band.spills = SpillTraffic(request, program, launch, *request.tiling.warps / bands);
  }
}

void FlashKernel::declare_operands(const KernelRequest& request, const AttentionProblem& problem,
                                   Program& program, Launch& launch, CopyMethod method,
                                   Count bands) {
  const auto pages = static_cast<int>(tile_n_ / key_rows_);
  const auto declare = [&](TensorId tensor, BufferId shared) {
    const Tensor& source = program.tensors[tensor];
    Operand operand{};
    operand.buffer = shared ? shared
                            : launch.buffers.add({source.name,
                                                  Space::Scratchpad,
                                                  source.dtype,
                                                  {tile_n_, problem.head_dim},
                                                  shape_.slots});
    operand.load = launch.copies.add(make_copy(program, CopyKind::Load, method, tensor,
                                               operand.buffer, {key_rows_, problem.head_dim}));
    operand.full = launch.add_barriers({source.name + " full", pages}, shape_.slots);
    if (has_producer_) {
      operand.empty = launch.add_barriers(
          {source.name + " empty", static_cast<int>(bands), Awaited::Role}, shape_.slots);
    }
    return operand;
  };
  k_ = declare(problem.k, {});
  v_ = declare(problem.v, late_v_ ? k_.buffer : BufferId{});

  if (request.workload.page_size) {
    page_size_ = *request.workload.page_size;
    const Count table_size = ceil_div(std::ranges::max(problem.seq_kv), page_size_);
    const TensorId table = program.tensors.add({"page table",
                                                Dtype::I32,
                                                problem.batch * problem.kv_heads,
                                                {1, table_size},
                                                Contents::Input,
                                                kFirstPages});
    const BufferId numbers =
        launch.buffers.add({"pages", Space::Registers, Dtype::I32, kFirstPages});
    load_pages_ = launch.copies.add(
        make_copy(program, CopyKind::Load, CopyMethod::Plain, table, numbers, kFirstPages));
    pages_loaded_ = launch.barriers.add({"pages loaded"});
  }
}

FlashKernel::Band FlashKernel::declare_band(const KernelRequest& request,
                                            const AttentionProblem& problem, const Program& program,
                                            Launch& launch, CopyMethod method) const {
  const StyleCosts& costs = request.style.costs;
  const Dtype dtype = program.compute_dtype;
  const Extent queries{band_rows_, problem.head_dim};
  const Extent tile{band_rows_, tile_n_};
  const Extent grid = attention_warp_grid(request, product_method_, band_rows_,
                                          *request.tiling.warps / band_count(request));
  // Warps that share rows pass probabilities and row statistics through the scratchpad.
  const bool own_keys = splits_keys(request, product_method_);
  const bool shares_rows = grid.columns > 1 && !own_keys;
  const auto add = [&](const char* name, Space space, Dtype type, Extent extent) {
    return launch.buffers.add({name, space, type, extent});
  };
  const BufferId q = add("Q", own_keys ? Space::Registers : Space::Scratchpad,
                         program.tensors[problem.q].dtype, queries);
  const BufferId s = add("S", Space::Registers, Dtype::F32, tile);
  const BufferId p =
      add("P", shares_rows ? Space::Scratchpad : Space::Registers,
          size_of(dtype) == Bytes(1) || is_integer(dtype) ? Dtype::F16 : dtype, tile);
  const BufferId sum = add("sum", Space::Registers, Dtype::F32, queries);
  const BufferId statistics = add("statistics", Space::Registers, Dtype::F32, {band_rows_, 2});
  const BufferId weights = add("weights", Space::Registers, Dtype::F32, {band_rows_, 1});

  Band band;
  band.load_q =
      launch.copies.add(make_copy(program, CopyKind::Load, method, problem.q, q, queries));
  band.q_loaded = launch.barriers.add({"Q loaded"});
  band.scores = launch.products.add({product_method_, dtype, q, k_.buffer, s, band_rows_, tile_n_,
                                     problem.head_dim, false, true, grid});
  band.values = launch.products.add({product_method_, dtype, p, v_.buffer, sum, band_rows_,
                                     problem.head_dim, tile_n_, false, false, grid});
  band.clear_sum = add_elementwise(launch, {.function = VectorFunction::Zero, .target = sum}, 1);
  band.clear_statistics =
      launch.vectors.add({.function = VectorFunction::Zero, .target = statistics});

  const auto row_parts = static_cast<double>(band_rows_ * grid.columns);
  const double exchanged =
      shares_rows ? row_parts * request.cycles(request.style.attention.exchange).real() : 0;
  const Machine& machine = request.machine();
  const VectorSpec softmax{
      .function = VectorFunction::Softmax,
      .cost = {.operations = static_cast<double>(queries.area() * (own_keys ? grid.columns : 1)) +
                             kRowOperations * row_parts,
               .scratchpad = Bytes(std::llround(
                   exchanged * machine.pe.scratchpad.bandwidth.per_cycle(machine.pe.clock))),
               .stall = request.cycles(costs.step) * (shares_rows ? 2 : 1)},
      .target = p,
      .source = s,
      .statistics = statistics,
      .running = sum,
      .scale = std::numbers::log2e / std::sqrt(static_cast<double>(problem.head_dim))};
  band.softmax = add_elementwise(launch, softmax, request.style.attention.softmax, 1);
  band.masked_softmax =
      add_elementwise(launch, softmax, request.style.attention.softmax + kMaskOperations, 1);
  band.normalize = add_elementwise(launch,
                                   {.function = VectorFunction::Normalize,
                                    .activity = Activity::Epilogue,
                                    .cost = {.stall = request.cycles(costs.epilogue)},
                                    .target = sum,
                                    .statistics = statistics,
                                    .running = weights},
                                   1);
  if (partials_.values) {
    band.store = launch.copies.add(make_copy(program, CopyKind::Store, CopyMethod::Plain,
                                             partials_.values, sum, {1, problem.head_dim}));
    band.store_weight = launch.copies.add(
        make_copy(program, CopyKind::Store, CopyMethod::Plain, partials_.weights, weights, {1, 1}));
    return band;
  }
  // Results leave through the space that Q had.
  const StoreStyle& stores = request.style.stores;
  const BufferId staging = launch.buffers.add(
      {"staging", stores.staging == Staging::None ? Space::Registers : Space::Scratchpad,
       program.tensors[problem.o].dtype, queries, 1, stores.staging != Staging::Own});
  band.convert = add_elementwise(launch,
                                 {.function = VectorFunction::Convert,
                                  .activity = Activity::Epilogue,
                                  .target = staging,
                                  .source = sum},
                                 costs.convert);
  band.store = launch.copies.add(
      make_copy(program, CopyKind::Store, stores.method, problem.o, staging, queries));
  return band;
}

void FlashKernel::add_launch(const KernelRequest& request, const AttentionProblem& problem,
                             Program& program, Count blocks, TaskOf task_of,
                             PartialTensors partials) {
  Launch launch{.name = "attention", .clusters = blocks};
  const auto kernel = std::make_shared<const FlashKernel>(request, problem, program, launch,
                                                          std::move(task_of), partials);
  if (kernel->has_producer_) {
    launch.roles.push_back({"producer", request.style.loads.producer_warps,
                            std::bind_front(&FlashKernel::producer, kernel)});
  }
  for (std::size_t band = 0; band < kernel->bands_.size(); ++band) {
    launch.roles.push_back({fmt::format("consumer {}", band),
                            *request.tiling.warps / band_count(request),
                            std::bind_front(&FlashKernel::consumer, kernel, band)});
  }
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
