#include "sim/report/validation/compare_report.hpp"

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

std::string percent(double value) {
  return fmt::format("{:.1f}%", value);
}

// How a reading is called in a field's name, and in text.
struct Label {
  std::string field;
  std::string text;
};

Label label_of(Reading reading) {
  const std::array<Label, kReadings.size()> labels{{{"time", "time"},
                                                    {"dram_read", "DRAM bytes"},
                                                    {"l2_read", "L2 bytes"},
                                                    {"clock", "clock"},
                                                    {"power", "power"}}};
  return labels[static_cast<std::size_t>(reading)];
}

// Those besides the time that any row has.
std::vector<Reading> side_readings(const Comparison& comparison) {
  std::vector<Reading> readings;
  std::ranges::copy_if(kSideReadings, std::back_inserter(readings), [&](Reading reading) {
    return comparison.overall.readings[reading].count > 0;
  });
  return readings;
}

Table kernel_table(const std::vector<KernelErrors>& kernels, const std::vector<Reading>& sides) {
  Table table{.file = "",
              .columns = {"topology", "kernel", "count", "mean_error_percent", "bias_percent",
                          "worst_error_percent", "within_15_percent"}};
  for (const Reading reading : sides) {
    table.columns.push_back(label_of(reading).field + "_error_percent");
    table.columns.push_back(label_of(reading).field + "_bias_percent");
  }
  for (const KernelErrors& one : kernels) {
    TableRow row{{one.topology, one.kernel, std::to_string(one.count), number(one.mean_absolute),
                  number(one.bias), number(one.worst), number(one.close_rows)}};
    for (const Reading reading : sides) {
      const Errors& errors = one.readings[reading];
      row.cells.push_back(errors.count > 0 ? number(errors.mean_absolute) : "");
      row.cells.push_back(errors.count > 0 ? number(errors.bias) : "");
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table row_table(const std::vector<ComparedRow>& rows, const std::vector<Reading>& sides) {
  Table table{.file = "",
              .columns = {"row", "topology", "kernel", "case", "time_us", "predicted_us",
                          "error_percent", "held_out"}};
  for (const Reading reading : sides) {
    table.columns.emplace_back(name_of(reading));
    table.columns.push_back(label_of(reading).field + "_error_percent");
  }
  const auto cell = [](std::optional<double> value) { return value ? number(*value) : ""; };
  for (const ComparedRow& row : rows) {
    TableRow line{{row.origin, row.topology, row.kernel, row.description,
                   cell(row.measured[Reading::Duration]), cell(row.predicted[Reading::Duration]),
                   number(row.error_percent()), row.held_out ? "1" : "0"}};
    for (const Reading reading : sides) {
      line.cells.push_back(cell(row.measured[reading]));
      line.cells.push_back(cell(row.error_percent(reading)));
    }
    table.rows.push_back(std::move(line));
  }
  return table;
}

std::string kernel_text(const Comparison& comparison, const std::vector<Reading>& sides) {
  Table table{
      .file = "",
      .columns = {"machine", "kernel", "rows", "mean error", "bias", "worst", "within 15%"}};
  for (const Reading reading : sides) {
    table.columns.push_back(label_of(reading).text + " error");
  }
  const auto add = [&](const std::string& kernel, const KernelErrors& one) {
    TableRow row{{one.topology, kernel, with_commas(one.count), percent(one.mean_absolute),
                  signed_percent(one.bias), signed_percent(one.worst), percent(one.close_rows)}};
    for (const Reading reading : sides) {
      const Errors& errors = one.readings[reading];
      row.cells.push_back(errors.count > 0 ? percent(errors.mean_absolute) : "");
    }
    table.rows.push_back(std::move(row));
  };
  for (const KernelErrors& one : comparison.kernels) {
    add(one.kernel, one);
  }
  if (comparison.kernels.size() > 1) {
    add("all", comparison.overall);
  }
  return aligned(table);
}

std::string row_text(const std::vector<ComparedRow>& rows) {
  Table table{.file = "",
              .columns = {"row", "kernel", "case", "measured us", "predicted us", "error"}};
  const auto time = [](const Readings& readings) {
    return fmt::format("{:.2f}", readings[Reading::Duration].value_or(0));
  };
  for (const ComparedRow& row : rows) {
    table.rows.push_back(
        {{std::filesystem::path(row.origin).filename().string(), row.kernel, row.description,
          time(row.measured), time(row.predicted), signed_percent(row.error_percent())}});
  }
  return aligned(table);
}

}  // namespace

Document compare_report(const Comparison& comparison, bool every_row) {
  std::vector<ComparedRow> worst = comparison.rows;
  std::ranges::stable_sort(worst, std::greater(),
                           [](const ComparedRow& row) { return std::abs(row.error_percent()); });
  worst.resize(std::min(worst.size(), kWorstRows));

  const std::vector<Reading> sides = side_readings(comparison);
  std::string text = kernel_text(comparison, sides);
  text += every_row ? "\n" + row_text(comparison.rows) : "\nWorst rows\n" + row_text(worst);
  if (!comparison.skipped.empty()) {
    text += fmt::format("\n{} could not be compared.\n",
                        counted(std::ssize(comparison.skipped), "row"));
  }
  const Table kernels = kernel_table(comparison.kernels, sides);
  const Table rows = row_table(comparison.rows, sides);
  return {std::move(text),
          {{"kernels", rows_as_json(kernels)},
           {"overall", rows_as_json(kernel_table({comparison.overall}, sides)).front()},
           {"worst_rows", rows_as_json(row_table(worst, sides))},
           {"rows", rows_as_json(rows)},
           {"skipped", comparison.skipped}},
          every_row ? rows : kernels};
}

}  // namespace tilesim
