#include "kernels/measure/campaign.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "kernels/cases/read_case.hpp"

namespace tilesim::gpu {
namespace {

constexpr std::array kResultColumns{"gpu",
                                    "driver",
                                    "status",
                                    "reason",
                                    "time_us",
                                    "spread_percent",
                                    "measured_clock_mhz",
                                    "power_w",
                                    "registers",
                                    "smem_bytes",
                                    "spills",
                                    "launched_blocks",
                                    "result_error",
                                    "kernel_name"};

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string rounded(double value, double step) {
  return format_number(std::round(value / step) * step);
}

double checked_error(Experiment& experiment, const std::string& when) {
  const double error = experiment.error();
  if (std::isnan(error) || error > experiment.tolerance()) {
    throw WrongResult("wrong result " + when + ": the error is " + format_number(error) +
                      " and the tolerance " + format_number(experiment.tolerance()) + ".");
  }
  return error;
}

void record(Row& row, const Timing& timing) {
  row.set("time_us", rounded(timing.time_us, 0.01));
  row.set("spread_percent", rounded(100 * timing.spread, 0.1));
  row.set("measured_clock_mhz", timing.clock_mhz > 0 ? rounded(timing.clock_mhz, 1) : "");
  row.set("power_w", timing.watts ? rounded(*timing.watts, 0.1) : "");
  row.set("registers", timing.registers);
  row.set("smem_bytes", timing.smem_bytes);
  row.set("launched_blocks", std::to_string(timing.blocks));
  if (row.text("kernel").starts_with("cublas")) {
    row.set("kernel_name", timing.kernel_name);
  }
}

void run_case(const Case& next, Rig& rig, const Protocol& protocol, Row& row) {
  const std::unique_ptr<Experiment> experiment = rig.set_up(next);
  double error = 0;
  for (int launch = 1; launch <= protocol.checked_launches; ++launch) {
    experiment->poison();
    experiment->reset();
    experiment->launch();
    error = std::max(error, checked_error(*experiment, "in launch " + std::to_string(launch)));
  }
  if (protocol.timed_launches > 0) {
    experiment->poison();
    const Timing timing = rig.time(*experiment, next.conditions, protocol.timed_launches);
    error = std::max(error, checked_error(*experiment, "after repeated launches"));
    record(row, timing);
  }
  if (const std::optional<int> spills = experiment->spills()) {
    row.set("spills", *spills);
  }
  row.set("result_error", rounded(error, 1e-5));
}

void mark(Row& row, const char* status, const std::string& reason) {
  row.set("status", status);
  row.set("reason", reason);
}

// All rows are read before any runs, because reading can add columns to the header.
std::vector<std::optional<Case>> read_cases(Table& table, const DeviceFacts& device) {
  std::vector<std::optional<Case>> cases(table.rows.size());
  std::vector<std::string> reasons(table.rows.size());
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    Row row(table, index);
    reasons[index] = table.rows[index].defect;
    try {
      if (reasons[index].empty()) {
        cases[index] = read_case(row, device);
      }
    } catch (const Refusal& refusal) {
      reasons[index] = refusal.what();
    }
  }
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    Row row(table, index);
    for (const char* column : kResultColumns) {
      row.set(column, "");
    }
    row.set("gpu", device.name);
    row.set("driver", device.driver);
    mark(row, cases[index] ? "ok" : "refused", reasons[index]);
  }
  return cases;
}

}  // namespace

int Tally::exit_code() const {
  if (wrong > 0) {
    return 1;
  }
  return ok > 0 ? 0 : 2;
}

Tally run_campaign(Table cases, Rig& rig, const Protocol& protocol, OutputTable& output,
                   std::ostream& log) {
  if (cases.rows.empty()) {
    throw InputError(cases.file + ": the table has a header and no cases. Add a row.");
  }
  const std::vector<std::optional<Case>> runnable = read_cases(cases, rig.device());
  output.write(cases.columns);
  Tally tally;
  for (std::size_t index = 0; index < runnable.size(); ++index) {
    Row row(cases, index);
    const std::string where = cases.file + ":" + std::to_string(cases.rows[index].line) + ": ";
    try {
      if (!runnable[index]) {
        throw Refusal(row.text("reason"));
      }
      run_case(*runnable[index], rig, protocol, row);
      ++tally.ok;
    } catch (const Refusal& refusal) {
      mark(row, "refused", refusal.what());
      ++tally.refused;
    } catch (const WrongResult& wrong) {
      mark(row, "error", wrong.what());
      ++tally.wrong;
    } catch (const GpuError& failure) {
      mark(row, "error", failure.what());
      output.write(cases.rows[index].cells);
      throw GpuError(where + failure.what() + " The rows after it were not run.");
    }
    output.write(cases.rows[index].cells);
    if (row.text("status") != "ok") {
      log << where << row.text("reason") << '\n';
    }
  }
  return tally;
}

}  // namespace tilesim::gpu
