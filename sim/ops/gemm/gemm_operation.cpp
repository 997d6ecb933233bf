#include "sim/ops/gemm/gemm_operation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/ops/gemm/block_mapper.hpp"
#include "sim/ops/gemm/composite/composite_mapper.hpp"
#include "sim/ops/gemm/composite/work_split.hpp"
#include "sim/ops/gemm/dequantisation.hpp"
#include "sim/ops/gemm/gemm_candidates.hpp"
#include "sim/ops/gemm/gemm_problem.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/steps/program_operation.hpp"
#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

void check_gemm(Workload& workload) {
  auto& gemm = workload.parts.get<GemmKeys>();
  std::erase(gemm.epilogue, EpilogueStep::None);
  check_scales(workload);
  if (gemm.groups.empty()) {
    return;
  }
  const Count rows = std::reduce(gemm.groups.begin(), gemm.groups.end());
  if (rows == 0) {
    refuse_key("groups", "has no rows. Give at least one group some.");
  }
  if (gemm.m.value_or(rows) != rows) {
    refuse_key("m", fmt::format("must be absent, or the sum of groups, {}.", rows));
  }
  if (gemm.batch.value_or(1) != 1 || gemm.broadcast_a) {
    refuse_key("groups", "cannot go with batch or broadcast_a. List every group instead.");
  }
}

void check_gemm_style(const Style& style) {
  if (gemm_style(style).schedule.allowed.empty()) {
    refuse_key("schedule.allowed", "is empty. List at least one schedule.");
  }
}

// Declaring a problem's tensors counts its FLOPs; the granules do not matter here.
Work gemm_work(const Workload& workload) {
  Program program;
  const GemmProblem problem(workload, program, {}, {}, {});
  return work_of(program);
}

std::string describe_gemm(const Workload& workload) {
  const GemmKeys& gemm = gemm_keys(workload);
  const Count batch = gemm.batch_size();
  return fmt::format("{} {}x{}x{}, {}", batch == 1 ? "gemm" : counted(batch, "gemm") + " of",
                     gemm.groups.empty() ? print(*gemm.m) : "(" + describe_span(gemm.groups) + ")",
                     *gemm.n, *gemm.k, describe_gemm_types(workload));
}

std::string describe_gemm_tiling(const Tiling& tiling) {
  const GemmTiling& own = gemm_tiling(tiling);
  std::vector<std::string> parts = describe_sizes(tiling);
  const auto add_if = [&](bool wanted, const std::string& part) {
    if (wanted) {
      parts.push_back(part);
    }
  };
  add_if(own.group_m.has_value(), "group_m " + print_value(own.group_m));
  add_if(own.group_n.has_value(), "group_n " + print_value(own.group_n));
  add_if(own.cluster().area() > 1,
         fmt::format("clusters {}x{}", print_value(own.cluster_m), print_value(own.cluster_n)));
  add_if(own.schedule.has_value(),
         print_value(own.schedule) +
             (own.schedule == Schedule::SplitK ? " " + print_value(own.split_k) : ""));
  add_if(own.fixup.has_value(), print_value(own.fixup) + " fix-up");
  return joined(parts);
}

std::optional<std::string> schedule_mismatch(const Workload& workload, const Style& style) {
  const GemmTiling& given = gemm_tiling(workload.tiling);
  const std::optional<Schedule> schedule =
      given.split_k.value_or(1) > 1 ? Schedule::SplitK : given.schedule;
  if (schedule && std::ranges::count(gemm_style(style).schedule.allowed, *schedule) == 0) {
    return fmt::format("{} has no {} schedule.", style.name, name_of(*schedule));
  }
  return std::nullopt;
}

std::optional<std::string> gemm_mismatch(const Machine& machine, const Workload& workload,
                                         const Style& style) {
  if (auto reason = schedule_mismatch(workload, style)) {
    return reason;
  }
  const GemmKeys& gemm = gemm_keys(workload);
  const Count m = gemm.groups.empty() ? *gemm.m : std::ranges::max(gemm.groups);
  const bool stores_by_tma = style.stores.method == CopyMethod::Tma;
  return tma_mismatch(machine, style,
                      {size_of(workload.dtype, gemm.transpose_a ? m : *gemm.k),
                       size_of(workload.dtype_of_b(), gemm.transpose_b ? *gemm.k : *gemm.n),
                       size_of(workload.dtype_of_output()) * (stores_by_tma ? *gemm.n : 0)});
}

