#include "sim/ops/collective/collective_operation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/collective/collective_problem.hpp"
#include "sim/ops/default_styles.hpp"

namespace tilesim {
namespace {

void check_collective(Workload& workload) {
  const auto refuse_if = [&](bool given, std::string_view key, std::string_view instead) {
    if (given) {
      refuse_key(key, fmt::format("means nothing to {}. {}", workload.op_name(), instead));
    }
  };
  constexpr std::string_view kWhere = "Use devices, device and channels.";
  refuse_if(workload.tiling.tile_m.has_value(), "tile_m", "A slice is a slot of a queue.");
  refuse_if(workload.tiling.tile_n.has_value(), "tile_n", "A slice is a slot of a queue.");
  refuse_if(workload.dtype_of_output() != workload.dtype, "out_dtype", "Use dtype.");
  refuse_if(workload.sips != 1 && workload.sips != collective_keys(workload).devices, "sips",
            kWhere);
  refuse_if(!workload.target_pes.empty(), "target_pes", kWhere);
  refuse_if(workload.tiling.cubes_per_sip.has_value(), "cubes_per_sip", kWhere);
  refuse_if(workload.tiling.pes_per_cube.has_value(), "pes_per_cube", kWhere);
  if (const auto algorithm = collective_tiling(workload.tiling).algorithm;
      algorithm && !can_carry(*algorithm, collective_keys(workload).op)) {
    refuse_key("algorithm",
               fmt::format("is {}, which only all_reduce has. Use switch.", name_of(*algorithm)));
  }
}

// A style that has a fallback leaves to it the collectives for which it lists no algorithm.
std::optional<std::string> collective_mismatch(const Machine& /*machine*/, const Workload& workload,
                                               const Style& style) {
  const CollectiveStyle& own = collective_style(style);
  const CollectiveKeys& keys = collective_keys(workload);
  if (own.below_bytes && Bytes(*keys.bytes) >= *own.below_bytes) {
    return fmt::format("{} takes less than {}.", style.name, print(*own.below_bytes));
  }
  if (keys.devices > own.most_devices.value_or(*keys.devices)) {
    return fmt::format("{} takes at most {}.", style.name, counted(*own.most_devices, "device"));
  }
  if (!style.fallback.empty() && std::ranges::all_of(own.choices[static_cast<std::size_t>(keys.op)],
                                                     &std::vector<Protocol>::empty)) {
    return fmt::format("{} has no {}.", style.name, workload.op_name());
  }
  return std::nullopt;
}

std::string describe_collective(const Workload& workload) {
  const CollectiveKeys& keys = collective_keys(workload);
  return fmt::format("{} of {} B over {}, {}", workload.op_name(), with_commas(*keys.bytes),
                     counted(*keys.devices, "device"), name_of(workload.dtype));
}

std::string describe_algorithm(const Tiling& tiling) {
  const CollectiveTiling& own = collective_tiling(tiling);
  return fmt::format("{} algorithm, {} protocol, {}, {}", name_of(*own.algorithm),
                     name_of(*own.protocol), counted(*own.channels, "channel"),
                     counted(*tiling.stages, "stage"));
}

KernelTraits collective_traits(const Workload& /*workload*/, const Style& style,
                               const Tiling& tiling) {
  const CollectiveStyle& own = collective_style(style);
  const ProtocolStyle& protocol =
      own.protocols[static_cast<std::size_t>(*collective_tiling(tiling).protocol)];
  KernelTraits traits{.reads = {"sip.count"}};
  for (const auto& [key, given] : {std::pair{"network.queue.slots", protocol.slots.has_value()},
                                   std::pair{"network.queue.slot", protocol.slot.has_value()},
                                   std::pair{"network.queue.home", own.home.has_value()}}) {
    if (given) {
      traits.overrides.emplace_back(key);
    }
  }
  return traits;
}

}  // namespace

Style default_collective_style(const Machine& machine) {
  const Setting name = default_style(machine, "collective");
  Style style = load_style(name.text, name.origin);
  if (style.parts.find<CollectiveStyle>() == nullptr) {
    throw InputError(
        fmt::format("{}: styles.collective is {}, a style for {}. Name one for collectives.",
                    name.origin, style.name, operation_of(*style.lowering).name));
  }
  return style;
}

Operation collective_operation(CollectiveOp op) {
  Parts keys = Parts::of<CollectiveKeys>();
  keys.get<CollectiveKeys>().op = op;
  const Lowering lowering{.name = "collective",
                          .lower = lower_collective,
                          .default_style = "generic_collective",
                          .style = Parts::of<CollectiveStyle>(),
                          .mismatch = collective_mismatch,
                          .candidates = collective_tilings,
                          .traits = collective_traits,
                          .describe = describe_algorithm};
  return {.name = std::string(name_of(op)),
          .keys = std::move(keys),
          .lowerings = {lowering},
          .work = [](const Workload& workload) { return CollectiveProblem(workload).work; },
          .describe = describe_collective,
          .reference = expect_collective,
          .tiling = Parts::of<CollectiveTiling>(),
          .shared_keys = {"stages"},
          .check = check_collective,
          .output_dtype = [](const Workload& workload) { return workload.dtype; }};
}

}  // namespace tilesim
