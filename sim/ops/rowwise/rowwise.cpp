#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/rowwise/rowwise_operation.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"
#include "sim/ops/spills.hpp"
#include "sim/program/matrix_function.hpp"

namespace tilesim {
namespace {

constexpr Count kBaseRegisters = 24;
constexpr Count kRegisterBytes = 4;
constexpr Count kTermsInFlight = 8;
// A block holds its tile whole, so --verify does too.
constexpr Count kLargestTile = Count{1} << 24;

// A pass over a tile. Its formula works on the f32 values `y`, with an operand `x`.
struct VectorWork {
  std::string name;
  std::string formula;
  ElementCost each{};
  // Sums or maxima across a row, each of which waits for the one before.
  Count reductions = 0;
};

// Of a norm or an activation.
VectorWork work_of(RowFunction function, Count columns) {
  const std::string name(name_of(function));
  const auto normalised = [&](std::string_view of) {
    return fmt::format("y = {0} / sqrt(row_sum({0} * {0}) / {1} + {2})", of, columns, kNormEpsilon);
  };
  switch (function) {
    case RowFunction::RmsNorm:
      return {name, normalised("y"), {2, 0}, 1};
    case RowFunction::LayerNorm:
      return {
          name, fmt::format("d = y - row_sum(y) / {}; {}", columns, normalised("d")), {4, 0}, 2};
    case RowFunction::Gelu:
      return {name, "y = gelu(y)", cost_of(MatrixFunction::Gelu)};
    case RowFunction::Silu:
      return {name, "y = silu(y)", cost_of(MatrixFunction::Silu)};
    default:
      return {name, "y = relu(y)"};
  }
}

// Turns each head of a row by that row of `x`: its cosines, then its sines.
VectorWork rotation(Count columns, Count head) {
  return {
      "rotate",
      fmt::format("j = columns({0}); sign = if(j % {1} < {2}, -1, 1); y = y * take(x, j % {2}) + "
                  "sign * take(y, j - sign * {2}) * take(x, j % {2} + {2})",
                  columns, head, head / 2),
      {2, 0}};
}

VectorWork top_k(Count kept) {
  return {"top_k",
          fmt::format("y = sort(softmax(x))[:, 0:{}]", kept),
          {3 + 2 * real(kept), 1},
          2 + kept};
}

// A function of whole rows or heads widens the tile to them. Rows narrower than the tile come
// several at a time, so that a block still has as much to do.
Extent tile_of(const KernelRequest& request, Extent shard) {
  const RowwiseKeys& keys = rowwise_keys(request.workload);
  const Count width = *request.tiling.tile_n;
  const Count columns = std::min(round_up(width, columns_together(keys)), shard.columns);
  const Extent tile{
      std::min(*request.tiling.tile_m * std::max<Count>(width / columns, 1), shard.rows), columns};
  if (tile.area() > kLargestTile) {
    throw Refusal("n", fmt::format("a block of {} would hold {} elements, and the limit is 2^24. "
                                   "Use shorter rows or a smaller tile.",
                                   name_of(*keys.function), with_commas(tile.area())));
  }
  return tile;
}

// A block for each tile: it loads every operand, works on them in f32, and stores.
class RowwiseKernel {
 public:
  RowwiseKernel(const KernelRequest& request, const RowwiseProblem& problem, const Program& program,
                Launch& launch, ShardedWork work)
      : problem_(problem),
        work_(std::move(work)),
        tile_(tile_of(request, work_.largest())),
        terms_(problem.terms),
        setup_(add_stall(launch, "setup", request.cycles(request.style.costs.setup))) {
    Declarer declare{request, program, launch, tile_};
    const BufferId a = declare.buffer(
        problem.a, tile_,
        problem.function == RowFunction::Mix ? terms_ : std::min(terms_, kTermsInFlight));
    load_a_ = declare.copy(CopyKind::Load, problem.a, a);
    declare_steps(declare, a);
    loaded_ = launch.barriers.add({"operands loaded"});
    work_.number([&](const ShardedWork::Run& run) {
      return ceil_div(run.rows.size(), tile_.rows) * ceil_div(run.columns.size(), tile_.columns);
    });
    launch.share_out(work_.shares(), work_.level());
  }

