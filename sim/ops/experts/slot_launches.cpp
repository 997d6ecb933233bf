#include "sim/ops/experts/slot_launches.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/experts/experts_operation.hpp"
#include "sim/ops/gemm/dequantisation.hpp"
#include "sim/ops/gemm/epilogue.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/rowwise/rowwise_operation.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

constexpr Count kSmallestSlotTile = 4096;
constexpr Count kSlotRegisters = 64;
constexpr Count kSlotsInFlight = 4;
// A sorting thread takes one slot at a time, in the largest block that there is.
constexpr Count kSortedAtOnce = 1024;

// A launch with a block for each tile of `shape`, which runs beside that tile.
class TileLaunch {
 public:
  TileLaunch(const KernelRequest& request, Program& program, std::string name, const Tensor& shape,
             Extent tile)
      : request_(request),
        program_(program),
        work_(program.pes, shape, shape.placement),
        tile_(tile),
        launch_{std::move(name)},
        loaded_(launch_.barriers.add({"loaded"})) {}

  Extent tile() const { return tile_; }

  BufferId buffer(const std::string& name, Dtype dtype, Extent extent, Count slots = 1) {
    return launch_.buffers.add({name, Space::Registers, dtype, extent, static_cast<int>(slots)});
  }
  // With a buffer of its own.
  CopyId copy(CopyKind kind, TensorId tensor, std::optional<Extent> box = {}, Count slots = 1) {
    const Tensor& held = program_.tensors[tensor];
    return add_plain_copy(program_, launch_, kind, tensor,
                          buffer(held.name, held.dtype, box.value_or(tile_), slots));
  }
  BufferId buffer_of(CopyId copy) const { return launch_.copies[copy].buffer; }
  // Stores from the buffer of another copy.
  CopyId store_from(CopyId other, TensorId tensor) {
    return add_plain_copy(program_, launch_, CopyKind::Store, tensor, buffer_of(other));
  }
  VectorId vector(Meaning meaning, ElementCost each) {
    return add_elementwise(launch_, {.name = launch_.name, .meaning = std::move(meaning)},
                           each.operations, each.special_operations);
  }
  // Each load ends a phase of it.
  BarrierId loaded() const { return loaded_; }

  // Writes what a block does with its tile, and hands the launch to the program.
  void add(const std::function<void(RoleBuilder&, const TilePlace&)>& write) {
    work_.number([&](const ShardedWork::Run& run) {
      return ceil_div(run.rows.size(), tile_.rows) * ceil_div(run.columns.size(), tile_.columns);
    });
    launch_.share_out(work_.shares(), work_.level());
    launch_.footprint = small_footprint(request_.machine(), *request_.tiling.warps, kSlotRegisters);
    RoleBuilder role("worker", launch_.footprint.warps);
    const auto [run, index] = work_.find(role, cluster_index());
    const auto side = [&, &at = run](const std::string& name, ShardedWork::Axis axis, Count size) {
      ShardedWork::Side cut = work_.side(role, name, at, axis, size);
      cut.limit = work_.value(role, name + "_limit", at,
                              [&](const ShardedWork::Run& one) { return (one.*axis).end; });
      return cut;
    };
    const auto rows = side("row", &ShardedWork::Run::rows, tile_.rows);
    const auto columns = side("column", &ShardedWork::Run::columns, tile_.columns);
    role.vector(
        add_stall(launch_, "setup", request_.cycles(request_.style.own<ExpertsStyle>().setup)));
    write(role, {0,
                 role.let("row", rows.first + index / columns.tiles * tile_.rows),
                 role.let("column", columns.first + index % columns.tiles * tile_.columns),
                 {rows.limit, columns.limit}});
    launch_.roles.push_back(std::move(role).finish());
    program_.launches.push_back(std::move(launch_));
  }

 private:
  const KernelRequest& request_;
  Program& program_;
  ShardedWork work_;
  Extent tile_;
  Launch launch_;
  BarrierId loaded_;
};

// The GEMMs' tile, widened if that is small, in whole `units` of columns. It has fewer rows if PEs
// would be left idle.
Extent slot_tile(const KernelRequest& request, const PeSet& pes, Extent whole, Count unit = 1) {
  const Extent tile{*request.tiling.tile_m, *request.tiling.tile_n};
  const Count wide = tile.columns * std::max<Count>(kSmallestSlotTile / tile.area(), 1);
  const Count columns = round_up(std::min(wide, whole.columns), unit);
  const auto bands = ceil_div<Count>(pes.size(), ceil_div(whole.columns, columns));
  return {std::min(tile.rows, ceil_div(whole.rows, bands)), columns};
}

TilePlace moved(const TilePlace& at, const Index& rows, const Index& columns = 0) {
  return {0, at.row + rows, at.column + columns, {at.limit.row + rows, at.limit.column + columns}};
}

}  // namespace

SlotLaunches::SlotLaunches(const KernelRequest& request, Program& program)
    : request_(request), keys_(experts_keys(request.workload)), program_(program) {}

