#include "sim/report/sensitivity_report.hpp"

#include <fmt/core.h>

#include <cmath>

#include "sim/report/kernel_report.hpp"

namespace tilesim {
namespace {

// The time, the speed-up and the remark.
std::array<std::string, 3> cells_of(const LeverTrial& trial, Time base) {
  if (!trial.time) {
    return {"", "", trial.remark};
  }
  // Adding 0 turns a rounded -0 into 0.
  const double percent = std::round(1e4 * (ratio(base, *trial.time) - 1)) / 100 + 0.0;
  return {fmt::format("{:.4f}", microseconds(*trial.time)), fmt::format("{:.2f}", percent),
          trial.remark};
}

void add_advice(Document& run, Time base, const Sensitivity& found) {
  const auto [time, percent, remark] = cells_of(found.advised, base);
  const std::string changes = as_text(found.advice);
  run.json["advice"] = rows_as_json({.file = "",
                                     .columns = {"changes", "time_us", "speedup_percent", "remark"},
                                     .rows = {{{changes, time, percent, remark}}}})[0];
  run.text +=
      "\n" + labelled("advice", time.empty() ? fmt::format("{} cannot run: {}", changes, remark)
                                             : fmt::format("{} gives {} us, a speed-up of {}%{}{}",
                                                           changes, time, percent,
                                                           remark.empty() ? "" : ", ", remark));
}

}  // namespace

void add_sensitivity(Document& run, Time base, const Sensitivity& found) {
  Table table{
      .file = "",
      .columns = {"resource", "from", "to", "time_us", "speedup_percent", "remark", "step"}};
  // The text sums up in a line the many keys that change nothing.
  Table shown{
      .file = "",
      .columns = {"resource", "step", "from", "to", "time_us", "speedup_percent", "remark"}};
  std::vector<std::string> idle;
  for (const auto& [lever, trial] : found.gains) {
    const auto [time, percent, remark] = cells_of(trial, base);
    table.rows.push_back({{lever.key, lever.from, lever.to, time, percent, remark, lever.step}});
    if (percent == "0.00" && std::ranges::count(found.advice, lever.key, &Change::key) == 0) {
      idle.push_back(fmt::format("{} ({})", lever.key, lever.step));
    } else {
      shown.rows.push_back({{lever.key, lever.step, lever.from, lever.to, time, percent, remark}});
    }
  }
  run.text += "\nWhat a step more of each resource, or less of a latency, would buy by itself\n";
  run.text += aligned(shown);
  if (!idle.empty()) {
    run.text += "\n" + labelled("no gain", joined(idle));
  }
  run.json["sensitivity"] = rows_as_json(table);
  run.table = std::move(table);
  if (!found.advice.empty()) {
    add_advice(run, base, found);
  }
}

}  // namespace tilesim
