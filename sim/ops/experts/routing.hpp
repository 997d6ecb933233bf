#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sim/base/parameters.hpp"
#include "sim/base/units.hpp"

// How many tokens each expert gets. Every result is a typical outcome and not one draw.
namespace tilesim {

enum class RoutingKind { Random, Even, Skewed };
constexpr auto names_of(RoutingKind) {
  return std::array{"random", "even", "skewed"};
}

struct Routing {
  RoutingKind kind = RoutingKind::Random;
  double skew = 1.2;

  void declare(Parameters& keys) {
    keys.optional("routing", kind,
                  "How tokens choose experts: each at random, so that all experts get as many, or "
                  "with loads that follow a power law");
    keys.optional("skew", skew, "The exponent of that power law", {1.001, 3});
  }
};

// Each of `tokens` goes to `chosen` of `experts`.
struct RoutedBatch {
  Count tokens = 1;
  Count experts = 1;
  Count chosen = 1;
  Routing routing{};
};

// One device's part of a layer of experts.
struct ExpertShare {
  // Those that it holds.
  Count experts = 0;
  // The rows of each of them that gets any, from the most down.
  std::vector<Count> loads{};
  // The tokens that choose at least one of them.
  Count tokens = 0;

  Count rows() const;
};

// The rows of each expert that gets any, from the most down. They sum to `tokens * chosen`.
std::vector<Count> expert_loads(const RoutedBatch& batch);

// The share of the device that gets most rows, when the experts are dealt to `devices` with no
// regard to their loads.
ExpertShare fullest_share(const RoutedBatch& batch, Count devices);

// A load for each expert that it holds. They have their places before any token chooses them, so
// the busy ones lie at random.
std::vector<Count> loads_as_dealt(const ExpertShare& share);

}  // namespace tilesim
