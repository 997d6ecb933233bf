#pragma once

#include <cstdint>
#include <vector>

#include "sim/program/program.hpp"

namespace tilesim {

// The values of a program's tensors. Inputs are a seeded function of their position, and so take no
// memory; undefined tensors start as NaN, so that an element nobody wrote shows.
class TensorValues {
 public:
  TensorValues(const Program& program, std::uint64_t seed);

  float get(TensorId tensor, Count matrix, Count row, Count column) const;
  void read_row(TensorId tensor, Count matrix, Offset at, Count size, float* values) const;
  // Both round to the tensor's type. An update is a write that depends on the old value.
  void set(TensorId tensor, Count matrix, Count row, Count column, float value);
  void update(TensorId tensor, Count matrix, Count row, Count column, float value);

  // The most updates that any element has had, each of which was rounded.
  Count most_updates() const { return most_updates_; }

 private:
  std::size_t index_of(TensorId tensor, Count matrix, Count row, Count column) const;

  const Program& program_;
  std::uint64_t seed_;
  std::vector<std::vector<float>> stored_;
  std::vector<std::vector<std::int32_t>> updates_;
  Count most_updates_ = 0;
};

}  // namespace tilesim
