#pragma once

#include <string>
#include <vector>

#include "sim/explore/kernels.hpp"
#include "validation/measurements.hpp"

namespace tilesim {

// Measured rows, with what each costs to simulate. Costs are in seconds of one core, but are worked
// out from pipeline steps and never timed, so that a sample is the same on every host.
class Sampler {
 public:
  // Skips the rows that cannot run. With a style's name, ignores the rows of other styles.
  Sampler(Measurements measurements, const std::vector<Override>& overrides, StyleLibrary styles,
          const std::string& only_style);

  Count size() const { return std::ssize(rows_); }
  const std::vector<std::string>& skipped() const { return measurements_.skipped; }
  double cheapest_seconds() const;

  // As many rows as fit in `seconds`, which the styles share evenly. Of a style's rows it leaves
  // out the slowest, and takes a scattered choice of the rest.
  Measurements within(double seconds) const;

 private:
  struct Row {
    std::size_t index;
    std::string style;
    double seconds;
  };

  Measurements measurements_;
  std::vector<Row> rows_;
};

}  // namespace tilesim
