#pragma once

#include "sim/ops/attention/flash_grid.hpp"

// What attention's vector work does to values.
namespace tilesim {

// A weighted sum of rows whose weights are not yet normalised. Each row has a running maximum, in
// log2 units, and the sum of its weights against that maximum.
class OnlineSoftmax {
 public:
  // Declares the three buffers.
  OnlineSoftmax(Launch& launch, Extent results);

  BufferId accumulator() const { return accumulator_; }

  Meaning clear() const;
  // Turns a tile of scores into probabilities, and rescales the accumulator for them.
  Meaning step(BufferId scores, BufferId probabilities, Count head_dim,
               std::optional<double> soft_cap = {}) const;
  // Folds partial results, with a log2 weight each, into the one row. Its parameter is how many of
  // the `rows` are left to fold.
  Meaning merge(BufferId values, BufferId weights, Count rows) const;
  // Folds one partial result, with a log2 weight for each row, into each row.
  Meaning merge_one(BufferId values, BufferId weights) const;
  // Also leaves each row's log2 weight, if there is a buffer for it.
  Meaning normalize(BufferId weights = {}) const;

 private:
  Meaning with_state(Meaning meaning) const;

  BufferId accumulator_;
  BufferId maximum_;
  BufferId sum_;
};

// Hides scores, and then does `step`.
Meaning masked(Meaning step, const FlashMask& mask, BufferId scores, Extent tile);
// For that meaning: the place of the first query and the end of the keys, both counted from the
// tile's first key, and how many rows after that query's first the tile starts.
std::vector<Index> mask_arguments(const FlashMask& mask, const Index& position, const Index& end,
                                  const Index& rows_above);

}  // namespace tilesim