// A variant for a type is the library's own choice for a plain product, in which integers stay
// integers. Every variant is built around accumulators in registers.
std::optional<Setting> gemm_variant(const Machine& machine, const Workload& workload,
                                    const Style& style) {
  const GemmStyle& own = gemm_style(style);
  const auto named = [&](std::string_view key, const std::string& name) -> std::optional<Setting> {
    if (name.empty() || in_tensor_memory(machine.pe, MmaMethod::Async)) {
      return std::nullopt;
    }
    return Setting{name, style.settings.origin_of(fmt::format("variants.{}", key))};
  };
  const Dequantisation plan(workload, machine, style);
  if (plan.scales_products()) {
    return named("scaled", own.scaled_variant);
  }
  if (plan.unpacks_only_b()) {
    return named("unpacking", own.unpacking_variant);
  }
  const auto variant = own.variants.find(workload.dtype);
  const bool is_plain = workload.dtype_of_b() == workload.dtype && !has_scales(workload) &&
                        is_integer(workload.dtype) == is_integer(workload.dtype_of_output());
  if (variant == own.variants.end() || !is_plain ||
      !chosen_keys(workload.tiling, kernel_parameters_of).empty()) {
    return std::nullopt;
  }
  return named(name_of(workload.dtype), variant->second);
}

std::optional<std::string> composite_mismatch(const Machine& machine, const Workload& workload,
                                              const Style& style) {
  if (workload.parts.find<GemmKeys>() == nullptr) {
    return std::nullopt;
  }
  const std::optional<std::string> reason = schedule_mismatch(workload, style);
  return reason ? reason : tma_mismatch(machine, style);
}

std::vector<Tiling> candidates_unless_steps(const TilingRequest& request) {
  if (needs_its_steps(request.topology, request.workload)) {
    throw Refusal("kernel", fmt::format("{} is a style for GEMMs, and on {} the steps are more "
                                        "than that. Name a composite style.",
                                        request.style.name, request.topology.machine.name));
  }
  return mapped_or<map_gemm_blocks, gemm_candidates>(request);
}

// Where PEs have no threads, a GEMM is composite, unless its keys are those of a GPU's blocks.
std::optional<std::string> other_default(const Topology& topology, const Workload& workload,
                                         const Style& style) {
  const Machine& machine = topology.machine;
  Tiling of_blocks = workload.tiling;
  of_blocks.tile_m = of_blocks.tile_n = of_blocks.tile_k = of_blocks.stages = std::nullopt;
  if (!machine.pe.registers && !machine.settings.values.contains("styles.gemm") &&
      chosen_keys(of_blocks, kernel_parameters_of).empty() && !gemm_keys(workload).blocks) {
    return "composite";
  }
  return style_for_steps(topology, workload, style);
}

// None of these kernels is grouped. Equal groups are a batch, unless a tiling is given for them.
// The library decides itself how many blocks it launches.
GpuStyles gpu_gemms(const Workload& workload) {
  const GemmKeys& gemm = gemm_keys(workload);
  const bool is_tiled = !chosen_keys(workload.tiling, kernel_parameters_of).empty();
  if (!rows_of_each(workload) || (is_tiled && !gemm.groups.empty())) {
    return {};
  }
  const bool is_mixed = is_packed(workload.dtype_of_b()) && size_of(workload.dtype) > Bytes(1);
  const char* const library = is_mixed ? "mixed_input" : "cublas";
  return {gemm.blocks ? "" : library, {"cuda_tma", "cuda_async"}};
}

KernelTraits composite_traits(const Workload& /*workload*/, const Style& style,
                              const Tiling& /*tiling*/) {
  KernelTraits traits;
  if (!gemm_style(style).family.bands.empty()) {
    traits.reads = {"pe.matrix.rows"};
  }
  return traits;
}

