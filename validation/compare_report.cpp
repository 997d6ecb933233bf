#include "validation/compare_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "sim/base/text.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kWorstRows = 5;

std::string number(double value) {
  return fmt::format("{:.3f}", value);
}

std::string signed_percent(double value) {
  return fmt::format("{:+.1f}%", value);
}

Table kernel_table(const Comparison& comparison) {
  Table table{.file = "",
              .columns = {"topology", "kernel", "count", "mean_error_percent", "bias_percent",
                          "worst_error_percent"}};
  for (const KernelErrors& one : comparison.kernels) {
    table.rows.push_back({{one.topology, one.kernel, std::to_string(one.count),
                           number(one.mean_absolute), number(one.bias), number(one.worst)}});
  }
  return table;
}

Table row_table(const std::vector<ComparedRow>& rows) {
  Table table{
      .file = "",
      .columns = {"row", "topology", "kernel", "case", "time_us", "predicted_us", "error_percent"}};
  for (const ComparedRow& row : rows) {
    table.rows.push_back(
        {{row.origin, row.topology, row.kernel, row.description, number(row.measured_us),
          number(microseconds(row.prediction.time)), number(row.error_percent())}});
  }
  return table;
}

std::string kernel_text(const Comparison& comparison) {
  Table table{.file = "", .columns = {"machine", "kernel", "rows", "mean error", "bias", "worst"}};
  for (const KernelErrors& one : comparison.kernels) {
    table.rows.push_back({{one.topology, one.kernel, with_commas(one.count),
                           fmt::format("{:.1f}%", one.mean_absolute), signed_percent(one.bias),
                           signed_percent(one.worst)}});
  }
  return aligned(table);
}

std::string row_text(const std::vector<ComparedRow>& rows) {
  Table table{.file = "",
              .columns = {"row", "kernel", "case", "measured us", "predicted us", "error"}};
  for (const ComparedRow& row : rows) {
    table.rows.push_back({{std::filesystem::path(row.origin).filename().string(), row.kernel,
                           row.description, fmt::format("{:.2f}", row.measured_us),
                           fmt::format("{:.2f}", microseconds(row.prediction.time)),
                           signed_percent(row.error_percent())}});
  }
  return aligned(table);
}

}  // namespace

Document compare_report(const Comparison& comparison, bool every_row) {
  std::vector<ComparedRow> worst = comparison.rows;
  std::ranges::stable_sort(worst, std::greater(),
                           [](const ComparedRow& row) { return std::abs(row.error_percent()); });
  worst.resize(std::min(worst.size(), kWorstRows));

  std::string text = kernel_text(comparison);
  text += every_row ? "\n" + row_text(comparison.rows) : "\nWorst rows\n" + row_text(worst);
  if (!comparison.skipped.empty()) {
    text += fmt::format("\n{} could not be compared.\n",
                        counted(std::ssize(comparison.skipped), "row"));
  }
  const Table kernels = kernel_table(comparison);
  const Table rows = row_table(comparison.rows);
  return {std::move(text),
          {{"kernels", rows_as_json(kernels)},
           {"worst_rows", rows_as_json(row_table(worst))},
           {"rows", rows_as_json(rows)},
           {"skipped", comparison.skipped}},
          every_row ? rows : kernels};
}

}  // namespace tilesim
