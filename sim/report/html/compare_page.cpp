#include "sim/report/html/compare_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "sim/base/text.hpp"
#include "sim/page/page.hpp"
#include "validation/compare.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostRows = 20'000;
constexpr std::size_t kMostWarnings = 5;

// A name that looks like a number has become one in the JSON.
std::string text_of(const Json& name) {
  return name.is_string() ? name.get<std::string>() : name.dump();
}

std::string file_name(const std::string& path) {
  return std::filesystem::path(path).filename().string();
}

void add_headlines(Page& page, const Json& overall, Count kernels) {
  const auto number = [&](const char* key) { return overall.at(key).get<double>(); };
  page.add_headline({"Mean error", fmt::format("{:.1f}", number("mean_error_percent")), "%",
                     "absolute, in time"});
  page.add_headline(
      {"Bias", fmt::format("{:+.1f}", number("bias_percent")), "%", "the mean, with its sign"});
  page.add_headline({"Close", fmt::format("{:.1f}", number("within_15_percent")), "%",
                     fmt::format("of rows are within {}%", kClosePercent)});
  page.add_headline({"Worst", fmt::format("{:+.1f}", number("worst_error_percent")), "%"});
  page.add_headline(
      {"Rows", with_commas(overall.at("count")), "", "of " + counted(kernels, "kernel")});
}

// The worst first.
Json rows_of(const Json& fields) {
  const Json& kernels = fields.at("kernels");
  const bool has_one_machine = std::ranges::all_of(kernels, [&](const Json& kernel) {
    return kernel.at("topology") == kernels.front().at("topology");
  });
  std::vector<Json> rows = fields.at("rows");
  std::ranges::stable_sort(rows, std::greater(), [](const Json& row) {
    return std::abs(row.at("error_percent").get<double>());
  });
  for (Json& row : rows) {
    row["row"] = file_name(text_of(row["row"]));
    row["kernel"] =
        text_of(row["kernel"]) + (has_one_machine ? "" : " on " + text_of(row["topology"]));
    row["held_out"] = row["held_out"] == 1 ? "yes" : "no";
  }
  return rows;
}

// Every so many, which keeps the spread of the errors and the very worst.
Json sample_of(const Json& rows) {
  Json sample = Json::array();
  for (std::size_t index = 0; index < rows.size(); index += ceil_div(rows.size(), kMostRows)) {
    sample.push_back(rows[index]);
  }
  return sample;
}

std::vector<Column> row_columns() {
  return {{"error_percent", "error", "%"},
          {"time_us", "measured time", "µs"},
          {"predicted_us", "predicted time", "µs"},
          {"kernel", "kernel"},
          {"case", "case"},
          {"row", "row"},
          {"held_out", "held out"}};
}

void add_kernel_table(Page& page, const Json& kernels) {
  std::vector<Column> columns{{"topology", "machine"},
                              {"kernel", "kernel"},
                              {"count", "rows"},
                              {"mean_error_percent", "mean error", "%"},
                              {"bias_percent", "bias", "%"},
                              {"worst_error_percent", "worst", "%"},
                              {"within_15_percent", "close rows", "%"}};
  for (const Column& side : {Column{"dram_read_error_percent", "DRAM bytes error", "%"},
                             Column{"l2_read_error_percent", "L2 bytes error", "%"},
                             Column{"clock_error_percent", "clock error", "%"},
                             Column{"power_error_percent", "power error", "%"}}) {
    if (kernels.front().contains(side.key)) {
      columns.push_back(side);
    }
  }
  page.add_section("Kernels", "An error is predicted over measured, less 1.");
  page.add_chart({{"type", "table"}, {"data", page.add_data(kernels, columns)}});
}

}  // namespace

std::string compare_page(const std::vector<std::string>& files, const Json& fields,
                         const std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  std::ranges::transform(files, std::back_inserter(names), file_name);
  Page page("compare", "Predicted against measured", joined(names));
  add_headlines(page, fields.at("overall"), std::ssize(fields.at("kernels")));
  for (std::size_t index = 0; index < std::min(warnings.size(), kMostWarnings); ++index) {
    page.add_note(warnings[index]);
  }
  if (const Json& skipped = fields.at("skipped"); !skipped.empty()) {
    page.add_note(fmt::format("{} could not be compared. The first: {}",
                              counted(std::ssize(skipped), "row"), text_of(skipped.front())));
  }

  Json rows = rows_of(fields);
  const int drawn = page.add_data(sample_of(rows), row_columns());
  int listed = drawn;
  if (rows.size() > kMostRows) {
    page.add_note(
        fmt::format("The charts draw an even sample of the rows, and the table lists the worst {}.",
                    with_commas(kMostRows)));
    rows.erase(rows.begin() + kMostRows, rows.end());
    listed = page.add_data(rows, row_columns());
  }
  page.add_section("Every row",
                   fmt::format("The band is {}% to each side of agreement.", kClosePercent),
                   Page::Width::Half);
  page.add_chart({{"type", "scatter"},
                  {"data", drawn},
                  {"x", {"time_us"}},
                  {"y", {"predicted_us"}},
                  {"colour", "kernel"},
                  {"agreement", kClosePercent / 100}});
  page.add_section("Errors by kernel", "A dot for each row. The bar is the kernel's bias.",
                   Page::Width::Half);
  page.add_chart({{"type", "spread"},
                  {"data", drawn},
                  {"category", "kernel"},
                  {"value", "error_percent"},
                  {"band", kClosePercent}});
  add_kernel_table(page, fields.at("kernels"));
  page.add_section("The worst rows", "A click on a heading sorts by it.");
  page.add_chart({{"type", "table"}, {"data", listed}, {"rows", 15}});
  return page.html();
}

}  // namespace tilesim