TensorId SlotLaunches::route() {
  const Count tokens = *keys_.gemm.m;
  if (!keys_.experts) {
    return program_.tensors.add({"weights",
                                 Dtype::F32,
                                 1,
                                 {tokens, keys_.top_k},
                                 Contents::Input,
                                 {*request_.tiling.tile_m, keys_.top_k}});
  }
  Workload top_k(*find_operation("rowwise"));
  top_k.parts.get<RowwiseKeys>() = {tokens, keys_.experts, keys_.top_k, {}, RowFunction::TopK};
  top_k.dtype = request_.workload.dtype_of_output();
  top_k.out_dtype = Dtype::F32;
  // A warp takes a token.
  top_k.tiling.tile_m = top_k.tiling.warps = kWarpsPerGroup;
  top_k.tiling.tile_n = keys_.experts;
  Style style = request_.style;
  style.costs.setup = style.own<ExpertsStyle>().setup;
  lower_rowwise({request_.topology, top_k, style, top_k.tiling}, program_);
  const TensorId weights = program_.tensor_named("C");
  program_.tensors[program_.tensor_named("A")].name = "scores";
  program_.tensors[weights].name = "weights";
  return weights;
}

void SlotLaunches::sort() {
  const Extent all{1, *keys_.gemm.m * keys_.top_k};
  const Extent some{1, std::min(all.columns, kSortedAtOnce)};
  const TensorId choices =
      program_.tensors.add({"choices", Dtype::I32, 1, all, Contents::Input, some});
  program_.tensors[choices].dirty = true;
  const TensorId order =
      program_.tensors.add({"order", Dtype::I32, 1, all, Contents::Undefined, some});
  for (const SortPass pass : request_.style.own<ExpertsStyle>().sort) {
    TileLaunch launch(request_, program_, "sort", {.extent = all},
                      pass == SortPass::OneBlock ? all : some);
    const CopyId load = launch.copy(CopyKind::Load, choices, some);
    const CopyId store = launch.store_from(load, order);
    const Count rounds = ceil_div(launch.tile().columns, some.columns);
    launch.add([&](RoleBuilder& role, TilePlace at) {
      const Index first = at.column;
      role.loop("round", rounds, [&](const Index& round) {
        at.column = first + round * some.columns;
        role.copy(at.copy(load, launch.loaded()));
        role.wait(launch.loaded(), round + 1);
        role.copy(at.copy(store));
      });
    });
  }
}

void SlotLaunches::convert(const char* name, TensorId from, TensorId to, TensorId scales) {
  const Extent source = program_.tensors[from].extent;
  const Tensor& target = program_.tensors[to];
  const Count group = scales ? scales_of(up_projection(request_.workload)).front().depth : 1;
  TileLaunch launch(request_, program_, name, target,
                    slot_tile(request_, program_.pes, target.extent, group));
  const Extent tile = launch.tile();
  const CopyId load = launch.copy(CopyKind::Load, from);
  const CopyId store = launch.copy(CopyKind::Store, to);
  Meaning meaning{"y = x", {{"y", launch.buffer_of(store)}, {"x", launch.buffer_of(load)}}};
  CopyId store_scales;
  if (scales) {
    // Any scale is right that keeps the elements within the narrowest type.
    store_scales = launch.copy(CopyKind::Store, scales, Extent{tile.columns / group, tile.rows});
    meaning.formula = "s = (max(row_max(abs(x)), 1) / 4).T; first = s[0:1, :]; y = x / first.T";
    meaning.buffers.emplace_back("s", launch.buffer_of(store_scales));
  }
  const double scaling = scales ? request_.style.own<ExpertsStyle>().scaling : 0;
  const VectorId convert = launch.vector(meaning, {2 + scaling, 0});
  const Count rows = target.extent.rows;
  const Count slots = scales ? program_.tensors[scales].extent.columns : 0;
  launch.add([&](RoleBuilder& role, const TilePlace& at) {
    if (rows > source.rows) {
      load_wrapped(role, at.copy(load, launch.loaded()), tile, source);
    } else {
      role.copy(at.copy(load, launch.loaded()));
    }
    role.wait(launch.loaded());
    role.vector(convert);
    role.copy(at.copy(store));
    role.branch(scales ? 1 : 0, [&] {
      role.loop("slot", at.row, slots, rows, [&](const Index& slot) {
        role.copy(
            {.spec = store_scales,
             .in_tensor = {at.column / group, slot},
             .limit = {ceil_div(source.columns, group), min(slot - at.row + at.limit.row, slots)}});
      });
    });
  });
}

void SlotLaunches::clear(const std::vector<TensorId>& tensors, Count first) {
  const auto columns_of = [&](TensorId id) { return program_.tensors[id].extent.columns; };
  Extent whole = program_.tensors[std::ranges::max(tensors, {}, columns_of)].extent;
  whole.rows -= first;
  TileLaunch launch(request_, program_, "clear", {.extent = whole},
                    slot_tile(request_, program_.pes, whole));
  const CopyId any = launch.copy(CopyKind::Store, tensors.front());
  const VectorId zero = launch.vector({"y = 0", {{"y", launch.buffer_of(any)}}}, {0, 0});
  std::vector<CopyId> stores{any};
  while (stores.size() < tensors.size()) {
    stores.push_back(launch.store_from(any, tensors[stores.size()]));
  }
  launch.add([&](RoleBuilder& role, const TilePlace& at) {
    role.vector(zero);
    for (std::size_t index = 0; index < stores.size(); ++index) {
      role.branch(at.column < columns_of(tensors[index]),
                  [&] { role.copy(moved(at, first).copy(stores[index])); });
    }
  });
}

