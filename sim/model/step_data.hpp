#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/base/dtype.hpp"
#include "sim/program/placement.hpp"

// What the steps of a stage hand to each other, and what they keep for good. A machine on which it
// matters where data lies plans its moves from this.
namespace tilesim {

// A matrix that a step leaves for later ones, with a row for each token.
struct Activation {
  Extent extent;
  Dtype dtype = Dtype::F16;
  // Of its rows, how many are read again.
  Count needed_rows = extent.rows;
  // Whether it waits in memory for a later stage, as a layer's own input does.
  bool is_stored = false;
};

// By their places in the stage. A fused projection's result is several, side by side.
using Activations = std::vector<std::size_t>;

inline Activations both(Activations first, const Activations& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct StepOperand {
  // As the step's operation names it; or several that lie alike, between spaces.
  std::string tensor;
  Activations parts;
};

// Weights, as B[k,n]; or a KV cache, with a matrix for each head of each sequence.
struct KeptMatrices {
  // Steps that use the same weights give the same name.
  std::string name;
  Count matrices = 1;
  Extent extent;
  Bytes size;
};

struct StepData {
  std::vector<StepOperand> reads{};
  std::vector<StepOperand> writes{};
  std::optional<KeptMatrices> weights{};
  // What it appends to.
  std::optional<KeptMatrices> cache{};
  // Above 1, each row of the operation is one head of one token.
  Count heads = 1;
  // Whether it changes a part of what it reads, and leaves all of it where it is.
  bool in_place = false;
  // Whether the terms of a sum are in its token's own row, and not with the token's experts.
  bool own_terms = false;
};

}  // namespace tilesim
