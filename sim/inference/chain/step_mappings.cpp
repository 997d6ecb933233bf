#include "sim/inference/chain/step_mappings.hpp"

#include <algorithm>

#include "sim/inference/chain/sequence_mappings.hpp"
#include "sim/inference/chain/step_estimates.hpp"
#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/experts/routing.hpp"
#include "sim/ops/rowwise/rowwise_problem.hpp"

namespace tilesim {
namespace {

using enum Sharding;

class GemmMappings {
 public:
  GemmMappings(const Device& device, const Workload& workload, const StepData& data)
      : device_(device),
        workload_(workload),
        gemm_(gemm_keys(workload)),
        matrices_(data.weights->matrices) {}

  std::vector<StepMapping> all(bool splits_k) const {
    std::vector<Split> choices{Split::Columns};
    // The rows of experts are not those of tokens.
    if (gemm_.groups.empty()) {
      choices.push_back(Split::Rows);
    }
    if (matrices_ > 1) {
      choices.push_back(Split::Batch);
    }
    if (splits_k) {
      choices.push_back(Split::Depth);
    }
    std::vector<StepMapping> mappings;
    for (const Splits& splits : device_.combinations(choices)) {
      const SplitWork work(device_.pes(), splits);
      if (work.parts(GemmAxis::Depth) > *gemm_.k) {
        continue;
      }
      for (const Placement& result : results_of(splits)) {
        mappings.push_back(mapping_of(splits, result));
        if (splits_k) {
          mappings.back().keys.emplace_back("split", print_value(splits));
        }
      }
    }
    return mappings;
  }

 private:
  // Partial sums can be added into any placement.
  std::vector<Placement> results_of(const Splits& splits) const {
    const Placement usual = *placement_beside(splits, false).c;
    std::vector<Placement> results{usual};
    if (std::ranges::count(splits, Split::Depth) == 0 || matrices_ > 1) {
      return results;
    }
    for (const Sharding sharding : {RowWise, Replicate}) {
      results.push_back(usual);
      for (std::size_t level = 0; level < splits.size(); ++level) {
        results.back()[level] = splits[level] == Split::Depth ? sharding : usual[level];
      }
    }
    if (std::ranges::count(results, at_every_level(RowWise)) == 0) {
      results.push_back(at_every_level(RowWise));
    }
    return results;
  }

  StepMapping mapping_of(const Splits& splits, const Placement& result) const {
    const GemmPlacement beside = placement_beside(splits, false);
    const auto of_activation = [&](const Placement& own) {
      return gemm_.groups.empty() ? cut_of_heads(device_, own, 1, gemm_.batch_size())
                                  : replaced(own, BatchWise, RowWise);
    };
    StepMapping mapping{
        .keys = {{"placement_b", print_value(*beside.b)}, {"placement_c", print_value(result)}},
        .result = of_activation(result),
        .weights = *beside.b};
    add_operand(mapping, "placement_a", of_activation(*beside.a),
                matrices_ > 1 ? beside.a : std::nullopt);
    Workload workload = workload_;
    if (!gemm_.groups.empty() && std::ranges::count(splits, Split::Batch) > 0) {
      mapping.keys.emplace_back("groups",
                                print_value(workload.parts.get<GemmKeys>().groups =
                                                loads_as_dealt({matrices_, gemm_.groups})));
    }
    estimate_gemm(device_, workload, splits, result, mapping);
    return mapping;
  }

  const Device& device_;
  const Workload& workload_;
  const GemmKeys& gemm_;
  Count matrices_;
};

class RowwiseMappings {
 public:
  RowwiseMappings(const Device& device, const Workload& workload, const StepData& data)
      : device_(device), workload_(workload), keys_(rowwise_keys(workload)), data_(data) {}

