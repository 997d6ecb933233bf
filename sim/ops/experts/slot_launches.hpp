#pragma once

#include "sim/ops/experts/experts_keys.hpp"
#include "sim/ops/lowering.hpp"
#include "sim/program/role_builder.hpp"

namespace tilesim {

// The launches round the experts' GEMMs, each of which is added to the program as it is asked for.
// Their tensors have a row for each token, or for each slot.
class SlotLaunches {
 public:
  SlotLaunches(const KernelRequest& request, Program& program);

  // Returns the weight of each token's choices. There is no launch if they are given.
  TensorId route();
  // Only its time counts, since the order of the slots is fixed.
  void sort();
  // Row r of `to` takes row r of `from`, wrapping round. `scales` has a column for each slot.
  void convert(const char* name, TensorId from, TensorId to, TensorId scales);
  // Zeros from row `first` on.
  void clear(const std::vector<TensorId>& tensors, Count first);
  void activate(TensorId from, TensorId to);
  void sum(TensorId terms, TensorId weights, TensorId to);

 private:
  const KernelRequest& request_;
  const ExpertsKeys& keys_;
  Program& program_;
};

// Gathers the tokens of a `box` of slots, which the call places and limits, from a matrix of that
// extent.
void load_wrapped(RoleBuilder& role, CopyCall call, Extent box, Extent tokens);

}  // namespace tilesim
