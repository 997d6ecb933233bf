#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/work.hpp"

namespace tilesim {
namespace {

// What one thread updates at once; absent for a whole tile.
std::optional<Bytes> access_of(const KernelRequest& request, Bytes aligned) {
  const Workload& workload = request.workload;
  const Bytes element = size_of(workload.dtype_of_output());
  if (!workload.atomic_width) {
    const bool has_vectors =
        workload.atomic == AtomicKind::Add && !is_integer(workload.dtype_of_output());
    return has_vectors ? std::max(std::min(request.style.atomics.widest, aligned), element)
                       : element;
  }
  if (workload.atomic_width == AtomicWidth::Tile) {
    if (workload.return_previous && request.machine().pe.dma.tma) {
      throw Refusal("return_previous",
                    "a whole-tile atomic returns nothing. Use a narrower "
                    "atomic_width, or no return_previous.");
    }
    // Without a copy engine, the threads update the tile as widely as they can.
    return request.machine().pe.dma.tma ? std::nullopt : std::optional(aligned);
  }
  const Bytes access = element * (Count{1} << static_cast<int>(*workload.atomic_width));
  if (access > aligned) {
    throw Refusal("atomic_width",
                  fmt::format("atomic_width spans {} B, and rows of this n and tile_n allow {}. "
                              "Use a narrower one.",
                              access.count(), aligned.count()));
  }
  return access;
}

// A block for each tile of each slice of A, which loads it and folds it into B.
class ReduceKernel {
 public:
  ReduceKernel(const KernelRequest& request, Program& program, Launch& launch)
      : tile_{*request.tiling.tile_m, *request.tiling.tile_n},
        tiles_{ceil_div(*request.workload.m, tile_.rows),
               ceil_div(*request.workload.n, tile_.columns)},
        setup_(add_stall(launch, request.cycles(request.style.costs.setup))) {
    const Workload& workload = request.workload;
    const Dtype dtype = workload.dtype_of_output();
    const Extent extent{*workload.m, *workload.n};
    const Bytes aligned(std::gcd(std::gcd(extent.columns, tile_.columns) * size_of(dtype).count(),
                                 kWidestAccess.count()));
    const std::optional<Bytes> access = access_of(request, aligned);
    const bool is_load = workload.atomic == AtomicKind::Load;
    const bool is_store = workload.atomic == AtomicKind::Store;
    if (workload.return_previous && (is_load || is_store)) {
      throw Refusal("return_previous", "return_previous needs atomic: add, max or min.");
    }
    releases_ = !is_load &&
                (workload.order == MemoryOrder::Release || workload.order == MemoryOrder::AcqRel);
    acquires_ = !is_store &&
                (workload.order == MemoryOrder::Acquire || workload.order == MemoryOrder::AcqRel);
    loads_are_atomic_ = is_load;
    const bool awaits_each =
        request.style.atomics.awaits_each_value && (is_load || workload.return_previous);
    round_ = access && (releases_ || acquires_ || awaits_each) ? one_instruction(request, *access)
                                                               : tile_;

    const TensorId a = program.tensors.add(
        {"A", workload.dtype, *workload.k, extent, Contents::Input, is_load ? round_ : tile_});
    const TensorId b =
        program.tensors.add({"B", dtype, 1, extent, Contents::Zeros, is_load ? tile_ : round_});
    const bool staged = !access || request.style.atomics.through_scratchpad;
    const bool asynchronous =
        staged && request.style.loads.method == CopyMethod::Async && request.machine().pe.dma.async;
    const BufferId tile = launch.buffers.add(
        {"tile", staged ? Space::Scratchpad : Space::Registers, workload.dtype, tile_});
    CopySpec load =
        make_copy(program, CopyKind::Load, asynchronous ? CopyMethod::Async : CopyMethod::Plain, a,
                  tile, program.tensors[a].granule);
    CopySpec update = make_copy(program, is_load || is_store ? CopyKind::Store : CopyKind::Atomic,
                                CopyMethod::Plain, b, tile, program.tensors[b].granule);
    CopySpec& atomic = is_load ? load : update;
    atomic.method = access ? CopyMethod::Plain : CopyMethod::Tma;
    atomic.access = access.value_or(aligned);
    atomic.passes = request.style.atomics.strided
                        ? static_cast<int>(aligned.count() / atomic.access.count())
                        : 1;
    atomic.atomic = workload.atomic;
    atomic.ordered = releases_ || acquires_;
    if (workload.return_previous) {
      const TensorId previous =
          program.tensors.add({"previous", dtype, *workload.k, extent, Contents::Undefined, tile_});
      update.previous = launch.buffers.add({"previous", Space::Registers, dtype, tile_});
      store_previous_ = launch.copies.add(
          make_copy(program, CopyKind::Store, CopyMethod::Plain, previous, update.previous, tile_));
    }
    if (access) {
      // Each round of the loop over the tile works out its own address.
      const double rounds = (size_of(dtype) * round_.area()).real() / access->real() /
                            static_cast<double>(request.threads());
      loop_ = add_stall(launch, request.cycles(request.style.costs.step) * rounds);
    }
    load_ = launch.copies.add(load);
    update_ = launch.copies.add(update);
    done_ = launch.barriers.add({"copy done"});
    launch.clusters = checked_product({tiles_.area(), *workload.k}, "the number of blocks");
    program.steps = static_cast<double>(launch.clusters) * static_cast<double>(tile_.area()) /
                    static_cast<double>(round_.area());
    const double words =
        launch.buffers[tile].size().real() / 4 / static_cast<double>(request.threads());
    settle_footprint(request, launch, staged ? 0 : words);
  }

