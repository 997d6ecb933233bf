#pragma once

#include <string>
#include <vector>

#include "sim/base/parameters.hpp"

namespace tilesim {

// A value that a fit may move. Its numbers are in the unit that its file uses.
struct FreeValue {
  std::string path;
  std::string unit;
  double start = 0;
  double least = 0;
  double most = 0;
  // A count, which can be fitted only if its key declares bounds.
  bool whole = false;

  // As a file would hold it, to the four digits that a fit can tell.
  std::string text(double number) const;
};

// The values at `paths`, or without any, those whose source is `fit`. Each stays within the bounds
// that its key declares, or else within a factor of two. `clock` converts cycles and seconds.
// Throws InputError if there is none, or if one is no quantity.
std::vector<FreeValue> free_values(const Parameters& keys, const Settings& settings,
                                   std::vector<std::string> paths, Frequency clock);

// The settings with these numbers in place, as fitted values.
Settings with_numbers(Settings settings, const std::vector<FreeValue>& values,
                      const std::vector<double>& numbers);

}  // namespace tilesim