void SlotLaunches::activate(TensorId from, TensorId to) {
  const Tensor& target = program_.tensors[to];
  const Count width = target.extent.columns;
  const RowSteps steps = steps_of(keys_.function);
  const Count halves = steps.multiplies_by_b ? 2 : 1;
  TileLaunch launch(request_, program_, "activation", target,
                    slot_tile(request_, program_.pes, target.extent));
  const CopyId load = launch.copy(CopyKind::Load, from, {}, halves);
  const CopyId store = launch.copy(CopyKind::Store, to);
  const ElementCost each = cost_of(steps.activation == RowFunction::Relu   ? MatrixFunction::Relu
                                   : steps.activation == RowFunction::Gelu ? MatrixFunction::Gelu
                                                                           : MatrixFunction::Silu);
  const std::string gain = fmt::format("{:.9f}", activation_gain(request_.workload));
  // Each operand is widened and multiplied in, and the result rounded.
  const VectorId activate =
      launch.vector({fmt::format("y = {}(x[0] * {}){}", name_of(*steps.activation), gain,
                                 halves > 1 ? " * x[1] * " + gain : ""),
                     {{"y", launch.buffer_of(store)}, {"x", launch.buffer_of(load)}}},
                    {each.operations + 2 * real(halves), each.special_operations});
  launch.add([&](RoleBuilder& role, const TilePlace& at) {
    for (Count half = 0; half < halves; ++half) {
      role.copy(moved(at, 0, half * width).copy(load, launch.loaded(), half));
    }
    role.wait(launch.loaded(), halves);
    role.vector(activate);
    role.copy(at.copy(store));
  });
}

void SlotLaunches::sum(TensorId terms, TensorId weights, TensorId to) {
  const Tensor& target = program_.tensors[to];
  const Count tokens = target.extent.rows;
  const Count slots = program_.tensors[terms].extent.rows;
  const Count count = ceil_div(slots, tokens);
  TileLaunch launch(request_, program_, "weighted_sum", target,
                    slot_tile(request_, program_.pes, target.extent));
  const CopyId load = launch.copy(CopyKind::Load, terms, {}, std::min(count, kSlotsInFlight));
  const CopyId load_weights =
      launch.copy(CopyKind::Load, weights, Extent{launch.tile().rows, keys_.top_k});
  const CopyId store = launch.copy(CopyKind::Store, to);
  const BufferId sums = launch.buffer("sums", Dtype::F32, launch.tile());
  const VectorId clear = launch.vector({"y = 0", {{"y", sums}}}, {0, 0});
  const VectorId add = launch.vector(
      {"y = y + w[:, term] * x[slot]",
       {{"y", sums}, {"w", launch.buffer_of(load_weights)}, {"x", launch.buffer_of(load)}},
       {"term", "slot"}},
      {2, 0});
  const VectorId round =
      launch.vector({"y = x", {{"y", launch.buffer_of(store)}, {"x", sums}}}, {1, 0});
  launch.add([&](RoleBuilder& role, const TilePlace& at) {
    role.copy({.spec = load_weights, .in_tensor = {at.row, 0}, .barrier = launch.loaded()});
    role.vector(clear);
    role.loop("first", 0, count, kSlotsInFlight, [&](const Index& first) {
      const Index some = role.let("some", min(count - first, kSlotsInFlight));
      role.loop("slot", some, [&](const Index& slot) {
        TilePlace term = moved(at, (first + slot) * tokens);
        term.limit.row = min(term.limit.row, slots);
        role.copy(term.copy(load, launch.loaded(), slot));
      });
      role.wait(launch.loaded(), first + some + 1);
      role.loop("slot", some, [&](const Index& slot) { role.vector(add, {first + slot, slot}); });
    });
    role.vector(round);
    role.copy(at.copy(store));
  });
}

// Tokens that lie one under another cost the same as a box, which is far quicker to simulate.
void load_wrapped(RoleBuilder& role, CopyCall call, Extent box, Extent tokens) {
  const Index column = call.in_tensor.column;
  const Index rows = role.let("rows", min(call.limit.row - call.in_tensor.row, box.rows));
  const Index first = role.let("token", call.in_tensor.row % tokens.rows);
  const auto load_box = [&] {
    call.in_tensor.row = first;
    call.limit.row = first + rows;
    role.copy(call);
  };
  role.branch(first + rows <= tokens.rows, load_box, [&] {
    call.in_tensor = {};
    call.limit = {kNoLimit, kNoLimit};
    role.gather(call, [&] {
      role.loop("i", rows, [&](const Index& i) {
        role.run((first + i) % tokens.rows * tokens.columns + column,
                 min(tokens.columns - column, box.columns), i * box.columns);
      });
    });
  });
}

}  // namespace tilesim
