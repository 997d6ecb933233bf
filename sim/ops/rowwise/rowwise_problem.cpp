#include "sim/ops/rowwise/rowwise_problem.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

constexpr Count kMostMixed = 32;

void check_row_keys(const RowwiseKeys& keys) {
  const RowFunction function = *keys.function;
  const auto check = [&](std::string_view key, std::optional<Count> value, std::string_view use) {
    if (!value && !use.empty()) {
      throw Refusal(key, fmt::format("{} is missing. {} needs {}.", key, name_of(function), use));
    }
    if (value.value_or(1) != 1 && use.empty()) {
      throw Refusal(key, fmt::format("{} has no use in {}. Remove it.", key, name_of(function)));
    }
  };
  check("k", keys.k,
        function == RowFunction::Gather ? "the rows to choose from"
        : function == RowFunction::TopK ? "the number of values to keep"
        : function == RowFunction::WeightedSum || function == RowFunction::Mix
            ? "the number of terms"
            : "");
  check("head_dim", keys.head_dim, function == RowFunction::Rotary ? "a head's width" : "");
  if (function == RowFunction::TopK && *keys.k > *keys.n) {
    throw Refusal("k", fmt::format("k must be at most n, {}.", *keys.n));
  }
  if (function == RowFunction::Mix && *keys.k > kMostMixed) {
    throw Refusal("k", fmt::format("k must be at most {}, since a block holds every term of mix.",
                                   kMostMixed));
  }
  if (function == RowFunction::Rotary &&
      (*keys.head_dim % 2 != 0 || *keys.n % *keys.head_dim != 0)) {
    throw Refusal("head_dim", fmt::format("head_dim must be even and divide n, {}.", *keys.n));
  }
}

// Arithmetic that the function needs for each element of A. An exponential counts as one.
Count flops_each(RowFunction function) {
  constexpr std::array<Count, names_of(RowFunction{}).size()> kFlopsEach{
      0, 0, 1, 4, 7, 5, 8, 3, 1, 9, 4, 10, 5, 4, 2, 1, 9, 2};
  return kFlopsEach[static_cast<std::size_t>(function)];
}

std::optional<Placement> work_placement(const KernelRequest& request, const PeSet& pes) {
  using enum Sharding;
  const RowwiseKeys& keys = rowwise_keys(request.workload);
  const auto& given = request.tiling.own<RowwisePlacement>();
  std::optional<Placement> work = acting(request, pes, given.c);
  if (const auto operand =
          acting(request, pes, given.a || !steps_of(*keys.function).has_b() ? given.a : given.b);
      operand && !work) {
    work = keeping(*operand, {ColumnWise, BlockWise}, RowWise);
  }
  const Count together = columns_together(keys);
  for (std::size_t level = 0; work && together > 1 && level < work->size(); ++level) {
    const auto holders = static_cast<Level>(level + 1);
    const auto parts_columns = [&](Span<int> group) {
      const Span<Count> columns =
          pes.shard_of(group.begin, {*keys.m, *keys.n}, down_to(*work, holders)).columns;
      return columns.end % together != 0;
    };
    if (std::ranges::any_of(pes.groups(holders), parts_columns)) {
      (*work)[level] = RowWise;
    }
  }
  return work;
}

}  // namespace

Count terms_of(const RowwiseKeys& keys) {
  const bool sums = keys.function == RowFunction::WeightedSum || keys.function == RowFunction::Mix;
  return sums ? keys.k.value_or(1) : 1;
}

Count columns_together(const RowwiseKeys& keys) {
  const bool whole_rows = steps_of(*keys.function).norm || keys.function == RowFunction::TopK;
  return whole_rows ? *keys.n : keys.head_dim.value_or(1);
}

ShardedWork rowwise_work_of(const KernelRequest& request, const PeSet& pes) {
  const RowwiseKeys& keys = rowwise_keys(request.workload);
  check_row_keys(keys);
  return {pes, {.extent = {*keys.m, *keys.n}}, work_placement(request, pes)};
}

