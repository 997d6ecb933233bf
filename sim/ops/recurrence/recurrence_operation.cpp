#include "sim/ops/recurrence/recurrence_operation.hpp"

#include <fmt/core.h>

#include "sim/ops/recurrence/recurrence_problem.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kStateUpdate = "state_update";
// Up to so many new tokens, taking them one by one may be faster than a chunk.
constexpr Count kFewTokens = 32;
constexpr Count kShortestChunk = 32;
constexpr Count kLongestChunk = 256;

void check_recurrence(Workload& workload) {
  const Recurrence shape(workload);
  const Count batch = workload.own<SequenceKeys>().batch;
  if (shape.heads % shape.key_heads != 0) {
    refuse_key(shape.is_mamba ? "groups" : "q_heads",
               fmt::format("must divide {}, {}.", shape.is_mamba ? "q_heads" : "v_heads",
                           shape.heads / batch));
  }
  const Dtype state = workload.own<StateKeys>().dtype;
  if (state != Dtype::F32 && state != Dtype::F16 && state != Dtype::Bf16) {
    refuse_key("state_dtype", "must be f32, f16 or bf16.");
  }
}

Work recurrence_work(const Workload& workload) {
  Program program;
  const RecurrenceProblem problem(workload, program);
  return work_of(program);
}

std::string describe_recurrence(const Workload& workload) {
  const Recurrence shape(workload);
  const Count batch = workload.own<SequenceKeys>().batch;
  const std::string kind =
      shape.is_mamba ? "Mamba-2"
                     : fmt::format("{} with {}", shape.delta ? "delta rule" : "linear attention",
                                   shape.decay == Decay::None
                                       ? "no decay"
                                       : fmt::format("a decay for each {}", name_of(shape.decay)));
  return fmt::format("{}, {} of {}, {} on {}, states of {}x{}, {}", kind,
                     counted(batch, "sequence"), counted(shape.tokens, "new token"),
                     counted(shape.heads / batch, "head"), shape.key_heads / batch, shape.key_dim,
                     shape.value_dim, name_of(workload.dtype));
}

std::vector<std::string_view> scan_or_update(const Workload& workload) {
  const std::string_view scan = workload.op->lowerings.front().name;
  const Count tokens = *workload.own<SequenceKeys>().seq_q;
  if (tokens > kFewTokens || workload.tiling.tile_m) {
    return {scan};
  }
  return tokens == 1 ? std::vector{kStateUpdate} : std::vector{kStateUpdate, scan};
}

std::vector<Tiling> map_recurrence(const TilingRequest& request, Breadth breadth) {
  const Recurrence shape(request.workload);
  const bool scans = request.style.lowering->name != kStateUpdate;
  const Bytes keys = size_of(request.workload.dtype) * shape.key_heads * shape.tokens;
  BlockChoices choices{.placement = [&](const Placement& work, const PeSet& pes) {
    // The delta rule's first launch takes each head of Q and K once.
    const bool are_shared = !(scans && shape.delta) && (shape.group() > 1 || !scans);
    return SequencePlacement{are_shared ? shared_input_beside(work, pes, request.topology.machine,
                                                              shape.key_heads, keys * shape.key_dim)
                                        : work,
                             work, work};
  }};
  choices.cuts = {Sharding::BatchWise, scans ? Sharding::RowWise : Sharding::ColumnWise,
                  Sharding::Interleaved};
  for (const Count chunk : doublings(kShortestChunk, scans ? shape.tokens : 1, kLongestChunk)) {
    for (const Count parts : {1, 2, 4, 8}) {
      Tiling tiling = request.style.open_tiling();
      tiling.tile_m = scans ? std::optional(chunk) : std::nullopt;
      tiling.tile_n = ceil_div(shape.value_dim, parts);
      tiling.stages = scans && !shape.is_mamba ? std::optional<Count>(2) : std::nullopt;
      tiling.warps = 4;
      choices.tilings.push_back(tiling);
    }
  }
  return map_blocks(request, breadth, choices);
}

KernelTraits recurrence_traits(const Workload& workload, const Style& /*style*/,
                               const Tiling& /*tiling*/) {
  return {
      .independent_blocks = true, .reads_all_inputs = true, .depth = Recurrence(workload).key_dim};
}

Operation recurrence_operation(std::string name, Parts keys, std::string scan_name,
                               std::string scan_style, std::vector<std::string_view> needs) {
  const Lowering scan{.name = std::move(scan_name),
                      .lower = lower_chunked_scan,
                      .default_style = std::move(scan_style),
                      .needs = std::move(needs),
                      .candidates = mapped_or<map_recurrence, listed_tilings>,
                      .tune_space = both_breadths_or<map_recurrence, all_listed_tilings>,
                      .traits = recurrence_traits};
  Lowering update = scan;
  update.name = kStateUpdate;
  update.lower = lower_state_update;
  update.default_style = "triton_state_update";
  update.needs = {"tile_n", "warps"};
  return {.name = std::move(name),
          .keys = std::move(keys),
          .lowerings = {scan, update},
          .work = recurrence_work,
          .describe = describe_recurrence,
          .reference = expect_recurrence,
          .tiling = Parts::of<SequencePlacement>(),
          .check = check_recurrence,
          .default_lowerings = scan_or_update};
}

}  // namespace

Operation linear_attention_operation() {
  Operation operation = recurrence_operation(
      "linear_attention", Parts::of<SequenceKeys, LinearAttentionKeys, StateKeys>(), "chunked_scan",
      "triton_chunked", {"tile_m", "tile_n", "stages", "warps"});
  operation.shared_keys = {"stages"};
  return operation;
}

Operation mamba2_operation() {
  return recurrence_operation("mamba2", Parts::of<SequenceKeys, MambaKeys, StateKeys>(), "ssd_scan",
                              "triton_ssd", {"tile_m", "tile_n", "warps"});
}

}  // namespace tilesim
