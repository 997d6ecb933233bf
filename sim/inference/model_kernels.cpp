#include "sim/inference/model_kernels.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "sim/model/pass.hpp"
#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/collective/collective_keys.hpp"
#include "sim/ops/default_styles.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

constexpr Count kShortestExpertTile = 16;
constexpr Count kTallestExpertTile = 128;
// Any GEMM shows which lowering a machine takes.
constexpr Count kAnySide = 1024;

Count rows_of(const GemmKeys& gemm) {
  return gemm.groups.empty() ? *gemm.m : std::reduce(gemm.groups.begin(), gemm.groups.end());
}

// Grouped kernels take the height of their tile from an expert's mean load.
Count expert_tile(const GemmKeys& gemm) {
  const auto mean = static_cast<std::uint64_t>(ceil_div(rows_of(gemm), gemm.batch_size()));
  return std::clamp(static_cast<Count>(std::bit_ceil(mean)), kShortestExpertTile,
                    kTallestExpertTile);
}

bool can_run(const Topology& topology, const Settings& keys, StyleLibrary& styles) {
  try {
    legal_kernels(topology, make_workload(keys), styles);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Settings with_kernel(const Topology& topology, const Inference& inference, Settings keys,
                     StyleLibrary& styles) {
  const Workload workload = make_workload(keys);
  const bool is_gemm = workload.parts.find<GemmKeys>() != nullptr;
  const auto* attention = workload.parts.find<AttentionKeys>();
  const std::string kind = attention == nullptr       ? workload.op->lowerings.front().name
                           : attention->is_decoding() ? "decode"
                                                      : "attention";
  const auto chosen = inference.settings.values.find(kind + "_kernel");
  if (chosen != inference.settings.values.end()) {
    keys.values["kernel"] = chosen->second;
  } else if (workload.op_name() == name_of(CollectiveOp::AllReduce) &&
             default_style(topology.machine, kind).text == "nccl") {
    // Engines that call NCCL have a kernel of their own for small sums.
    set_key(keys, "kernel", "serving_all_reduce");
  }
  if (!is_gemm || gemm_keys(workload).groups.empty() ||
      runs_composite_gemms(topology, inference, styles)) {
    return keys;
  }
  Settings tiled = keys;
  set_key(tiled, "tile_m", print(expert_tile(gemm_keys(workload))));
  return can_run(topology, tiled, styles) ? tiled : keys;
}

bool runs_composite_gemms(const Topology& topology, const Inference& inference,
                          StyleLibrary& styles) {
  Settings keys{.values = {}, .origin = inference.settings.origin};
  for (const char* side : {"m", "n", "k"}) {
    set_key(keys, side, print(kAnySide));
  }
  if (const auto chosen = inference.settings.values.find("gemm_kernel");
      chosen != inference.settings.values.end()) {
    keys.values["kernel"] = chosen->second;
  }
  try {
    return usable_styles(topology, make_workload(keys), styles).front()->lowering->name ==
           kCompositeLowering;
  } catch (const Refusal&) {
    // The first GEMM that runs says why.
    return false;
  }
}

bool plans_chain(const Topology& topology, const Inference& inference, StyleLibrary& styles) {
  const Machine& machine = topology.machine;
  return machine.network.sliced() ||
         (!machine.has_cache() && runs_composite_gemms(topology, inference, styles));
}

}  // namespace tilesim
