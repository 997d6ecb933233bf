#include "sim/ops/gemm_pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tilesim {
namespace {

constexpr Count kLargestCluster = 32;

// Each block of a cluster fetches an equal band of a shared tile's rows, for all of them.
Extent slice_of(Extent tile, Count sharers, std::string_view key) {
  if (tile.rows % sharers != 0) {
    throw Refusal(key, fmt::format("{} is {}, which must divide the {} rows of the tile it shares.",
                                   key, sharers, tile.rows));
  }
  return {tile.rows / sharers, tile.columns};
}

Extent a_tile(const KernelRequest& request) {
  return GemmProblem::stored<Extent>(*request.tiling.tile_m, *request.tiling.tile_k,
                                     request.workload.transpose_a);
}

Extent b_tile(const KernelRequest& request) {
  return GemmProblem::stored<Extent>(*request.tiling.tile_k, *request.tiling.tile_n,
                                     request.workload.transpose_b);
}

// With a swizzled layout, both operands are fetched in strips as wide as tile_k.
std::optional<Bytes> swizzle_of(const KernelRequest& request) {
  const Style& style = request.style;
  const Workload& workload = request.workload;
  const Count tile_k = *request.tiling.tile_k;
  if (style.limits.transpose_b_unless_16_bit && !workload.transpose_b &&
      size_of(workload.dtype_of_b()) != size_of(Dtype::F16)) {
    throw Refusal("transpose_b", fmt::format("{} needs transpose_b: 1 for a B of {}.", style.name,
                                             name_of(workload.dtype_of_b())));
  }
  if (style.limits.swizzles.empty()) {
    return std::nullopt;
  }
  const Bytes width = size_of(workload.dtype) * tile_k;
  if (std::ranges::count(style.limits.swizzles, width.count()) == 0) {
    throw Refusal("tile_k", fmt::format("tile_k spans {} B; {} needs one of {}.", width.count(),
                                        style.name, print_value(style.limits.swizzles)));
  }
  if (*request.tiling.tile_n % tile_k != 0) {
    throw Refusal("tile_n", fmt::format("{} needs tile_n to be a multiple of tile_k.", style.name));
  }
  return width;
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

bool swaps_operands(const KernelRequest& request) {
  return request.style.matrix.swap_short_m &&
         *request.tiling.tile_m < request.machine().pe.matrix.rows;
}

bool is_serialised(const KernelRequest& request) {
  const MatrixStyle& matrix = request.style.matrix;
  const bool several_bands = *request.tiling.tile_m > kRowsPerWarp * *request.tiling.warps;
  const bool in_cluster = *request.tiling.cluster_m * *request.tiling.cluster_n > 1;
  return (in_cluster && matrix.serialised_in_clusters) ||
         (several_bands && std::ranges::count(matrix.serialised_stages, request.tiling.stages) > 0);
}

}  // namespace

Extent GemmPipeline::a_box(const KernelRequest& request) {
  return slice_of(a_tile(request), *request.tiling.cluster_n, "cluster_n");
}

Extent GemmPipeline::b_box(const KernelRequest& request) {
  return slice_of(b_tile(request), *request.tiling.cluster_m, "cluster_m");
}

GemmPipeline::GemmPipeline(const KernelRequest& request, GemmProblem problem,
                           const Program& program, Launch& launch)
    : problem_(std::move(problem)),
      cluster_{*request.tiling.cluster_m, *request.tiling.cluster_n},
      tile_k_(*request.tiling.tile_k),
      downwards_(request.style.schedule.downwards && request.tiling.schedule == Schedule::StreamK),
      a_box_(a_box(request)),
      b_box_(b_box(request)),
      product_method_(product_method(
          request, problem_.compute_dtype,
          swaps_operands(request) ? *request.tiling.tile_n : *request.tiling.tile_m)) {
  const Style& style = request.style;
  const Tensor& a = program.tensors[problem_.a];
  const Tensor& b = program.tensors[problem_.b];
  const CopyMethod method = load_method(request, a, b);
  check_cluster(request, method, cluster_.area());
  Count stages = *request.tiling.stages;
  if (style.loads.fill_every_stage) {
    stages = std::min(stages, ceil_div(problem_.k, tile_k_));
  }
  shape_ = pipeline_shape(request, method, product_method_, stages);

  const auto add_operand = [&](TensorId tensor, Extent tile, Extent box, CopyId& load) {
    const Tensor& source = program.tensors[tensor];
    const BufferId buffer =
        launch.buffers.add({source.name, Space::Scratchpad, source.dtype, tile, shape_.slots});
    CopySpec spec = make_copy(program, CopyKind::Load, method, tensor, buffer, box);
    spec.segment = swizzle_of(request);
    spec.wraps = style.loads.wrap_edges;
    load = launch.copies.add(spec);
    return buffer;
  };
  const BufferId a_buffer = add_operand(problem_.a, a_tile(request), a_box_, load_a_);
  const BufferId b_buffer = add_operand(problem_.b, b_tile(request), b_box_, load_b_);
  declare_products(request, launch, a_buffer, b_buffer);

  const auto peers = static_cast<int>(cluster_.rows + cluster_.columns);
  full_ = launch.add_barriers({"full", peers}, shape_.slots);
  if (style.loads.producer_warps > 0 || cluster_.area() > 1) {
    empty_ = launch.add_barriers({"empty", peers - 1, Awaited::Role}, shape_.slots);
  }
  cluster_fence_ = add_stall(launch, request.cycles(style.costs.cluster_sync));
  const Bytes step =
      size_of(a.dtype) * a_tile(request).area() + size_of(b.dtype) * b_tile(request).area();
  tile_words_ = static_cast<double>(launch.buffers[accumulator_].extent.area()) /
                    static_cast<double>(request.threads()) +
                load_registers(request, method, step, shape_.slots);
}

void GemmPipeline::declare_products(const KernelRequest& request, Launch& launch, BufferId a,
                                    BufferId b) {
  const Extent tile{*request.tiling.tile_m, *request.tiling.tile_n};
  const bool swapped = swaps_operands(request) && product_method_ == ProductMethod::Async;
  accumulator_ = launch.buffers.add(
      {"accumulator", Space::Registers, accumulator_of(problem_.compute_dtype), tile});
  product_ = launch.products.add(
      {.method = product_method_,
       .dtype = problem_.compute_dtype,
       .a = a,
       .b = b,
       .target = accumulator_,
       .m = tile.rows,
       .n = tile.columns,
       .k = tile_k_,
       .transpose_a = problem_.transpose_a,
       .transpose_b = problem_.transpose_b,
       .warp_grid = warp_grid(product_method_, swapped ? Extent{tile.columns, tile.rows} : tile,
                              *request.tiling.warps),
       .swapped = swapped,
       .serialised = is_serialised(request)});
  // An operand of a narrower type is widened on its way to the matrix unit.
  VectorCost cost{.stall = request.cycles(request.style.costs.step)};
  for (const BufferId operand : {a, b}) {
    const Buffer& buffer = launch.buffers[operand];
    cost.operations +=
        buffer.dtype == problem_.compute_dtype ? 0 : static_cast<double>(buffer.extent.area());
  }
  step_work_ =
      cost.operations > 0 ? launch.vectors.add({.cost = cost}) : add_stall(launch, cost.stall);
}

Ranks GemmPipeline::row_peers(int rank) const {
  Ranks peers = 0;
  for (Count column = 0; column < cluster_.columns; ++column) {
    peers |= Ranks{1} << (column * cluster_.rows + rank % cluster_.rows);
  }
  return peers;
}

Ranks GemmPipeline::column_peers(int rank) const {
  return ((Ranks{1} << cluster_.rows) - 1) << (rank / cluster_.rows * cluster_.rows);
}

GemmPipeline::Loads GemmPipeline::loads_of(TilePlace place, int rank) const {
  const auto slice = [](CopyId spec, Count matrix, Offset tile, Count row, Ranks ranks) {
    return Copy{.spec = spec,
                .matrix = matrix,
                .in_tensor = {tile.row + row, tile.column},
                .in_buffer = {row, 0},
                .ranks = ranks};
  };
  return {{slice(load_a_, problem_.matrix_of_a(place.matrix), problem_.in_a(place.row, 0),
                 rank / cluster_.rows * a_box_.rows, cluster_.columns > 1 ? row_peers(rank) : 0),
           problem_.transpose_a},
          {slice(load_b_, place.matrix, problem_.in_b(0, place.column),
                 rank % cluster_.rows * b_box_.rows, cluster_.rows > 1 ? column_peers(rank) : 0),
           !problem_.transpose_b}};
}

const Instruction& GemmPipeline::at_step(Load& load, Span<Count> steps, Count index,
                                         int slot) const {
  const Count step = downwards_ ? steps.end - 1 - index : steps.begin + index;
  Copy& copy = std::get<Copy>(load.copy);
  if (load.depth_is_row) {
    copy.in_tensor.row = step * tile_k_ + copy.in_buffer.row;
  } else {
    copy.in_tensor.column = step * tile_k_;
  }
  copy.slot = slot;
  copy.barrier = full_ + slot;
  return load.copy;
}

Script GemmPipeline::produce(TilePlace place, Span<Count> steps, Progress& progress) const {
  Loads loads = loads_of(place, progress.block.rank);
  RingCursor& ring = progress.loading;
  for (Count step = 0; step < steps.size(); ++step) {
    co_yield Wait{empty_ + ring.slot(), ring.lap()};
    co_yield at_step(loads.a, steps, step, ring.slot());
    co_yield at_step(loads.b, steps, step, ring.slot());
    ring.advance();
  }
}

Script GemmPipeline::consume(Span<Count> steps, Progress& progress) const {
  const int rank = progress.block.rank;
  const Ranks producers = cluster_.area() > 1 ? row_peers(rank) | column_peers(rank) : 0;
  RingCursor& ring = progress.computing;
  RingCursor released = ring;
  for (Count step = 0; step < steps.size(); ++step) {
    co_yield Wait{full_ + ring.slot(), ring.lap() + 1};
    if (step_work_) {
      co_yield Vector{step_work_};
    }
    if (spills_) {
      co_yield spills_.round_trip(progress.block.cluster, progress.spill_trips);
    }
    co_yield Product{product_, ring.slot(), ring.slot(), step > 0};
    ring.advance();
    co_yield WaitProducts{shape_.overlap};
    if (step >= shape_.overlap) {
      co_yield Arrive{empty_ + released.slot(), producers};
      released.advance();
    }
  }
  if (shape_.overlap > 0) {
    co_yield WaitProducts{0};
    co_yield Arrive{empty_ + released.slot(), producers};
  }
}

Script GemmPipeline::load_and_compute(TilePlace place, Span<Count> steps, bool accumulate,
                                      Progress& progress) const {
  const int rank = progress.block.rank;
  Loads loads = loads_of(place, rank);
  const Ranks peers = row_peers(rank) | column_peers(rank);
  RingCursor& loading = progress.loading;
  RingCursor& computing = progress.computing;
  Count loaded = 0;
  Count free_up_to = shape_.prologue;
  for (Count step = 0; step < steps.size(); ++step) {
    for (; loaded < std::min(free_up_to, steps.size()); ++loaded) {
      // A multicast writes to the peers' slots too, so each must have finished with its own.
      if (empty_ && loading.lap() > 0) {
        if (cluster_fence_) {
          co_yield Vector{cluster_fence_};
        }
        co_yield Arrive{empty_ + loading.slot(), peers};
        co_yield Wait{empty_ + loading.slot(), loading.lap()};
      }
      co_yield at_step(loads.a, steps, loaded, loading.slot());
      co_yield at_step(loads.b, steps, loaded, loading.slot());
      loading.advance();
    }
    co_yield Wait{full_ + computing.slot(), computing.lap() + 1};
    if (step_work_) {
      co_yield Vector{step_work_};
    }
    if (spills_) {
      co_yield spills_.round_trip(progress.block.cluster, progress.spill_trips);
    }
    co_yield Product{product_, computing.slot(), computing.slot(), accumulate || step > 0};
    computing.advance();
    co_yield WaitProducts{shape_.overlap};
    free_up_to = step + 1 - shape_.overlap + shape_.slots;
  }
  co_yield WaitProducts{0};
}

}  // namespace tilesim
