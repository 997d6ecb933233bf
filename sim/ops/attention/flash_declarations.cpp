#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/attention/flash_footprint.hpp"
#include "sim/ops/attention/flash_kernel.hpp"
#include "sim/ops/attention/flash_softmax.hpp"
#include "sim/ops/operation.hpp"
#include "sim/program/occupancy.hpp"

// What a flash kernel declares.
namespace tilesim {
namespace {

// Page numbers that a block fetches before its first tile; later ones are prefetched.
constexpr Extent kFirstPages{1, 32};
// In Triton's SASS, a warp stalls this long before each WGMMA that waits for the one before.
constexpr Cycles kSerialIssue{18};
// Threads gather each row a line at a time.
constexpr Count kThreadsToARow = 8;
// Before the loop, a thread that loads for itself has this many instructions in Triton's SASS, and
// more for each of its sums and copies. They are mostly integer ones, which issue at half rate.
constexpr double kSetupOperations = 100;
constexpr double kSetupOperationsPerSum = 2;
constexpr double kSetupOperationsPerCopy = 4;

CopyMethod flash_load_method(KernelRequest request, const Tensor& q, const Tensor& k) {
  // Unlike a compiler's, these loops copy asynchronously even with one stage.
  if (attention_style(request.style).alternate_loads ||
      attention_style(request.style).warps_split_keys) {
    request.tiling.stages = std::max<Count>(*request.tiling.stages, 2);
  }
  return load_method(request, q, k);
}

VectorCost setup_cost(const KernelRequest& request, const FlashLayout& layout, bool has_producer) {
  const double each = has_producer ? 0
                                   : kSetupOperations +
                                         kSetupOperationsPerSum * real(layout.thread_accumulators) +
                                         kSetupOperationsPerCopy * real(layout.thread_copies);
  return {.operations = each * real(request.threads()),
          .stall = request.cycles(request.style.costs.setup) +
                   request.cycles(attention_style(request.style).first_fetch) *
                       real(layout.thread_accumulators),
          .chain = Cycles(each)};
}

// What `warps` spend on the addresses of so many rows, if they look each one up. 0: all of them.
Cycles gathering_time(const KernelRequest& request, Count rows, Count warps) {
  if (!attention_style(request.style).gathers_pages) {
    return Cycles(0);
  }
  const Count threads = warps > 0 ? warps * request.machine().pe.warp_size : request.threads();
  return request.cycles(request.style.costs.address) *
         real(ceil_div(rows * kThreadsToARow, threads));
}

// Warps with sums of their own fold them together, a pair of results to a thread in each round.
Cycles combining_time(const KernelRequest& request, const AttentionProblem& problem,
                      const FlashLayout& layout) {
  if (!layout.own_keys) {
    return Cycles(0);
  }
  const Count rows = std::min(problem.packed_rows(), layout.rows);
  const Count rounds = ceil_div(rows * problem.value_dim, 2 * request.threads());
  const AttentionStyle& style = attention_style(request.style);
  return request.cycles(style.combine) * (real(rounds) * (real(layout.warps) + style.finish_parts));
}

}  // namespace

FlashKernel::Loop FlashKernel::loop_of(const KernelRequest& request, const FlashLayout& layout) {
  const AttentionStyle& style = attention_style(request.style);
  // A latent K must stay until its PV is over.
  const bool latent = attention_keys(request.workload).latent;
  if (request.style.loads.producer_warps > 0) {
    const bool overlaps = layout.mmas == MmaMethod::Async && layout.grid.columns == 1 && !latent;
    return style.ping_pong && overlaps ? Loop::PingPong : Loop::InTurn;
  }
  if (*request.tiling.stages > 1 || layout.own_keys || latent) {
    return Loop::Ring;
  }
  if (style.alternate_loads) {
    return Loop::Alternating;
  }
  return attention_tiling(request.tiling).pre_load_v.value_or(false) ? Loop::Ring : Loop::OneBuffer;
}

FlashKernel::FlashKernel(const KernelRequest& request, const AttentionProblem& problem,
                         Program& program, Launch& launch, FlashGrid grid, PartialTensors partials)
    : grid_(std::move(grid)),
      partials_(partials),
      layout_(request),
      tile_n_(*request.tiling.tile_n),
      loop_(loop_of(request, layout_)),
      load_method_(
          flash_load_method(request, program.tensors[problem.q], program.tensors[problem.k])),
      shape_(pipeline_shape(request, load_method_, layout_.mmas, *request.tiling.stages)),
      separate_diagonal_(attention_style(request.style).separate_diagonal && problem.causal &&
                         request.style.lowering->name == kPrefillLowering && !partials.values),
      queries_first_(attention_style(request.style).queries_first),
      page_size_(attention_keys(request.workload).page_size.value_or(0)) {
  declare_operands(request, problem, program, launch);
  if (page_size_ > 0) {
    declare_page_table(problem, program, launch);
  }
  if (has_producer() && attention_style(request.style).scans_lengths) {
    declare_scan(request, problem, program, launch);
  }
  const FlashFootprint footprint(request, layout_, load_method_);
  serialised_ = footprint.serialises();
  short_of_registers_ = footprint.is_tight();
  setup_ = launch.vectors.add({.activity = Activity::Overhead,
                               .cost = setup_cost(request, layout_, has_producer()),
                               .name = "setup"});
  for (Count band = 0; band < layout_.bands; ++band) {
    bands_.push_back(declare_band(request, problem, program, launch, band * layout_.rows));
  }
  footprint.settle(launch);
  const SpillWords spilled = footprint.spilled_each_step(launch, program.pes, grid_.tasks.total());
  for (std::size_t index = 0; index < bands_.size(); ++index) {
    Band& band = bands_[index];
    band.next_turn = bands_[(index + 1) % bands_.size()].turn;
    band.spills = SpillTraffic(request.machine(), program, launch, layout_.warps, spilled);
    for (const VectorId id : {band.softmax.plain, band.softmax.masked}) {
      if (id) {
        launch.vectors[id].cost = launch.vectors[id].cost + footprint.spill_instructions();
      }
    }
  }

  const Persistence persistence = attention_style(request.style).persistent;
  const bool stays = has_producer() && persistence != Persistence::None && !partials_.values;
  GroupShares blocks;
  const Count each =
      occupancy_of(request.machine(), program.pes, launch.footprint, 1).blocks_per_pe;
  for (const Span<int> group : program.pes.groups(grid_.level)) {
    blocks.add(
        std::min(grid_.tasks.of(blocks.groups()).size(), stays ? each * group.size() : kNoLimit));
  }
  launch.share_out(blocks, grid_.level);
  deal_ = TaskDeal(grid_.tasks, blocks);
  // Multicasts are planned before the launch, so the tasks must be too.
  if (persistence == Persistence::Dynamic && !request.machine().network.multicast) {
    deal_.deal_on_demand();
  } else if (persistence == Persistence::Dynamic || persistence == Persistence::Balanced) {
    deal_.balance(grid_);
  }
}

void FlashKernel::declare_operands(const KernelRequest& request, const AttentionProblem& problem,
                                   Program& program, Launch& launch) {
  const auto pages = static_cast<int>(tile_n_ / layout_.key_rows);
  const auto bands = static_cast<int>(layout_.bands);
  const bool latent = attention_keys(request.workload).latent;
  const auto declare = [&](TensorId tensor, bool overlays) {
    const Tensor& source = program.tensors[tensor];
    const Extent tile{tile_n_, source.extent.columns};
    Operand operand{};
    operand.buffer = launch.buffers.add(
        {source.name, Space::Scratchpad, source.dtype, tile, shape_.slots, overlays});
    BufferId loaded = operand.buffer;
    if (loop_ == Loop::OneBuffer && load_method_ == CopyMethod::Plain) {
      loaded = launch.buffers.add({source.name + " loaded", Space::Registers, source.dtype, tile});
      // Rows are stored as they arrive, which `pass_cache_` pays for. Only a barrier follows.
      VectorSpec stage = conversion(operand.buffer, loaded);
      stage.cost = {.operations = source.bytes_of(tile.area()).real() / kWidestAccess.real(),
                    .latency = Cycles(0)};
      operand.stage = launch.vectors.add(stage);
    }
    CopySpec load = make_copy(program, CopyKind::Load, load_method_, tensor, loaded,
                              {layout_.key_rows, tile.columns});
    load.holds_scratchpad = request.cycles(request.style.costs.awaited_load);
    load.addressing = gathering_time(request, std::min(tile_n_, source.extent.rows),
                                     request.style.loads.producer_warps);
    // Warps with keys of their own drift apart, so none waits for the others' loads.
    load.issue = layout_.own_keys ? Issue::Interleaved : Issue::Queued;
    operand.load = launch.copies.add(load);
    if (loop_ != Loop::Ring) {
      operand.full = launch.add_barriers({source.name + " full", pages}, shape_.slots);
    }
    if (has_producer()) {
      operand.empty =
          launch.add_barriers({source.name + " empty", bands, Awaited::Role}, shape_.slots);
    }
    return operand;
  };
  k_ = declare(problem.k, false);
  if (latent) {
    v_ = k_;
    v_.load = {};
  } else {
    v_ = declare(problem.v, loop_ == Loop::OneBuffer);
  }
  if (k_.stage) {
    // The L1 cache is part of the scratchpad: a plain load is written there, read out again, and
    // stored in the buffer.
    pass_cache_ = launch.vectors.add(
        {.cost = {.scratchpad = launch.buffers[k_.buffer].size() * 3}, .name = "pass L1"});
  }
  if (loop_ == Loop::Ring) {
    k_.full = v_.full =
        launch.add_barriers({"K and V full", latent ? pages : 2 * pages}, shape_.slots);
  }
  if (has_producer()) {
    q_free_ = launch.barriers.add({"Q free", bands, Awaited::Role});
    next_task_ =
        add_stall(launch, "next task", request.cycles(attention_style(request.style).next_task));
    stored_ = launch.barriers.add({"output stored", bands, Awaited::Store});
  }
}

void FlashKernel::declare_page_table(const AttentionProblem& problem, Program& program,
                                     Launch& launch) {
  const Count table_size = ceil_div(std::ranges::max(problem.seq_kv), page_size_);
  const TensorId table = program.tensors.add({"page table",
                                              Dtype::I32,
                                              problem.batch * problem.kv_heads,
                                              {1, table_size},
                                              Contents::Input,
                                              kFirstPages});
  if (const std::optional<Placement> keys = program.tensors[problem.k].placement) {
    program.tensors[table].placement = keeping(*keys, {Sharding::BatchWise}, Sharding::Replicate);
  }
  const BufferId numbers = launch.buffers.add({"pages", Space::Registers, Dtype::I32, kFirstPages});
  load_pages_ = add_plain_copy(program, launch, CopyKind::Load, table, numbers);
  pages_loaded_ = launch.barriers.add({"pages loaded"});
}

void FlashKernel::declare_scan(const KernelRequest& request, const AttentionProblem& problem,
                               Program& program, Launch& launch) {
  const PeSpec& pe = request.machine().pe;
  const Extent pass{1, pe.warp_size};
  const TensorId lengths = program.tensors.add(
      {"lengths", Dtype::I32, ceil_div(problem.batch, pe.warp_size), pass, Contents::Input, pass});
  const BufferId held = launch.buffers.add({"lengths", Space::Registers, Dtype::I32, pass});
  scan_.load = add_plain_copy(program, launch, CopyKind::Load, lengths, held);
  scan_.loaded = launch.barriers.add({"lengths loaded"});
  // A prefix sum by shuffles, and one more to share its total.
  scan_.sum = add_stall(launch, "add lengths",
                        request.cycles(pe.vector.latency) * (std::log2(real(pe.warp_size)) + 1));
  scan_.heads = pe.warp_size * problem.kv_heads;
}

FlashKernel::Band FlashKernel::declare_band(const KernelRequest& request,
                                            const AttentionProblem& problem, const Program& program,
                                            Launch& launch, Count first_row) const {
  const Dtype dtype = program.compute_dtype;
  const Count rows = layout_.rows;
  const Extent queries{rows, problem.head_dim};
  const Extent tile{rows, tile_n_};
  const auto add = [&](const char* name, Space space, Dtype type, Extent extent) {
    return launch.buffers.add({name, space, type, extent});
  };
  const BufferId q = add("Q", layout_.own_keys ? Space::Registers : Space::Scratchpad,
                         program.tensors[problem.q].dtype, queries);
  const BufferId s = add("S", Space::Registers, Dtype::F32, tile);
  const BufferId p =
      add("P", layout_.passes_probabilities ? Space::Scratchpad : Space::Registers,
          size_of(dtype) == Bytes(1) || is_integer(dtype) ? Dtype::F16 : dtype, tile);
  const OnlineSoftmax softmax(launch, {rows, problem.value_dim});

  Band band;
  band.first_row = first_row;
  band.live_rows = std::clamp<Count>(program.tensors[problem.q].extent.rows - first_row, 0, rows);
  CopySpec load_q = make_copy(program, CopyKind::Load, load_method_, problem.q, q, queries);
  load_q.addressing = gathering_time(request, band.live_rows, request.style.loads.producer_warps);
  band.load_q = launch.copies.add(load_q);
  band.q_loaded = launch.barriers.add({"Q loaded"});
  if (loop_ == Loop::PingPong) {
    band.turn = launch.barriers.add({"turn", 1, Awaited::Role});
  }
  band.scores =
      launch.mmas.add({layout_.mmas, dtype, q, k_.buffer, s, rows, tile_n_, problem.head_dim, false,
                       true, layout_.score_grid, false, serialised_});
  band.values =
      launch.mmas.add({layout_.mmas, dtype, p, v_.buffer, softmax.accumulator(), rows,
                       problem.value_dim, tile_n_, false, false, layout_.grid, false, serialised_});
  band.clear = launch.vectors.add({.cost = {.operations = real(rows * problem.value_dim)},
                                   .name = "clear",
                                   .meaning = softmax.clear()});
  declare_softmax(request, launch,
                  softmax.step(s, p, problem.head_dim, attention_keys(request.workload).soft_cap),
                  band);
  declare_results(request, problem, program, launch, softmax, band);
  return band;
}

// But for the mask, values change only in a softmax's last part, when nothing else can be using
// them.
void FlashKernel::declare_softmax(const KernelRequest& request, Launch& launch, const Meaning& step,
                                  Band& band) const {
  SoftmaxCosts costs(request, layout_, short_of_registers_);
  if (serialised_) {
    costs.maximum.stall += kSerialIssue * real(layout_.thread_mmas);
  }
  VectorSpec whole{.name = "softmax", .meaning = step};
  VectorSpec start = whole;
  start.cost = costs.maximum + costs.exponentials + costs.rescale;
  if (loop_ == Loop::PingPong) {
    start = {.cost = costs.maximum + costs.exponentials, .name = "start softmax"};
    whole.cost = costs.rescale;
    band.end_softmax = launch.vectors.add(whole);
  } else if (layout_.shares_rows || loop_ == Loop::OneBuffer) {
    start = {.cost = costs.maximum, .name = "start softmax"};
    whole.cost = costs.exponentials + costs.rescale;
    if (pass_cache_) {
      // V passes the cache under whichever part runs while it loads.
      (layout_.shares_rows ? whole : start).cost.scratchpad +=
          launch.vectors[pass_cache_].cost.scratchpad;
    }
    band.end_softmax = launch.vectors.add(whole);
  }
  // The rows of V are its k. The bands share the work.
  start.cost = start.cost + transposition(request, launch.mmas[band.values],
                                          tile_n_ * layout_.value_dim / layout_.bands);
  band.softmax.plain = launch.vectors.add(start);
  if (grid_.mask.any()) {
    start.cost = start.cost + costs.mask;
    start.name += " masked";
    const BufferId scores = launch.mmas[band.scores].target;
    start.meaning = masked(start.meaning, grid_.mask, scores, launch.buffers[scores].extent);
    band.softmax.masked = launch.vectors.add(start);
  }
}

void FlashKernel::declare_results(const KernelRequest& request, const AttentionProblem& problem,
                                  const Program& program, Launch& launch,
                                  const OnlineSoftmax& softmax, Band& band) const {
  const StyleCosts& costs = request.style.costs;
  const Extent results{layout_.rows, problem.value_dim};
  const BufferId weights =
      partials_.values
          ? launch.buffers.add({"weights", Space::Registers, Dtype::F32, {layout_.rows, 1}})
          : BufferId{};
  const Cycles stall = request.cycles(costs.epilogue) + combining_time(request, problem, layout_) +
                       gathering_time(request, band.live_rows, layout_.warps);
  band.normalize = launch.vectors.add({.activity = Activity::Epilogue,
                                       .cost = {.operations = real(results.area()), .stall = stall},
                                       .name = "normalize",
                                       .meaning = softmax.normalize(weights)});
  if (partials_.values) {
    const Count rows = partials_.are_like_o ? layout_.rows : 1;
    band.store =
        launch.copies.add(make_copy(program, CopyKind::Store, CopyMethod::Plain, partials_.values,
                                    softmax.accumulator(), {rows, problem.value_dim}));
    band.store_weight = launch.copies.add(make_copy(program, CopyKind::Store, CopyMethod::Plain,
                                                    partials_.weights, weights, {rows, 1}));
    return;
  }
  const StoreStyle& stores = request.style.stores;
  const BufferId staging = launch.buffers.add(
      {"staging", stores.staging == Staging::None ? Space::Registers : Space::Scratchpad,
       program.tensors[problem.o].dtype, results, 1, stores.staging != Staging::Own});
  // Threads that store rows one by one pass over those that no task has.
  const double each = stores.method == CopyMethod::Tma
                          ? costs.convert
                          : std::lerp(std::min(costs.convert, 1.0), costs.convert,
                                      real(band.live_rows) / real(layout_.rows));
  band.convert =
      add_elementwise(launch, conversion(staging, softmax.accumulator(), Activity::Epilogue), each);
  band.store = launch.copies.add(
      make_copy(program, CopyKind::Store, stores.method, problem.o, staging, results));
}

void FlashKernel::add_launch(const KernelRequest& request, const AttentionProblem& problem,
                             Program& program, FlashGrid grid, PartialTensors partials) {
  Launch launch{.name = "attention"};
  const FlashKernel kernel(request, problem, program, launch, std::move(grid), partials);
  if (kernel.has_producer()) {
    launch.roles.push_back(kernel.role_of("producer", request.style.loads.producer_warps,
                                          [&](const Work& work) { kernel.produce(work); }));
  }
  for (std::size_t index = 0; index < kernel.bands_.size(); ++index) {
    const Band& band = kernel.bands_[index];
    launch.roles.push_back(kernel.role_of(fmt::format("consumer {}", index), kernel.layout_.warps,
                                          [&](const Work& work) {
                                            if (kernel.has_producer()) {
                                              kernel.consume(work, band);
                                            } else {
                                              kernel.load_and_compute(work);
                                            }
                                          }));
  }
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
