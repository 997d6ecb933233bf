#include "validation/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "validation/topology_picker.hpp"

namespace tilesim {
namespace {

constexpr std::array kShapeKeys{"m",        "n",     "k",      "batch",   "q_heads",
                                "kv_heads", "seq_q", "seq_kv", "head_dim"};
constexpr std::uint32_t kOneHeldOutIn = 3;

std::string shape_of(const Table& table, const TableRow& row) {
  std::vector<std::string> sizes;
  for (const char* key : kShapeKeys) {
    if (const std::string_view cell = table.cell(row, key); !cell.empty()) {
      sizes.emplace_back(cell);
    }
  }
  return joined(sizes, "x");
}

std::string describe(const Case& one, const Prediction& prediction) {
  std::vector<std::string> tile;
  std::string rest;
  for (const auto& [key, value] : prediction.choices) {
    if (key.starts_with("tile_") && !value.empty()) {
      tile.push_back(value);
    } else if (key == "stages" && !value.empty()) {
      rest = " s" + value;
    }
  }
  return fmt::format("{} in {}{}{}", shape_of(*one.table, *one.row), joined(tile, "x"), rest,
                     lower_case(one.table->cell(*one.row, "cache")) == "warm" ? " warm" : "");
}

// The measured rows that are wanted and usable, each with its machine.
class RowSelector {
 public:
  RowSelector(const CompareOptions& options, Comparison& comparison)
      : options_(options),
        comparison_(comparison),
        picker_(options.topology, options.topology_overrides) {}

  void add(const Table& table) {
    if (!table.find_column("time_us")) {
      throw InputError(
          fmt::format("{}:1: there is no time_us column. Use `tilesim predict` for "
                      "cases without timings.",
                      table.file));
    }
    std::ranges::copy(misspelt_columns(table), std::back_inserter(comparison_.warnings));
    for (const TableRow& row : table.rows) {
      const bool wanted = options_.shapes == Shapes::All ||
                          is_held_out(table, row) == (options_.shapes == Shapes::HeldOut);
      if (wanted && seen_[std::string(table.cell(row, "kernel"))]++ % options_.stride == 0) {
        add({&table, &row});
      }
    }
  }

  const std::vector<Case>& cases() const { return cases_; }
  double measured_us(std::size_t index) const { return measured_us_[index]; }

 private:
  void add(Case one) {
    const auto skip = [&](const std::string& why) {
      comparison_.skipped.push_back(one.origin() + ": " + why);
    };
    const std::string time(one.table->cell(*one.row, "time_us"));
    const std::string gpu(one.table->cell(*one.row, "gpu"));
    double measured = 0;
    if (!one.row->defect.empty()) {
      skip(one.row->defect);
    } else if (!parse(time, measured) || measured <= 0) {
      skip(fmt::format("time_us is '{}', but must be a number above 0.", printable(time)));
    } else if (one.topology = picker_.pick(gpu, comparison_.warnings); one.topology == nullptr) {
      skip(fmt::format("no bundled topology is for the gpu '{}'. Name one with -t.",
                       printable(gpu)));
    } else {
      cases_.push_back(one);
      measured_us_.push_back(measured);
    }
  }

  const CompareOptions& options_;
  Comparison& comparison_;
  TopologyPicker picker_;
  std::map<std::string, Count> seen_;
  std::vector<Case> cases_;
  std::vector<double> measured_us_;
};

std::vector<KernelErrors> summarise(const std::vector<ComparedRow>& rows) {
  std::map<std::pair<std::string, std::string>, KernelErrors> by_kernel;
  for (const ComparedRow& row : rows) {
    KernelErrors& errors =
        by_kernel.try_emplace({row.topology, row.kernel}, KernelErrors{row.topology, row.kernel})
            .first->second;
    const double error = row.error_percent();
    const auto count = static_cast<double>(++errors.count);
    errors.mean_absolute += (std::abs(error) - errors.mean_absolute) / count;
    errors.bias += (error - errors.bias) / count;
    errors.worst = std::abs(error) > std::abs(errors.worst) ? error : errors.worst;
  }
  std::vector<KernelErrors> kernels;
  kernels.reserve(by_kernel.size());
  for (const auto& entry : by_kernel) {
    kernels.push_back(entry.second);
  }
  return kernels;
}

}  // namespace

bool is_held_out(const Table& table, const TableRow& row) {
  // FNV-1a, which unlike std::hash is the same everywhere.
  std::uint32_t hash = 2166136261U;
  for (const char letter : shape_of(table, row)) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  }
  return hash % kOneHeldOutIn == 0;
}

Comparison compare(const std::vector<Table>& measurements, const CompareOptions& options) {
  Comparison comparison;
  RowSelector selector(options, comparison);
  for (const Table& table : measurements) {
    selector.add(table);
  }
  std::vector<Prediction> predictions =
      predict(selector.cases(), options.workload_overrides, options.workers);
  for (std::size_t index = 0; index < predictions.size(); ++index) {
    const Case& one = selector.cases()[index];
    Prediction& prediction = predictions[index];
    if (prediction.status != Status::Ok) {
      comparison.skipped.push_back(prediction.reason);
      continue;
    }
    const std::string_view named = one.table->cell(*one.row, "kernel");
    comparison.rows.push_back(
        {one.origin(), one.topology->machine.name,
         named.empty() ? prediction.choices.front().second : std::string(named),
         describe(one, prediction), selector.measured_us(index), std::move(prediction)});
  }
  if (comparison.rows.empty()) {
    throw InputError(comparison.skipped.empty()
                         ? measurements.front().file + ": there is no row to compare."
                         : comparison.skipped.front() + " No row could be compared.");
  }
  comparison.kernels = summarise(comparison.rows);
  return comparison;
}

}  // namespace tilesim
