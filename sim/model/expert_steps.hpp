#pragma once

#include "sim/model/stage_writer.hpp"
#include "sim/ops/experts/routing.hpp"

// The steps of a layer's routed experts.
namespace tilesim {

// What one device does of them.
struct ExpertWork {
  // Its experts, their rows, and the tokens that those rows come from.
  ExpertShare share;
  // The columns that it holds of each.
  Count width = 0;
};

// `tokens` are routed among all the experts, which are dealt whole to `devices`; this is the share
// of the fullest.
ExpertShare expert_share(const Model& model, Count tokens, Count devices);

// Returns each token's choices.
Activations write_router(StageWriter& writer, const Activations& input);

// From the tokens that reach the device to each one's weighted sum over the device's experts.
// `addend` joins that sum, if there is one.
Activations write_experts(StageWriter& writer, const Activations& input, const Activations& routes,
                          const ExpertWork& work, const std::vector<ExpertFormats>& formats,
                          const Activations& addend = {});

}  // namespace tilesim