  std::vector<StepMapping> all() const {
    std::vector<StepMapping> mappings;
    if (data_.cache) {
      const Count sequences = data_.cache->matrices * data_.cache->extent.columns / *keys_.n;
      for (const Placement& cache : cache_placements(device_)) {
        const Placement work =
            cut_of_heads(device_, cache, sequences, data_.cache->matrices / sequences);
        mappings.push_back(mapping_of(work, work));
        mappings.back().cache = cache;
      }
      return mappings;
    }
    for (const Placement& work : device_.combinations<Sharding>({RowWise, Replicate, ColumnWise})) {
      if (keeps_columns_together(work)) {
        const Placement by_heads = replaced(work, RowWise, BatchWise);
        mappings.push_back(mapping_of(
            work, data_.heads > 1
                      ? cut_of_heads(device_, by_heads, *keys_.m / data_.heads, data_.heads)
                      : work));
      }
    }
    return mappings;
  }

 private:
  bool keeps_columns_together(const Placement& work) const {
    Count parts = 1;
    for (const std::size_t level : device_.levels()) {
      parts *= work[level] == ColumnWise ? device_.members(level) : 1;
    }
    const Count together = data_.heads > 1 ? *keys_.n : columns_together(keys_);
    return together == 1 || *keys_.n / together % parts == 0;
  }

  // `work` is the operation's own placement, and `cut` what that does to the activations.
  StepMapping mapping_of(const Placement& work, const Placement& cut) const {
    StepMapping mapping{.keys = {{"placement_c", print_value(work)}}, .result = cut};
    const auto add_own = [&](const char* key) {
      if (data_.heads > 1 || data_.in_place) {
        add_operand(mapping, key, cut, work);
      } else {
        add_operand(mapping, key, cut);
      }
    };
    for (const StepOperand& operand : data_.reads) {
      if (operand.tensor == "table") {
        mapping.reads.push_back({replaced(work, ColumnWise, Replicate)});
      } else if (operand.tensor == "B") {
        add_own("placement_b");
      } else if (keys_.function == RowFunction::Gather ||
                 (keys_.function == RowFunction::WeightedSum && !data_.own_terms)) {
        // The terms of a token's sum lie with its experts.
        const bool gathers = keys_.function == RowFunction::Gather;
        add_operand(mapping, "placement_a", replaced(work, RowWise, Replicate));
        mapping.reads.back().picked_rows = *keys_.m * (gathers ? 1 : *keys_.k);
        mapping.reads.back().readers = work;
        mapping.reads.back().knows_rows = gathers;
      } else {
        add_own("placement_a");
      }
    }
    if (data_.weights) {
      // An embedding is cut by its tokens, as the head that may share it is.
      mapping.weights = at_every_level(ColumnWise);
      mapping.keys.emplace_back("placement_a", print_value(at_every_level(RowWise)));
    }
    estimate_rowwise(device_, workload_, work, data_.weights.has_value(), mapping);
    return mapping;
  }

  const Device& device_;
  const Workload& workload_;
  const RowwiseKeys& keys_;
  const StepData& data_;
};

class AttentionMappings {
 public:
  AttentionMappings(const Device& device, const Workload& workload, const StepData& data)
      : device_(device), workload_(workload), keys_(attention_keys(workload)), data_(data) {}

  std::vector<StepMapping> all() const {
    std::vector<StepMapping> mappings;
    for (const Placement& work : cache_placements(device_)) {
      if (keys_.is_decoding()) {
        // The PEs that share a head's keys each need its queries, or fetch them.
        for (const Sharding queries : {Replicate, ColumnWise}) {
          add(work, replaced(work, RowWise, queries), work, replaced(work, RowWise, ColumnWise),
              mappings);
        }
      } else if (data_.reads.size() == 1) {
        for (const Placement& cache : cache_placements(device_)) {
          add(work, work, cache, work, mappings);
        }
      } else {
        add(work, work, beside_queries(work), work, mappings);
        add(work, work, replaced(work, RowWise, Replicate), work, mappings);
        add(work, work, work, work, mappings);
      }
    }
    return mappings;
  }

 private:
  // Keys are replicated wherever the queries are cut otherwise than by whole groups of heads.
  Placement beside_queries(Placement work) const {
    Count groups = *keys_.batch * *keys_.kv_heads;
    for (const std::size_t level : device_.levels()) {
      const bool divides = work[level] == BatchWise && groups % device_.members(level) == 0;
      groups = divides ? groups / device_.members(level) : work[level] == BatchWise ? 1 : groups;
      work[level] = divides ? BatchWise : Replicate;
    }
    return device_.tidied(work);
  }