  Role worker(Count warps, const SpillTraffic& spills) const {
    RoleBuilder role("worker", warps);
    const auto [run, tile] = work_.find(role, cluster_index());
    const auto rows = work_.side(role, "row", run, &ShardedWork::Run::rows, tile_.rows);
    const auto columns = work_.side(role, "column", run, &ShardedWork::Run::columns, tile_.columns);
    const Place at{role.let("row", rows.first + tile / columns.tiles * tile_.rows),
                   role.let("column", columns.first + tile % columns.tiles * tile_.columns),
                   {rows.limit, columns.limit}};
    role.vector(setup_);
    role.label("load", [&] { load(role, at); });
    // What the registers cannot hold of a tile goes out, and comes back when it is needed.
    role.label("spills", [&] { spills.round_trip(role, role.variable("trips")); });
    role.label("compute and store", [&] {
      if (scale_b_) {
        mix(role, at);
      } else {
        finish(role, at, 0);
      }
    });
    return std::move(role).finish();
  }

 private:
  struct Place {
    Index row;
    Index column;
    IndexPair limit;

    CopyCall copy(CopyId spec, BarrierId barrier = {}, const Index& matrix = 0,
                  const Index& slot = 0) const {
      return {spec, matrix, {row, column}, slot, barrier, {}, 0, limit};
    }
  };

  struct Operand {
    CopyId load;
    bool by_row = true;
    bool by_column = true;
  };

  struct Step {
    VectorId vector;
    CopyId store{};
  };

  struct Declarer {
    const KernelRequest& request;
    const Program& program;
    Launch& launch;
    Extent tile;

    BufferId buffer(TensorId tensor, Extent extent, Count slots = 1) {
      const Tensor& held = program.tensors[tensor];
      return launch.buffers.add(
          {held.name, Space::Registers, held.dtype, extent, static_cast<int>(slots)});
    }

    CopyId copy(CopyKind kind, TensorId tensor, BufferId buffer) {
      return launch.copies.add(make_copy(program, kind, CopyMethod::Plain, tensor, buffer,
                                         program.tensors[tensor].granule));
    }

    // The work is done on each element of `widest`.
    VectorId vector(const VectorWork& work, BufferId y, BufferId x, BufferId widest) {
      const PeSpec& pe = request.machine().pe;
      // A reduction halves a warp's values by shuffles; warps that share a row then meet twice.
      const auto shuffles = std::bit_width(static_cast<std::uint64_t>(pe.warp_size - 1));
      Cycles reduction = request.cycles(pe.vector.latency) * static_cast<double>(shuffles);
      if (*request.tiling.warps > tile.rows) {
        reduction = (reduction + request.cycles(pe.barrier_latency)) * 2;
      }
      const auto count = real(launch.buffers[widest].extent.area());
      VectorSpec spec{.name = work.name, .meaning = {work.formula, {{"y", y}}}};
      if (x) {
        spec.meaning.buffers.emplace_back("x", x);
      }
      spec.cost = {.operations = work.each.operations * count,
                   .special_operations = work.each.special_operations * count,
                   .stall = reduction * real(work.reductions)};
      return launch.vectors.add(spec);
    }
  };

  BufferId add_operand(Declarer& declare, TensorId tensor, bool by_row, bool by_column) {
    if (!tensor) {
      return {};
    }
    const BufferId buffer = declare.buffer(tensor, declare.program.tensors[tensor].granule);
    operands_.push_back({declare.copy(CopyKind::Load, tensor, buffer), by_row, by_column});
    return buffer;
  }

