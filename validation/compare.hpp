#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sim/explore/cases.hpp"

namespace tilesim {

// Which shapes to compare. A fixed third of all shapes is kept out of every fit.
enum class Shapes { All, Fitted, HeldOut };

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
  double measured_us = 0;
  Prediction prediction{};

  // Positive when the prediction is too slow.
  double error_percent() const { return 100 * (microseconds(prediction.time) / measured_us - 1); }
};

struct KernelErrors {
  std::string topology;
  std::string kernel;
  Count count = 0;
  // In percent. `worst` keeps its sign.
  double mean_absolute = 0;
  double bias = 0;
  double worst = 0;
};

struct Comparison {
  std::vector<ComparedRow> rows;
  std::vector<KernelErrors> kernels;
  // Why each unusable row was left out, with its file and line.
  std::vector<std::string> skipped;
  std::vector<std::string> warnings;
};

// Whether a row's shape is among those kept out of fits. It depends on the dimensions alone.
bool is_held_out(const Table& table, const TableRow& row);

// Throws InputError if no row can be used.
Comparison compare(const std::vector<Table>& measurements, const CompareOptions& options);

}  // namespace tilesim
