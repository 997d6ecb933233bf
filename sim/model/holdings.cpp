// What the devices hold, summed over the stages of a pass.
#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/model/model.hpp"
#include "sim/model/pass.hpp"

namespace tilesim {

Bytes Holdings::memory() const {
  constexpr std::string_view kWhat = "the memory needed";
  return Bytes(
      checked_sum(checked_sum(weights.count(), cache.count(), kWhat), activations.count(), kWhat));
}

Holdings Pass::holdings(std::size_t pipeline_stage) const {
  Holdings all;
  for (const Stage& stage : stages) {
    const Count count = stage.counts[pipeline_stage];
    if (count == 0) {
      continue;
    }
    const auto with_stage = [&](Count total, Count each) {
      constexpr std::string_view kSize = "the size of the model";
      return checked_sum(total, checked_product({each, count}, kSize), kSize);
    };
    const Holdings& one = stage.holdings;
    for (const auto part : {&Holdings::parameters, &Holdings::idle_parameters}) {
      all.*part = with_stage(all.*part, one.*part);
    }
    for (const auto part : {&Holdings::weights, &Holdings::vectors, &Holdings::cache,
                            &Holdings::index_cache, &Holdings::state}) {
      all.*part = Bytes(with_stage((all.*part).count(), (one.*part).count()));
    }
    all.activations = std::max(all.activations, one.activations);
  }
  return all;
}

std::vector<Holdings> holdings_by_stage(const std::vector<Pass>& passes) {
  std::vector<Holdings> all;
  for (std::size_t stage = 0; stage < passes.front().pipeline_stages(); ++stage) {
    Holdings& held = all.emplace_back(passes.front().holdings(stage));
    held.activations = std::max(held.activations, passes.back().holdings(stage).activations);
  }
  return all;
}

Holdings fullest_device(const Model& model) {
  return std::ranges::max(holdings_by_stage(plan_passes(model)), {}, &Holdings::memory);
}

Holdings whole_model(Model model) {
  model.inference.tp = model.inference.ep = model.inference.pp = 1;
  return plan_pass(model, PassKind::Prefill).holdings();
}

}  // namespace tilesim