  void declare_steps(Declarer& declare, BufferId a) {
    const BufferId b = add_operand(declare, problem_.b, true, true);
    const BufferId scale = add_operand(declare, problem_.scale, false, true);
    const BufferId shift = add_operand(declare, problem_.shift, false, true);
    const BufferId table = add_operand(declare, problem_.table, true, false);
    const Extent result = declare.program.tensors[problem_.c].granule;
    const BufferId values =
        declare.launch.buffers.add({"values", Space::Registers, Dtype::F32, result});
    const auto apply = [&](const VectorWork& work, BufferId operand = {}) {
      steps_.push_back({declare.vector(work, values, operand, values)});
    };
    const auto store = [&](TensorId tensor) {
      const BufferId rounded = declare.buffer(tensor, result);
      steps_.push_back({declare.vector({"convert", "y = x"}, rounded, values, values),
                        declare.copy(CopyKind::Store, tensor, rounded)});
    };

    const RowSteps& steps = problem_.steps;
    const auto weighing = [&](const VectorWork& work, BufferId x, std::vector<std::string> by) {
      const VectorId id = declare.vector(work, values, x, values);
      Meaning& meaning = declare.launch.vectors[id].meaning;
      meaning.buffers.emplace_back("weights", table);
      meaning.parameters = std::move(by);
      return id;
    };
    const VectorWork add_term{"add_term", "y = y + weights[:, term] * x[slot]"};
    if (problem_.function == RowFunction::Mix) {
      scale_b_ = weighing({"scale", "y = weights[:, term] * x"}, b, {"term"});
      add_term_ = weighing(add_term, a, {"term", "slot"});
      store(problem_.c);
      return;
    }
    if (problem_.function == RowFunction::WeightedSum) {
      clear_ = declare.launch.vectors.add({.name = "clear", .meaning = {"y = 0", {{"y", values}}}});
      add_term_ = weighing(add_term, a, {"term", "slot"});
    } else if (problem_.function == RowFunction::TopK) {
      steps_.push_back({declare.vector(top_k(problem_.k), values, a, a)});
    } else {
      apply({"convert", "y = x"}, a);
    }
    if (problem_.function == RowFunction::Rotary) {
      apply(rotation(tile_.columns, declare.launch.buffers[table].extent.columns), table);
    }
    if (steps.adds_b) {
      apply({"add", "y = y + x"}, b);
    }
    if (problem_.sum) {
      store(problem_.sum);
    }
    if (steps.norm) {
      apply(work_of(*steps.norm, tile_.columns));
      apply({"scale", "y = y * x"}, scale);
    }
    if (shift) {
      apply({"shift", "y = y + x"}, shift);
    }
    if (steps.activation) {
      apply(work_of(*steps.activation, tile_.columns));
    }
    if (steps.gates) {
      const ElementCost silu = cost_of(MatrixFunction::Silu);
      apply({"gate", "y = y * silu(x)", {silu.operations + 1, silu.special_operations}}, b);
    } else if (steps.multiplies_by_b) {
      apply({"multiply", "y = y * x"}, b);
    }
    store(problem_.c);
  }

  void load(RoleBuilder& role, const Place& at) const {
    for (const Operand& operand : operands_) {
      const Place from{operand.by_row ? at.row : 0,
                       operand.by_column ? at.column : 0,
                       {operand.by_row ? at.limit.row : kNoLimit,
                        operand.by_column ? at.limit.column : kNoLimit}};
      role.copy(from.copy(operand.load, loaded_));
    }
    const Count loads = std::ssize(operands_);
    if (problem_.function == RowFunction::Gather) {
      gather(role, at, loads);
    } else if (clear_) {
      sum_terms(role, at, loads);
    } else if (scale_b_) {
      role.loop("slot", terms_,
                [&](const Index& slot) { role.copy(at.copy(load_a_, loaded_, slot, slot)); });
      role.wait(loaded_, loads + terms_);
    } else {
      role.copy(at.copy(load_a_, loaded_));
      role.wait(loaded_, loads + 1);
    }
  }