  void add(const Placement& work, const Placement& q, const Placement& kv, const Placement& o,
           std::vector<StepMapping>& mappings) const {
    // In decoding, a matrix of Q is the heads that share one of K.
    const Count heads = keys_.is_decoding() ? *keys_.kv_heads : *keys_.q_heads;
    StepMapping mapping{.keys = {{"placement_o", print_value(o)}},
                        .result = cut_of_heads(device_, o, *keys_.batch, heads)};
    add_operand(mapping, "placement_q", cut_of_heads(device_, q, *keys_.batch, heads), q);
    if (data_.reads.size() > 1) {
      add_operand(mapping, "placement_kv", cut_of_heads(device_, kv, *keys_.batch, *keys_.kv_heads),
                  kv);
    } else {
      mapping.keys.emplace_back("placement_kv", print_value(kv));
      mapping.cache = kv;
    }
    if (std::ranges::count(mappings, mapping.keys, &StepMapping::keys) == 0) {
      estimate_attention(device_, workload_,
                         {work, q, kv, keys_.is_decoding() ? work : beside_queries(work)}, mapping);
      mappings.push_back(std::move(mapping));
    }
  }

  const Device& device_;
  const Workload& workload_;
  const AttentionKeys& keys_;
  const StepData& data_;
};

// Each PE is a channel for an even share of the elements, whichever those are.
std::vector<StepMapping> collective_mappings(const Device& device, const Workload& workload,
                                             Count rows) {
  std::vector<StepMapping> mappings;
  for (const Placement& cut : device.combinations<Sharding>({ColumnWise, RowWise})) {
    Count parts = 1;
    for (const std::size_t level : device.levels()) {
      parts *= cut[level] == RowWise ? device.members(level) : 1;
    }
    if (rows % parts == 0) {
      mappings.push_back({.keys = {{"channels", print(Count{device.pes().size()})}},
                          .reads = {{cut}},
                          .result = cut});
      estimate_collective(device, workload, mappings.back());
    }
  }
  return mappings;
}

}  // namespace

Placement cut_of_heads(const Device& device, Placement placement, Count sequences, Count heads) {
  for (const std::size_t level : device.levels()) {
    const Count parts = device.members(level);
    if (placement[level] != BatchWise) {
      continue;
    }
    if (sequences % parts != 0 && heads % parts == 0) {
      placement[level] = ColumnWise;
      heads /= parts;
    } else {
      placement[level] = sequences >= parts || heads == 1 ? RowWise : BlockWise;
      heads = ceil_div(heads, ceil_div(parts, sequences));
      sequences = ceil_div(sequences, parts);
    }
  }
  return device.tidied(placement);
}

void add_operand(StepMapping& mapping, const char* key, const Placement& beside,
                 std::optional<Placement> own) {
  mapping.keys.emplace_back(key, print_value(own.value_or(beside)));
  mapping.reads.push_back({beside, own ? "" : key});
}

std::vector<StepMapping> mappings_of(const Device& device, const Stage& stage,
                                     const ModelStep& step, bool splits_k) {
  const Workload workload = make_workload(step.keys);
  if (workload.parts.find<GemmKeys>() != nullptr) {
    return GemmMappings(device, workload, step.data).all(splits_k);
  }
  if (workload.parts.find<RowwiseKeys>() != nullptr) {
    return RowwiseMappings(device, workload, step.data).all();
  }
  if (workload.parts.find<AttentionKeys>() != nullptr) {
    return AttentionMappings(device, workload, step.data).all();
  }
  if (step.kind != OpKind::Collective) {
    return sequence_mappings(device, workload, step.data);
  }
  return collective_mappings(device, workload,
                             stage.activations[step.data.reads.front().parts.front()].extent.rows);
}

std::vector<Placement> cache_placements(const Device& device) {
  return device.combinations<Sharding>({BatchWise, RowWise});
}

}  // namespace tilesim