RowSteps steps_of(RowFunction function) {
  switch (function) {
    case RowFunction::Add:
      return {.adds_b = true};
    case RowFunction::RmsNorm:
    case RowFunction::AddRmsNorm:
      return {.adds_b = function == RowFunction::AddRmsNorm, .norm = RowFunction::RmsNorm};
    case RowFunction::LayerNorm:
    case RowFunction::AddLayerNorm:
      return {.adds_b = function == RowFunction::AddLayerNorm, .norm = RowFunction::LayerNorm};
    case RowFunction::Relu:
      return {.activation = RowFunction::Relu};
    case RowFunction::Gelu:
    case RowFunction::GatedGelu:
      return {.activation = RowFunction::Gelu,
              .multiplies_by_b = function == RowFunction::GatedGelu};
    case RowFunction::Silu:
    case RowFunction::GatedSilu:
      return {.activation = RowFunction::Silu,
              .multiplies_by_b = function == RowFunction::GatedSilu};
    case RowFunction::Multiply:
      return {.multiplies_by_b = true};
    case RowFunction::GatedRmsNorm:
      return {.norm = RowFunction::RmsNorm, .multiplies_by_b = true, .gates = true};
    case RowFunction::Mix:
      return {.adds_b = true};
    default:
      return {};
  }
}

RowwiseProblem::RowwiseProblem(const Workload& workload, Program& program, Extent tile)
    : function(*rowwise_keys(workload).function),
      steps(steps_of(function)),
      m(*rowwise_keys(workload).m),
      n(*rowwise_keys(workload).n),
      k(rowwise_keys(workload).k.value_or(1)),
      terms(terms_of(rowwise_keys(workload))) {
  check_row_keys(rowwise_keys(workload));
  const auto input = [&](const char* name, Extent extent, Extent granule, Count batch = 1) {
    return program.tensors.add({name, workload.dtype, batch, extent, Contents::Input, granule});
  };
  const auto output = [&](const char* name, Dtype dtype, Extent extent, Extent granule) {
    return program.tensors.add({name, dtype, 1, extent, Contents::Undefined, granule});
  };
  const auto add_table = [&](Dtype dtype, Count width) {
    table =
        program.tensors.add({"table", dtype, 1, {m, width}, Contents::Input, {tile.rows, width}});
  };
  a = function == RowFunction::Gather ? input("A", {k, n}, {1, tile.columns})
                                      : input("A", {m, n}, tile, terms);
  c = function == RowFunction::TopK
          ? output("C", workload.dtype_of_output(), {m, k}, {tile.rows, k})
          : output("C", workload.dtype_of_output(), {m, n}, tile);
  if (steps.has_b()) {
    b = input("B", {m, n}, tile);
  }
  if (steps.norm) {
    scale = input("scale", {1, n}, {1, n});
  }
  if (steps.norm == RowFunction::LayerNorm) {
    shift = input("shift", {1, n}, {1, n});
  }
  if (steps.norm && steps.adds_b) {
    sum = output("sum", workload.dtype, {m, n}, tile);
  }
  if (function == RowFunction::Gather) {
    add_table(Dtype::I32, 1);
  } else if (function == RowFunction::Rotary) {
    add_table(workload.dtype, *rowwise_keys(workload).head_dim);
  } else if (function == RowFunction::WeightedSum) {
    add_table(Dtype::F32, k);
  }
  const bool mixes = function == RowFunction::Mix;
  if (mixes) {
    add_table(Dtype::F32, k * (k + 1));
    program.tensors[c].batch = k;
  }
  program.useful_flops = checked_product({m, n, terms, mixes ? k + 1 : 1, flops_each(function)},
                                         "the number of FLOPs");
  program.compute_dtype = Dtype::F32;
}

void RowwiseProblem::place(const KernelRequest& request, Program& program) const {
  const auto& given = request.tiling.own<RowwisePlacement>();
  put(request, program, a, given.a);
  put(request, program, b, given.b);
  put(request, program, c, given.c);
  put(request, program, sum, given.c);
  if (const std::optional<Placement> work = work_placement(request, program.pes)) {
    put(request, program, scale, keeping(*work, {}, Sharding::Replicate));
    put(request, program, shift, keeping(*work, {}, Sharding::Replicate));
    put(request, program, table, keeping(*work, {Sharding::RowWise}, Sharding::Replicate));
  }
}

}  // namespace tilesim
