#pragma once

#include <optional>
#include <string>
#include <vector>

#include "validation/measurements.hpp"

namespace tilesim {

struct CompareOptions {
  // Absent: each row's `gpu` picks a bundled topology.
  std::optional<std::string> topology{};
  std::vector<Override> topology_overrides{};
  std::vector<Override> workload_overrides{};
  Shapes shapes = Shapes::All;
  // Takes every so many rows of each kernel.
  Count stride = 1;
  Workers workers{};
};

struct ComparedRow {
  std::string origin;
  std::string topology;
  std::string kernel;
  // The shape and the tiling in a few words.
  std::string description;
  bool held_out = false;
  Readings measured{};
  Readings predicted{};

  // Positive when the prediction is too large. Absent unless both have the reading.
  std::optional<double> error_percent(Reading reading) const;
  // Of the time, which every row has.
  double error_percent() const { return error_percent(Reading::Duration).value_or(0); }
};

// A prediction that is off by no more than this many percent counts as close.
inline constexpr double kClosePercent = 15;

// Of one reading, over the rows that have it.
struct Errors {
  Count count = 0;
  // In percent. `worst` keeps its sign.
  double mean_absolute = 0;
  double bias = 0;
  double worst = 0;
  double close_rows = 0;

  void add(double percent);
};

// The errors of the times, with those of every reading beside them.
struct KernelErrors : Errors {
  std::string topology;
  std::string kernel;
  ByReading<Errors> readings{};

  void add(const ComparedRow& row);
};

struct Comparison {
  std::vector<ComparedRow> rows;
  std::vector<KernelErrors> kernels;
  KernelErrors overall;
  // Why each unusable row was left out, with its file and line.
  std::vector<std::string> skipped;
  std::vector<std::string> warnings;
};

// Throws InputError if no row can be used.
Comparison compare(const std::vector<Table>& tables, const CompareOptions& options);

// Sets each measurement against its prediction. There may be no row to compare.
Comparison compare(const Measurements& measurements, const std::vector<Prediction>& predictions);

}  // namespace tilesim
