#include "validation/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/cli/commands.hpp"
#include "sim/report/catalog_report.hpp"
#include "sim/table/csv.hpp"
#include "validation/fit/fit_report.hpp"

namespace tilesim {
namespace {

struct Inputs {
  std::optional<ProbeTable> probes;
  std::vector<Table> measurements;
};

// --fit takes every file name that follows it, so the probes may be among those.
Inputs read_inputs(const Arguments& arguments) {
  Inputs inputs;
  if (!arguments.inputs.empty()) {
    inputs.probes.emplace(read_csv(arguments.inputs.front()));
  }
  for (const std::string& path : arguments.fit_inputs) {
    Table table = read_csv(path);
    if (!table.find_column("probe") || table.find_column("time_us")) {
      inputs.measurements.push_back(std::move(table));
    } else if (inputs.probes) {
      throw InputError(path + ": these are probes, and so is " + inputs.probes->file() +
                       ". Give one card's probes.");
    } else {
      inputs.probes.emplace(table);
    }
  }
  if (!arguments.fit_inputs.empty() && inputs.measurements.empty()) {
    throw InputError(
        arguments.fit_inputs.front() +
        ": these are probes. --fit needs timings, such as `tilesim-gpu measure` writes.");
  }
  if (!inputs.probes && inputs.measurements.empty()) {
    throw InputError(
        "give a card's probes, or timings after --fit. See `tilesim calibrate --help`.");
  }
  return inputs;
}

Reply file_reply(Document description, std::string yaml, std::vector<std::string> warnings) {
  description.text = std::move(yaml);
  return {.document = std::move(description), .warnings = std::move(warnings)};
}

Reply fitted_reply(Calibration start, const std::vector<Table>& measurements,
                   const Arguments& arguments) {
  ProgressBar bar;
  FitOptions options = arguments.fit;
  options.workload_overrides = arguments.workload_overrides;
  options.workers = arguments.workers(bar);
  const Fit result = fit(start.topology, measurements, options);
  std::ranges::copy(result.warnings, std::back_inserter(start.warnings));

  const std::string comment = fmt::format("Written by `tilesim calibrate --fit`, starting from {}.",
                                          options.style.value_or(*arguments.topology));
  Reply reply;
  if (options.style) {
    const Style style = make_style(result.settings);
    reply = file_reply(style_report(style), style_file(style, comment), start.warnings);
  } else {
    const Topology topology = make_topology(result.settings);
    reply = file_reply(topology_report(topology),
                       topology_file(topology.machine, comment, arguments.topology_overrides),
                       start.warnings);
  }
  Document report = fit_report(result);
  reply.document.json["fit"] = std::move(report.json);
  reply.summary = std::move(report.text);
  return reply;
}

}  // namespace

Reply calibrate_command(const Arguments& arguments) {
  const Inputs inputs = read_inputs(arguments);
  const std::string& base = *arguments.topology;
  Calibration calibration =
      inputs.probes ? calibrate(*inputs.probes, base, arguments.topology_overrides)
                    : Calibration{base_of_fit(base, arguments.topology_overrides), "", {}};
  if (!inputs.measurements.empty()) {
    return fitted_reply(std::move(calibration), inputs.measurements, arguments);
  }
  return file_reply(topology_report(calibration.topology), std::move(calibration.yaml),
                    std::move(calibration.warnings));
}

}  // namespace tilesim