  // No row can be asked for before its index has come.
  void gather(RoleBuilder& role, const Place& at, Count loads) const {
    const bool is_even = at.limit.row.is(kNoLimit);
    role.wait(loaded_, loads);
    role.loop("i", tile_.rows, [&](const Index& i) {
      const Index source = choose(is_even ? 1 : at.row + i < at.limit.row,
                                  gathered_row(at.row + i, problem_.k), problem_.k);
      role.copy({.spec = load_a_,
                 .in_tensor = {role.let("source", source), at.column},
                 .barrier = loaded_,
                 .in_buffer = {i, 0},
                 .limit = {is_even ? kNoLimit : problem_.k, at.limit.column}});
    });
    role.wait(loaded_, loads + tile_.rows);
  }

  void sum_terms(RoleBuilder& role, const Place& at, Count loads) const {
    role.vector(clear_);
    role.loop("first", 0, terms_, kTermsInFlight, [&](const Index& first) {
      const Index slots = role.let("slots", min(terms_ - first, kTermsInFlight));
      role.loop("slot", slots, [&](const Index& slot) {
        role.copy(at.copy(load_a_, loaded_, first + slot, slot));
      });
      role.wait(loaded_, first + slots + loads);
      role.loop("slot", slots, [&](const Index& slot) {
        role.vector(add_term_, {first + slot, slot});
      });
    });
  }

  void finish(RoleBuilder& role, const Place& at, const Index& matrix) const {
    for (const Step& step : steps_) {
      role.vector(step.vector);
      if (step.store) {
        role.copy(at.copy(step.store, {}, matrix));
      }
    }
  }

  void mix(RoleBuilder& role, const Place& at) const {
    role.loop("result", terms_, [&](const Index& result) {
      const Index first = role.let("first", result * (terms_ + 1));
      role.vector(scale_b_, {first + terms_});
      role.loop("slot", terms_, [&](const Index& slot) {
        role.vector(add_term_, {first + slot, slot});
      });
      finish(role, at, result);
    });
  }

  RowwiseProblem problem_;
  ShardedWork work_;
  Extent tile_;
  Count terms_;
  VectorId setup_;
  CopyId load_a_;
  std::vector<Operand> operands_;
  // Each load ends a phase of its own.
  BarrierId loaded_;
  VectorId clear_;
  VectorId add_term_;
  VectorId scale_b_;
  std::vector<Step> steps_;
};

// Operands stay packed until they are used, so a thread holds what it loads.
Count registers_of(const KernelRequest& request, const Launch& launch) {
  Bytes held;
  for (const CopySpec& copy : launch.copies) {
    held += copy.kind == CopyKind::Load ? launch.buffers[copy.buffer].size() : Bytes(0);
  }
  return kBaseRegisters + ceil_div(held.count(), kRegisterBytes * request.threads());
}

}  // namespace

void lower_rowwise(const KernelRequest& request, Program& program) {
  const ShardedWork work = rowwise_work_of(request, program.pes);
  const RowwiseProblem problem(request.workload, program, tile_of(request, work.largest()));
  problem.place(request, program);
  Launch launch{std::string(name_of(problem.function))};
  const RowwiseKernel kernel(request, problem, program, launch, work);
  const Workload& workload = request.workload;
  const Count wanted = workload.registers.value_or(registers_of(request, launch));
  Footprint& footprint = launch.footprint =
      small_footprint(request.machine(), *request.tiling.warps, wanted);
  footprint.scratchpad = Bytes(workload.smem_bytes.value_or(0));
  footprint.spills =
      workload.spills.value_or(request.machine().pe.registers ? wanted - footprint.registers : 0);
  const SpillTraffic spills(request.machine(), program, launch, footprint.warps,
                            {.loaded = footprint.spills, .stored = footprint.spills});
  launch.roles.push_back(kernel.worker(footprint.warps, spills));
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
