#include "sim/ops/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "sim/base/errors.hpp"
#include "sim/ops/homes.hpp"
#include "sim/ops/kernel_parts.hpp"
#include "sim/ops/operation.hpp"
#include "sim/program/facts.hpp"
#include "sim/program/occupancy.hpp"
#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

void check_limits(const KernelRequest& request) {
  const StyleLimits& limits = request.style.limits;
  const Tiling& tiling = request.tiling;
  const std::string& name = request.style.name;
  for (const auto& [key, value] :
       {std::pair{"tile_m", tiling.tile_m}, std::pair{"tile_n", tiling.tile_n},
        std::pair{"tile_k", tiling.tile_k}, std::pair{"warps", tiling.warps}}) {
    if (limits.powers_of_two && !std::has_single_bit(static_cast<std::size_t>(value.value_or(1)))) {
      throw Refusal(key, fmt::format("{} is {}; {} needs a power of two.", key, *value, name));
    }
  }
  if (tiling.tile_m.value_or(0) % limits.tile_m_multiple != 0) {
    throw Refusal("tile_m", fmt::format("tile_m is {}; {} needs a multiple of {}.", *tiling.tile_m,
                                        name, limits.tile_m_multiple));
  }
  const bool has_fewest = !limits.warps.empty() && tiling.warps == std::ranges::min(limits.warps);
  if (!request.workload.tiling.warps && !has_fewest &&
      tiling.warps.value_or(0) * limits.rows_per_warp > tiling.tile_m.value_or(0)) {
    throw Refusal("tile_m", fmt::format("tile_m is {}; {} needs {} rows for each of {}.",
                                        print_value(tiling.tile_m), name, limits.rows_per_warp,
                                        counted(*tiling.warps, "warp")));
  }
  // Attention has no tile_k, and sums over tile_n keys.
  const char* const k_key = tiling.tile_k ? "tile_k" : "tile_n";
  const Count least_k = limits.min_mma_k * (size_of(request.workload.dtype) == Bytes(1) ? 2 : 1);
  if (const Count k = tiling.tile_k.value_or(tiling.tile_n.value_or(least_k)); k < least_k) {
    throw Refusal(k_key, fmt::format("{} is {}; {} needs at least {} in {}.", k_key, k, name,
                                     least_k, name_of(request.workload.dtype)));
  }
  if (tiling.stages.value_or(limits.min_stages) < limits.min_stages) {
    throw Refusal("stages", fmt::format("stages is {}; {} needs at least {}.", *tiling.stages, name,
                                        limits.min_stages));
  }
  if (!limits.warps.empty() && std::ranges::count(limits.warps, tiling.warps) == 0) {
    throw Refusal("warps", fmt::format("warps is {}; {} needs {}.", tiling.warps.value_or(0), name,
                                       print_value(limits.warps)));
  }
}

// The way out of a tiling that overflows shared memory.
std::string advice_on_stages(KernelRequest request) {
  for (Count stages = request.tiling.stages.value_or(0) - 1;
       stages >= request.style.limits.min_stages; --stages) {
    request.tiling.stages = stages;
    try {
      build_program(request);
      return fmt::format("At most {} fit{}.", stages, stages == 1 ? "s" : "");
    } catch (const Refusal&) {
      continue;
    }
  }
  return "Use smaller tiles.";
}

std::string describe_tiles(const KernelRequest& request) {
  const Tiling& tiling = request.tiling;
  const std::optional<Count> depth =
      tiling.tile_k ? tiling.tile_k : traits_of(request.workload, request.style, tiling).depth;
  return fmt::format("{} of {}x{}{} {} need{}", counted(tiling.stages.value_or(1), "stage"),
                     print_value(tiling.tile_m), print_value(tiling.tile_n),
                     depth ? fmt::format("x{}", *depth) : "", name_of(request.workload.dtype),
                     tiling.stages.value_or(1) == 1 ? "s" : "");
}

// `room` ends the sentence that says how much shared memory there is.
Program build_or_advise(const KernelRequest& request, std::string_view room) {
  try {
    return build_program(request);
  } catch (const ScratchpadOverflow& overflow) {
    throw Refusal(request.tiling.stages.value_or(1) > 1 ? "stages" : "tile_m",
                  fmt::format("{} {} B of shared memory; {} has {}{}. {}", describe_tiles(request),
                              with_commas(overflow.needed().count()), request.machine().name,
                              with_commas(request.machine().pe.scratchpad.capacity.count()), room,
                              advice_on_stages(request)));
  }
}

}  // namespace

