#pragma once

#include "sim/inference/chain/step_mappings.hpp"
#include "sim/ops/gemm/composite/work_split.hpp"

// Rooflines of the busiest PE, which set a mapping's `usual` and `least`. They only say which
// mappings are worth simulating, so they leave tiles out.
namespace tilesim {

void estimate_gemm(const Device& device, const Workload& workload, const Splits& splits,
                   const Placement& result, StepMapping& mapping);

void estimate_rowwise(const Device& device, const Workload& workload, const Placement& work,
                      bool looks_up, StepMapping& mapping);

struct AttentionCuts {
  // Of Q in prefill, and of K in decoding.
  Placement work;
  Placement q;
  Placement kv;
  // What the PEs read of K and V.
  Placement kv_read;
};
void estimate_attention(const Device& device, const Workload& workload, const AttentionCuts& cuts,
                        StepMapping& mapping);

// For any operation, from its FLOPs and bytes alone: its work is so many matrices, cut as `work`.
void estimate_share(const Device& device, const Workload& workload, const Placement& work,
                    Extent extent, Count matrices, StepMapping& mapping);
void estimate_collective(const Device& device, const Workload& workload, StepMapping& mapping);

}  // namespace tilesim
