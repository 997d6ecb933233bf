#pragma once

#include <deque>
#include <functional>

#include "sim/inference/chain/chain_costs.hpp"

// The quickest way through one stage's steps: a shortest path, whose states are the layouts of the
// activations that are still needed.
namespace tilesim {

// What holds for all the stages of a pass.
struct PassRules {
  // An activation takes the first of these that has room for it, or else memory.
  std::vector<Home> homes;
  // Of the residual stream, from each stage to the next.
  Placement stream{};
  Placement cache{};
  // In seconds of one run of the stage: what it costs to hold weights so, and one more byte of
  // activations in the fullest memory.
  std::function<double(const KeptMatrices&, const Placement&)> price_of_weights{};
  double price_of_byte = 0;
  double distrust = 1;
};

// A step, or a move that is made for it.
struct ChainLink {
  Cost* cost = nullptr;
  // Past the last for a move that ends the stage.
  std::size_t step = 0;
  StepChoice choice{};
  std::optional<Move> move{};
  // What activations other than the link's own take of the fullest scratchpad, and what all take of
  // the fullest memory.
  double other_scratchpad = 0;
  double memory = 0;
};

struct StageRoute {
  // With the prices. Infinite if there is no way.
  double cost = 0;
  std::vector<ChainLink> links;
};

StageRoute quickest_route(const Device& device, const Stage& stage, std::deque<StepCosts>& steps,
                          MoveCosts& moves, const PassRules& rules);

}  // namespace tilesim