  Script run(BlockIndex block) const {
    const Count slice = block.cluster / tiles_.area();
    const Count within = block.cluster % tiles_.area();
    const Offset origin{within % tiles_.rows * tile_.rows, within / tiles_.rows * tile_.columns};
    Count copies = 0;
    if (setup_) {
      co_yield Vector{setup_};
    }
    if (!loads_are_atomic_) {
      co_yield Copy{load_, slice, origin, 0, done_};
      co_yield Wait{done_, ++copies};
    }
    const bool waits = acquires_ || loads_are_atomic_ || store_previous_;
    for (Count row = 0; row < tile_.rows; row += round_.rows) {
      for (Count column = 0; column < tile_.columns; column += round_.columns) {
        if (loop_) {
          co_yield Vector{loop_};
        }
        if (releases_) {
          co_yield Fence{};
        }
        co_yield Copy{.spec = loads_are_atomic_ ? load_ : update_,
                      .matrix = loads_are_atomic_ ? slice : 0,
                      .in_tensor = {origin.row + row, origin.column + column},
                      .barrier = waits ? done_ : BarrierId{},
                      .in_buffer = {row, column}};
        if (waits) {
          co_yield Wait{done_, ++copies};
        }
      }
    }

    if (loads_are_atomic_) {
      co_yield Copy{update_, 0, origin};
    } else if (store_previous_) {
      co_yield Copy{store_previous_, slice, origin};
    }
  }

 private:
  // What all the block's threads update with one instruction each: a part that divides the tile.
  Extent one_instruction(const KernelRequest& request, Bytes access) const {
    const Count elements =
        request.threads() * access.count() / size_of(request.workload.dtype_of_output()).count();
    const auto divisor_up_to = [](Count whole, Count most) {
      Count part = std::clamp<Count>(most, 1, whole);
      while (whole % part != 0) {
        --part;
      }
      return part;
    };
    return {divisor_up_to(tile_.rows, elements / tile_.columns),
            divisor_up_to(tile_.columns, elements)};
  }

  Extent tile_;
  Extent tiles_;
  VectorId setup_;
  VectorId loop_;
  // An ordered atomic goes an instruction at a time; relaxed ones all go at once.
  Extent round_;
  bool releases_ = false;
  bool acquires_ = false;
  bool loads_are_atomic_ = false;
  CopyId load_;
  CopyId update_;
  CopyId store_previous_;
  BarrierId done_;
};

}  // namespace

void lower_atomic_reduce(const KernelRequest& request, Program& program) {
  const Workload& workload = request.workload;
  program.useful_flops = work_of(workload).flops;
  program.compute_dtype = workload.dtype;
  Launch launch{"atomic_reduce"};
  const auto kernel = std::make_shared<const ReduceKernel>(request, program, launch);
  launch.roles.push_back(
      {"reducer", *request.tiling.warps, std::bind_front(&ReduceKernel::run, kernel)});
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
