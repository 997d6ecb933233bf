#include "sim/ops/experts/experts_operation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "sim/ops/gemm/block_mapper.hpp"
#include "sim/ops/gemm/dequantisation.hpp"
#include "sim/ops/gemm/gemm_candidates.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

Workload grouped_gemm(const Workload& experts, Count n, Count k) {
  Workload gemm = experts;
  gemm.op = find_operation("gemm");
  gemm.out_dtype = experts.dtype_of_output();
  gemm.parts = Parts::of<GemmKeys>();
  auto& shape = gemm.parts.get<GemmKeys>() = experts_keys(experts).gemm;
  shape.m.reset();
  shape.n = n;
  shape.k = k;
  shape.transpose_b = true;
  return gemm;
}

void check_groups(const ExpertsKeys& keys) {
  const std::vector<Count>& groups = keys.gemm.groups;
  const Count rows = std::reduce(groups.begin(), groups.end());
  if (keys.ep > 1 || keys.routing.kind != Routing{}.kind) {
    refuse_key("groups", "cannot go with ep or routing, whose place it takes. Remove either.");
  }
  if (rows == 0 || rows > *keys.gemm.m * keys.top_k || std::ranges::max(groups) > *keys.gemm.m) {
    refuse_key("groups", fmt::format("must each be at most m, {}, and sum to between 1 and m times "
                                     "top_k, {}.",
                                     *keys.gemm.m, *keys.gemm.m * keys.top_k));
  }
}

void check_experts(Workload& workload) {
  auto& keys = workload.parts.get<ExpertsKeys>();
  std::erase(keys.gemm.epilogue, EpilogueStep::None);
  if (!std::ranges::all_of(keys.gemm.epilogue, [](EpilogueStep step) {
        return step == EpilogueStep::Bias || step == EpilogueStep::Dequantize;
      })) {
    refuse_key("epilogue", "may hold only bias and dequantize. For the activation, set function.");
  }
  if (!steps_of(keys.function).activation) {
    refuse_key("function", "must be relu, gelu, silu, gated_gelu or gated_silu.");
  }
  if (const Dtype wide = workload.dtype_of_output();
      is_integer(wide) || size_of(wide) == Bytes(1)) {
    refuse_key("out_dtype", "is also the type of the tokens, and must be f16, bf16 or f32.");
  }
  for (const auto& [key, value] : {std::pair{"top_k", keys.top_k}, {"ep", keys.ep}}) {
    if (value > keys.experts.value_or(value)) {
      refuse_key(key, fmt::format("must be at most experts, {}.", *keys.experts));
    }
  }
  if (real(*keys.gemm.m * keys.top_k) > kDimension.high) {
    refuse_key("m", "times top_k must be at most 2^30. Lower either.");
  }
  if (keys.routing.skew != Routing{}.skew && keys.routing.kind != RoutingKind::Skewed) {
    refuse_key("skew", "needs routing: skewed.");
  }
  if (keys.gemm.groups.empty()) {
    keys.gemm.groups = loads_as_dealt(
        fullest_share({*keys.gemm.m, *keys.experts, keys.top_k, keys.routing}, keys.ep));
  } else {
    check_groups(keys);
  }
  check_scales(up_projection(workload));
}

// The tokens, their results, and the weights of the experts that get any.
Work experts_work(const Workload& workload) {
  const GemmKeys& layer = experts_keys(workload).gemm;
  const Count busy = std::ssize(layer.groups) - std::ranges::count(layer.groups, 0);
  Work work{0, size_of(workload.dtype_of_output(), 2 * *layer.m * *layer.k)};
  for (const Workload& gemm : {up_projection(workload), down_projection(workload)}) {
    work.flops = checked_sum(work.flops, work_of(gemm).flops, "the number of FLOPs");
    work.tensors += size_of(gemm.dtype_of_b(), *gemm_keys(gemm).n * *gemm_keys(gemm).k) * busy;
  }
  return work;
}

std::string describe_experts(const Workload& workload) {
  const ExpertsKeys& keys = experts_keys(workload);
  const GemmKeys& layer = keys.gemm;
  return fmt::format("{} of {}x{} for {}, top {}, with {} rows each, {}",
                     counted(std::ssize(layer.groups), "expert"), *layer.k, *layer.n,
                     counted(*layer.m, "token"), keys.top_k, describe_span(layer.groups),
                     describe_gemm_types(up_projection(workload)));
}

std::optional<std::string> experts_mismatch(const Machine& machine, const Workload& workload,
                                            const Style& style) {
  const auto reason = gemm_lowering().mismatch(machine, up_projection(workload), style);
  return reason ? reason : gemm_lowering().mismatch(machine, down_projection(workload), style);
}

// What vLLM and SGLang call: only CUTLASS multiplies 4-bit activations.
GpuStyles gpu_experts(const Workload& workload) {
  if (is_packed(workload.dtype)) {
    return {.tiled = {"cutlass_experts"}};
  }
  return {.tiled = {is_packed(workload.dtype_of_b()) ? "marlin_experts" : "triton_experts"}};
}

