#include "validation/probe_table.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/base/values.hpp"

namespace tilesim {

ProbeTable::ProbeTable(const Table& table) : file_(table.file) {
  if (!table.find_column("probe") || !table.find_column("value") || !table.find_column("unit") ||
      table.rows.empty()) {
    throw InputError(
        fmt::format("{}:1: probes need the columns probe, value and unit, and at least one row. "
                    "`tilesim-gpu probe` writes them.",
                    file_));
  }
  gpu_ = table.cell(table.rows.front(), "gpu");
  for (const TableRow& row : table.rows) {
    const std::string origin = fmt::format("{}:{}", file_, row.line);
    const std::string name(table.cell(row, "probe"));
    const auto fail = [&](const std::string& problem) {
      throw InputError(fmt::format("{}: {}", origin, printable(problem)));
    };
    double value = 0;
    if (!row.defect.empty()) {
      fail(row.defect);
    }
    if (!parse(table.cell(row, "value"), value) || value < 0) {
      fail(fmt::format("{} is '{}', but must be a number from 0 up.", name,
                       table.cell(row, "value")));
    }
    if (table.cell(row, "gpu") != gpu_) {
      fail(fmt::format("this row is from '{}' and the first from '{}'. Keep one card a file.",
                       table.cell(row, "gpu"), gpu_));
    }
    if (!probes_.emplace(name, Probe{value, std::string(table.cell(row, "unit")), origin}).second) {
      fail(fmt::format("the probe {} is repeated. Keep one.", name));
    }
  }
}

std::optional<double> ProbeTable::find(const std::string& name, std::string_view unit) const {
  const auto found = probes_.find(name);
  if (found == probes_.end()) {
    return std::nullopt;
  }
  const Probe& probe = found->second;
  if (probe.unit != unit) {
    throw InputError(fmt::format("{}: the unit of {} is '{}', but must be '{}'.", probe.origin,
                                 name, printable(probe.unit), unit));
  }
  return probe.value;
}

}  // namespace tilesim
