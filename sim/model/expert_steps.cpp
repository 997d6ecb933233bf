#include "sim/model/expert_steps.hpp"

#include <algorithm>

#include "sim/topology/machine.hpp"

namespace tilesim {
namespace {

// The device holds experts of each format in proportion. Each load goes to the group that is
// furthest behind its share, so all get the same spread.
std::vector<ExpertGroup> expert_groups(const Experts& experts, const ExpertShare& share,
                                       const std::vector<ExpertFormats>& formats) {
  std::vector<ExpertGroup> groups;
  Count before = 0;
  for (const ExpertFormats& alike : formats) {
    const Count first = before * share.experts / experts.count;
    before += alike.count;
    groups.push_back({before * share.experts / experts.count - first});
  }
  std::ranges::max_element(groups, {}, &ExpertGroup::count)->idle =
      (experts.count - experts.chosen) * share.experts / experts.count;
  for (const Count load : share.loads) {
    std::ranges::min_element(groups, {}, [](const ExpertGroup& group) {
      return real(2 * std::ssize(group.loads) + 1) / real(group.count);
    })->loads.push_back(load);
  }
  return groups;
}

// One kernel serves all experts and both projections.
bool has_one_format(const Architecture& model, const std::vector<ExpertFormats>& formats) {
  const MlpFormats& first = formats.front().formats;
  return formats.size() == 1 && first.up == first.down &&
         (!model.is_gated() || first.gate == first.up);
}

// The types are those of the down-projection's keys. After an all-to-all, a token has slots only
// for the device's own experts.
ModelStep fused_step(const Model& whole, const ExpertShare& share, const Settings& down) {
  const Architecture& model = whole.architecture;
  const Count slots = whole.inference.dispatch == Dispatch::AllToAll
                          ? ceil_div(share.rows(), share.tokens)
                          : model.experts.chosen;
  ModelStep step{"experts", OpKind::Experts, down};
  step.keys.values.erase("transpose_b");
  std::swap(step.keys.values.at("n"), step.keys.values.at("k"));
  for (const auto& [key, text] : StageWriter::Keys{
           {"op", "experts"},
           {"m", print(share.tokens)},
           {"top_k", print(slots)},
           {"groups", print_value(loads_as_dealt({std::ssize(share.loads), share.loads}))},
           {"function", print_value(model.activation)}}) {
    set_key(step.keys, key, text);
  }
  return step;
}

}  // namespace

ExpertShare expert_share(const Model& model, Count tokens, Count devices) {
  const Experts& experts = model.architecture.experts;
  return fullest_share({tokens, experts.count, experts.chosen, model.inference.routing}, devices);
}

Activations write_router(StageWriter& writer, const Activations& input) {
  const Architecture& model = writer.model().architecture;
  const Experts& experts = model.experts;
  const Activations scores =
      writer.linear("router", OpKind::Experts, input, writer.tokens(),
                    {experts.count, model.hidden, plain_format(writer.model().precision.dtype),
                     model.biases.router});
  Activations routes = writer.rowwise("routing", RowFunction::TopK, {scores}, writer.tokens(),
                                      experts.count, {{"k", print(experts.chosen)}});
  writer[routes].extent.columns = experts.chosen;
  return routes;
}

Activations write_experts(StageWriter& writer, const Activations& input, const Activations& routes,
                          const ExpertWork& work, const std::vector<ExpertFormats>& formats,
                          const Activations& addend) {
  const Architecture& model = writer.model().architecture;
  const Count tokens = work.share.tokens;
  const Count rows = work.share.rows();
  const bool bias = model.biases.experts;
  const std::vector<ExpertGroup> groups = expert_groups(model.experts, work.share, formats);
  std::vector<ModelStep>& steps = writer.stage().steps;
  const std::size_t first = steps.size();
  const Activations dispatched =
      writer.rowwise("experts_dispatch", RowFunction::Gather, {.a = input, .table = routes}, rows,
                     model.experts.input_width, {{"k", print(tokens)}});
  RowInputs wide;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const RowInputs some =
        writer.widen(work.width, model.experts.input_width, formats[group].formats, bias,
                     [&](const NamedLinear& gemm) {
                       return writer.experts("experts_" + gemm.name + "_proj", dispatched,
                                             gemm.linear, groups[group]);
                     });
    wide = {both(wide.a, some.a), both(wide.b, some.b)};
  }
  const Activations active =
      writer.rowwise("experts_activation", model.activation, wide, rows, work.width);
  Activations results;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    results = both(results, writer.experts("experts_down_proj", active,
                                           {model.experts.input_width, work.width,
                                            formats[group].formats.down, bias},
                                           groups[group]));
  }
  const Settings down = writer.last().keys;
  Activations sums = writer.rowwise(
      "experts_combine", RowFunction::WeightedSum, {.a = both(results, addend), .table = routes},
      tokens, model.experts.input_width,
      {{"k", print(ceil_div(rows, tokens) + (addend.empty() ? 0 : 1))}});
  if (has_one_format(model, formats)) {
    Fusion fusion{first, steps.size() - first, {fused_step(writer.model(), work.share, down)}};
    if (!addend.empty()) {
      ModelStep& add =
          fusion.steps.emplace_back(ModelStep{"shared_add", OpKind::Rowwise, writer.last().keys});
      add.keys.values.erase("k");
      set_key(add.keys, "function", print_value(RowFunction::Add));
    }
    writer.stage().fused_experts = std::move(fusion);
  }
  return sums;
}

std::vector<Pass> plan_passes(const Model& model, const Machine& machine) {
  std::vector<Pass> passes = plan_passes(model);
  const Inference& inference = model.inference;
  if (!machine.has_cache() || machine.network.sliced() ||
      (!inference.gemm_kernel.empty() && inference.experts_kernel.empty())) {
    return passes;
  }
  for (Pass& pass : passes) {
    for (Stage& stage : pass.stages) {
      if (const std::optional<Fusion>& fusion = stage.fused_experts) {
        const auto first = stage.steps.begin() + static_cast<std::ptrdiff_t>(fusion->first);
        const auto rest =
            stage.steps.erase(first, first + static_cast<std::ptrdiff_t>(fusion->count));
        stage.steps.insert(rest, fusion->steps.begin(), fusion->steps.end());
      }
    }
  }
  return passes;
}

}  // namespace tilesim