// Each expert lies whole in a PE or a cube, or is cut over all. A GEMM's input is another launch's
// result, so it has no replicas.
std::vector<Tiling> map_experts(const TilingRequest& request, Breadth breadth) {
  using enum Sharding;
  Workload gemm = up_projection(request.workload);
  Style style = request.style;
  style.lowering = &gemm.op->lowerings.front();
  const auto& given = request.workload.tiling.own<GemmPlacement>();
  const bool is_placed = places_within_sips(request.topology.machine, gemm);
  std::vector<Tiling> tilings;
  for (const Placement& cut : {Placement{BatchWise, BatchWise, ColumnWise},
                               at_every_level(BatchWise), at_every_level(ColumnWise)}) {
    if (is_placed) {
      const Placement c = given.c.value_or(cut);
      gemm.tiling.own<GemmPlacement>() = {
          given.a.value_or(keeping(c, {RowWise, BatchWise}, Interleaved)), given.b, c};
    }
    std::vector<Tiling> mapped = map_gemm_blocks({request.topology, gemm, style}, breadth);
    mapped.resize(is_placed && breadth == Breadth::Run ? 1 : mapped.size());
    for (const Tiling& tiling : mapped) {
      add_if_new(tilings, tiling);
    }
    if (!is_placed || given.c) {
      break;
    }
  }
  return tilings;
}

std::vector<Tiling> listed_for_experts(const TilingRequest& request) {
  return gemm_candidates({request.topology, up_projection(request.workload), request.style});
}

// Engines do not search as they run. This takes the shortest listed tile that holds the expert of a
// typical row, or else the tallest, as far as they can run.
std::vector<Tiling> tile_by_load(const TilingRequest& request) {
  double rows = 0;
  double squares = 0;
  for (const Count load : experts_keys(request.workload).gemm.groups) {
    rows += real(load);
    squares += real(load) * real(load);
  }
  std::vector<Tiling> tilings = listed_for_experts(request);
  const Count tallest = experts_keys(request.workload).gemm.a_scale_k
                            ? request.style.own<ExpertsStyle>().scaled_tile_m.value_or(kNoLimit)
                            : kNoLimit;
  std::ranges::stable_sort(tilings, {}, [&](const Tiling& tiling) {
    const double spare = real(*tiling.tile_m) - squares / rows;
    return std::tuple{*tiling.tile_m > tallest, spare < 0, std::abs(spare)};
  });
  const auto runs = std::ranges::find_if(tilings, [&](const Tiling& tiling) {
    try {
      lower({request.topology, request.workload, request.style, tiling});
      return true;
    } catch (const Refusal&) {
      return false;
    }
  });
  return runs == tilings.end() ? tilings : std::vector{*runs};
}

std::vector<Tiling> experts_tune_space(const TilingRequest& request) {
  std::vector<Tiling> tilings = tile_by_load(request);
  for (const Tiling& tiling : listed_for_experts(
           {request.topology, request.workload, with_all_candidates(request.style)})) {
    add_if_new(tilings, tiling);
  }
  return tilings;
}

}  // namespace

Workload up_projection(const Workload& experts) {
  const ExpertsKeys& keys = experts_keys(experts);
  const Count matrices = steps_of(keys.function).multiplies_by_b ? 2 : 1;
  return grouped_gemm(experts, matrices * *keys.gemm.n, *keys.gemm.k);
}

Workload down_projection(const Workload& experts) {
  const GemmKeys& layer = experts_keys(experts).gemm;
  return grouped_gemm(experts, *layer.k, *layer.n);
}

bool quantises(const Workload& experts) {
  return size_of(experts.dtype) != size_of(experts.dtype_of_output()) ||
         experts_keys(experts).gemm.a_scale_k;
}

double activation_gain(const Workload& experts) {
  return 4 / std::sqrt(real(*experts_keys(experts).gemm.k));
}

Operation experts_operation() {
  const Lowering gemm = gemm_lowering();
  return {.name = "experts",
          .keys = Parts::of<ExpertsKeys>(),
          .lowerings = {{.name = "experts",
                         .lower = lower_experts,
                         .default_style = "generic_experts",
                         .gpu_styles = gpu_experts,
                         .style = Parts::of<GemmStyle, ExpertsStyle>(),
                         .check_style = gemm.check_style,
                         .needs = gemm.needs,
                         .mismatch = experts_mismatch,
                         .candidates = mapped_or<map_experts, tile_by_load>,
                         .tune_space = both_breadths_or<map_experts, experts_tune_space>,
                         .describe = gemm.describe}},
          .work = experts_work,
          .describe = describe_experts,
          .reference = expect_experts,
          .tiling = Parts::of<GemmTiling, GemmPlacement>(),
          .shared_keys = {"b_dtype", "tile_k", "stages"},
          .stand_ins = {{"experts", "groups"}},
          .check = check_experts,
          .plain_choices = {{"cluster_m", "1"}, {"cluster_n", "1"}},
          .packed_keys = {"dtype", "b_dtype"}};
}

}  // namespace tilesim