PeSet pes_of(const Topology& topology, const Workload& workload) {
  return pes_of(topology, workload, workload.tiling);
}

PeSet pes_of(const Topology& topology, const Workload& workload, const Tiling& tiling) {
  const Machine& machine = topology.machine;
  const auto check = [&](std::string_view key, std::optional<Count> wanted, Count present) {
    if (wanted.value_or(present) > present) {
      throw Refusal(key, fmt::format("{} is {}; {} has {}.", key, *wanted, machine.name, present));
    }
  };
  const std::vector<PeSite>& sites = topology.floorplan.pes;
  if (!workload.target_pes.empty()) {
    if (workload.target_pes.back() >= std::ssize(sites)) {
      throw Refusal("target_pes",
                    fmt::format("target_pes lists PE {}; {} has 0 to {}.",
                                workload.target_pes.back(), machine.name, sites.size() - 1));
    }
    return PeSet::listed(topology.floorplan, workload.target_pes);
  }
  const Count sips = workload.on_all_sips ? machine.sip.count : workload.sips;
  check("sips", sips, machine.sip.count);
  check("cubes_per_sip", tiling.cubes_per_sip, machine.cube.count);
  check("pes_per_cube", tiling.pes_per_cube, std::ranges::max(sites, {}, &PeSite::slot).slot + 1);
  return {topology.floorplan, {sips, tiling.cubes_per_sip, tiling.pes_per_cube}};
}

std::optional<std::string> mismatch(const Machine& machine, const Workload& workload,
                                    const Style& style) {
  const Lowering& lowering = *style.lowering;
  if (std::ranges::count(workload.op->lowerings, lowering.name, &Lowering::name) == 0) {
    return fmt::format("{} is a style for {}, and op is {}.", style.name,
                       operation_of(lowering).name, workload.op_name());
  }
  return lowering.mismatch != nullptr ? lowering.mismatch(machine, workload, style)
                                      : tma_mismatch(machine, style);
}

std::optional<std::string> tma_mismatch(const Machine& machine, const Style& style,
                                        std::initializer_list<Bytes> rows) {
  if (style.loads.method != CopyMethod::Tma && style.stores.method != CopyMethod::Tma) {
    return std::nullopt;
  }
  if (!machine.pe.dma.tma) {
    return fmt::format("{} copies by TMA, which {} does not have.", style.name, machine.name);
  }
  // A tensor map needs rows that start on 16 B boundaries.
  if (std::ranges::any_of(rows,
                          [](Bytes row) { return row.count() % kWidestAccess.count() != 0; })) {
    return fmt::format("{} copies by TMA, which needs rows that are multiples of 16 B.",
                       style.name);
  }
  return std::nullopt;
}

Program build_program(const KernelRequest& request) {
  Program program{.pes = pes_of(request.topology, request.workload, request.tiling)};
  request.style.lowering->lower(request, program);
  assign_homes(request.workload, program);
  for (Launch& launch : program.launches) {
    if (!request.style.lowering->is_given) {
      use_tensor_memory(request.machine().pe, launch);
    }
  }
  return program;
}

Program lower(const KernelRequest& request) {
  check_limits(request);
  const Machine& machine = request.machine();
  const bool is_given = request.style.lowering->is_given;
  Program program = build_or_advise(request, "");
  if (const Bytes held = scratchpad_of_tensors(machine, program); held > Bytes(0)) {
    check_size(machine, program);
    // A user's own program cannot adapt itself.
    if (!is_given && !program.source) {
      program = build_or_advise({with_less_scratchpad(request.topology, held), request.workload,
                                 request.style, request.tiling},
                                " beside the tensors that live there");
    }
    const Bytes set_aside = scratchpad_of_tensors(machine, program);
    for (Launch& launch : program.launches) {
      launch.footprint.set_aside = set_aside;
      occupancy_of(machine, program.pes, launch.footprint, launch.cluster_size);
    }
  }
  if (!is_given) {
    count_work(program);
  }
  check_size(machine, program);
  return program;
}

}  // namespace tilesim