KernelTraits gemm_traits(const Workload& workload, const Style& style, const Tiling& tiling) {
  const GemmKeys& gemm = gemm_keys(workload);
  const GemmTiling& own = gemm_tiling(tiling);
  KernelTraits traits = composite_traits(workload, style, tiling);
  traits.independent_blocks = true;
  // An empty group leaves its B unread.
  traits.reads_all_inputs = gemm.groups.empty();
  // Each block then takes all the steps of one tile.
  traits.is_plain = traits.opening_tells_all = own.schedule == Schedule::DataParallel;
  traits.identical_blocks = traits.is_plain && gemm.groups.empty() &&
                            *gemm.m % (*tiling.tile_m * *own.cluster_m) == 0 &&
                            *gemm.n % (*tiling.tile_n * *own.cluster_n) == 0;
  return traits;
}

std::optional<std::string> layout_caveat(const Machine& machine, const Program& program) {
  const MmaSpec& mma = *program.launches.front().mmas.begin();
  if (machine.pe.matrix.any_layout || mma.method != MmaMethod::Async ||
      size_of(mma.dtype) == size_of(Dtype::F16) || (!mma.transpose_a && mma.transpose_b)) {
    return std::nullopt;
  }
  return fmt::format(
      "The matrix unit reads {} only K-major, which is transpose_a: 0 and transpose_b: 1. In this "
      "layout threads transpose each tile. Triton does that several times more slowly than "
      "the best kernels.",
      name_of(mma.dtype));
}

}  // namespace

std::string describe_gemm_types(const Workload& workload) {
  std::string text(name_of(workload.dtype));
  const GemmKeys& gemm = gemm_keys(workload);
  if (is_packed(workload.dtype_of_b()) && workload.dtype_of_b() != workload.dtype) {
    text += fmt::format(" by {}", name_of(workload.dtype_of_b()));
  }
  if (const std::optional<Count> group = gemm.b_scale_k ? gemm.b_scale_k : gemm.a_scale_k) {
    text += fmt::format(" in groups of {}", *group);
  }
  return text;
}

Dtype gemm_output_dtype(const Workload& workload) {
  const bool is_scaled = workload.parts.find<GemmKeys>() != nullptr && has_scales(workload);
  return is_integer(workload.dtype) && is_integer(workload.dtype_of_b()) && !is_scaled
             ? Dtype::I32
             : widened_dtype(workload);
}

Lowering gemm_lowering() {
  return {.name = "gemm",
          .lower = lower_gemm,
          .default_style = "generic_gemm",
          .gpu_styles = gpu_gemms,
          .style = Parts::of<GemmStyle>(),
          .check_style = check_gemm_style,
          .needs = {"tile_m", "tile_n", "tile_k", "stages", "warps"},
          .mismatch = gemm_mismatch,
          .variant = gemm_variant,
          .candidates = candidates_unless_steps,
          .tune_space = both_breadths_or<map_gemm_blocks, gemm_tune_space>,
          .traits = gemm_traits,
          .describe = describe_gemm_tiling,
          .caveat = layout_caveat};
}

Lowering composite_lowering() {
  return {.name = std::string(kCompositeLowering),
          .lower = lower_composite_gemm,
          .style = Parts::of<GemmStyle>(),
          .check_style = check_gemm_style,
          .needs = {"tile_m", "tile_n", "tile_k", "stages"},
          .mismatch = composite_mismatch,
          .candidates =
              [](const TilingRequest& request) { return mapped_composites(request, Breadth::Run); },
          .tune_space = both_breadths<mapped_composites>,
          .traits = composite_traits,
          .describe = describe_gemm_tiling};
}

Operation gemm_operation() {
  return {.name = "gemm",
          .keys = Parts::of<GemmKeys>(),
          .lowerings = {gemm_lowering(), composite_lowering()},
          .work = gemm_work,
          .describe = describe_gemm,
          .reference = expect_gemm,
          .tiling = Parts::of<GemmTiling, GemmPlacement, CompositeMapping>(),
          .shared_keys = {"b_dtype", "tile_k", "stages"},
          .stand_ins = {{"m", "groups"}},
          .check = check_gemm,
          .output_dtype = gemm_output_dtype,
          .substitute = other_default,
          .verdict = schedule_verdict,
          .plain_choices = {{"cluster_m", "1"}, {"cluster_n", "1"}},
          .packed_keys = {"dtype", "b_dtype"}};
}

}  // namespace tilesim
