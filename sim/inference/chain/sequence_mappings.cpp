#include "sim/inference/chain/sequence_mappings.hpp"

#include "sim/inference/chain/step_estimates.hpp"
#include "sim/ops/block/block_mapping.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"
#include "sim/ops/sparse/sparse_keys.hpp"

namespace tilesim {
namespace {

using enum Sharding;

// A tensor with a matrix for each head of each sequence.
struct HeadTensor {
  Placement placement;
  Count sequences = 1;
  Count heads = 1;
};

// The second input has no activation where it is the cache.
StepMapping mapping_of_heads(const Device& device, const StepData& data, const HeadTensor& q,
                             const HeadTensor& kv, const HeadTensor& o) {
  const auto cut = [&](const HeadTensor& tensor) {
    return cut_of_heads(device, tensor.placement, tensor.sequences, tensor.heads);
  };
  StepMapping mapping{.keys = {{"placement_o", print_value(o.placement)}}, .result = cut(o)};
  add_operand(mapping, "placement_q", cut(q), q.placement);
  if (data.reads.size() > 1) {
    add_operand(mapping, "placement_kv", cut(kv), kv.placement);
  } else {
    mapping.keys.emplace_back("placement_kv", print_value(kv.placement));
  }
  return mapping;
}

// Cut with the work as far as its matrices divide evenly, and from there in copies.
Placement shared_by(const Device& device, const Placement& work, Count matrices) {
  return device.tidied(
      shared_input_beside(work, device.pes(), device.machine(), matrices, Bytes(0)));
}

std::vector<StepMapping> convolution_mappings(const Device& device, const Workload& workload,
                                              const StepData& data) {
  const auto& sequences = workload.own<SequenceKeys>();
  const Extent extent{*sequences.seq_q, *workload.own<Conv1dKeys>().channels};
  std::vector<StepMapping> mappings;
  for (const Placement& work : device.combinations<Sharding>({BatchWise, ColumnWise})) {
    const HeadTensor all{work, sequences.batch};
    mappings.push_back(mapping_of_heads(device, data, all, all, all));
    estimate_share(device, workload, work, extent, sequences.batch, mappings.back());
  }
  return mappings;
}

// Beside heads, a scan is cut by its chunks of tokens, and one token's update by the state's
// columns.
std::vector<StepMapping> recurrence_mappings(const Device& device, const Workload& workload,
                                             const StepData& data) {
  const Recurrence shape(workload);
  const Count batch = workload.own<SequenceKeys>().batch;
  const bool scans = shape.tokens > 1;
  std::vector<StepMapping> mappings;
  for (const Placement& work :
       device.combinations<Sharding>({BatchWise, scans ? RowWise : ColumnWise})) {
    // The delta rule's first launch takes each head of Q and K once.
    const bool shares_keys = !scans || (!shape.delta && shape.group() > 1);
    const HeadTensor values{work, batch, shape.heads / batch};
    mappings.push_back(
        mapping_of_heads(device, data,
                         {shares_keys ? shared_by(device, work, shape.key_heads) : work, batch,
                          shape.key_heads / batch},
                         values, values));
    estimate_share(device, workload, work, {shape.tokens, shape.value_dim}, shape.heads,
                   mappings.back());
  }
  return mappings;
}

// Decoding runs beside the cache. In prefill the PEs share the queries out, and any query may
// choose any key of its sequence.
std::vector<StepMapping> sparse_mappings(const Device& device, const Workload& workload,
                                         const StepData& data) {
  const SparseKeys& keys = sparse_keys(workload);
  const auto* attention = workload.parts.find<SparseAttentionKeys>();
  const Count heads = attention != nullptr ? attention->kv_heads.value_or(1) : 1;
  const Count matrices = keys.batch * heads;
  std::vector<StepMapping> mappings;
  for (const Placement& work : cache_placements(device)) {
    const HeadTensor cut{work, keys.batch, heads};
    if (keys.seq_q == 1) {
      const Placement results = attention != nullptr ? replaced(work, RowWise, ColumnWise) : work;
      mappings.push_back(mapping_of_heads(device, data,
                                          {shared_by(device, work, matrices), keys.batch, heads},
                                          cut, {results, keys.batch, heads}));
      mappings.back().cache = work;
      estimate_share(device, workload, work, {keys.cached_keys(), 1}, matrices, mappings.back());
    } else if (attention == nullptr || work == at_every_level(BatchWise)) {
      // Attention has a matrix for each query.
      const HeadTensor queries =
          attention != nullptr ? HeadTensor{work, keys.batch * *keys.seq_q, heads} : cut;
      mappings.push_back(mapping_of_heads(device, data, queries,
                                          {shared_by(device, work, keys.batch), keys.batch, heads},
                                          queries));
      estimate_share(device, workload, work, {*keys.seq_q, 1}, queries.sequences * heads,
                     mappings.back());
    }
  }
  return mappings;
}

}  // namespace

std::vector<StepMapping> sequence_mappings(const Device& device, const Workload& workload,
                                           const StepData& data) {
  if (workload.parts.find<SparseKeys>() != nullptr) {
    return sparse_mappings(device, workload, data);
  }
  return workload.parts.find<Conv1dKeys>() != nullptr ? convolution_mappings(device, workload, data)
                                                      : recurrence_mappings(device, workload, data);
}

}  // namespace tilesim
