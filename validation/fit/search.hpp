#pragma once

#include <functional>
#include <vector>

#include "validation/fit/free_values.hpp"

namespace tilesim {

// The errors that a number for each free value gives: always as many, in the same order.
using Residuals = std::function<std::vector<double>(const std::vector<double>&)>;

// The most times that `search` asks for residuals.
Count most_evaluations(std::size_t values);

// The numbers within the values' bounds that give the least mean absolute residual, as far as it
// finds them from the start. Residuals are dear, so each round measures their slopes once, and
// NLopt minimises the linear model that those give.
std::vector<double> search(const std::vector<FreeValue>& values, const Residuals& residuals);

}  // namespace tilesim
