#include "validation/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/catalog.hpp"
#include "sim/base/errors.hpp"
#include "sim/base/yaml.hpp"
#include "sim/topology/machine_parameters.hpp"
#include "validation/probe_rules.hpp"

namespace tilesim {

Calibration calibrate(const ProbeTable& probes, const std::string& base,
                      const std::vector<Override>& overrides) {
  Settings settings = load_settings(FileKind::Topology, base);
  const ProbedValues probed = values_from(probes);
  if (probed.found.values.empty()) {
    throw InputError(
        probes.file() +
        ": none of these probes gives a topology value. Use the output of `tilesim-gpu probe`.");
  }
  for (const auto& [path, setting] : probed.found.values) {
    settings.values[path] = setting;
  }
  settings.values.erase("validated");
  settings.values["description"] = {
      fmt::format("{}, from its probes", probes.gpu().empty() ? "A GPU" : probes.gpu())};
  settings.values.erase("gpu_names");
  if (!probes.gpu().empty()) {
    settings.values["gpu_names"] = {"[" + probes.gpu() + "]"};
  }

  Calibration result{make_topology(std::move(settings), overrides), "", {}};
  Machine machine = result.topology.machine;
  // The new file is named after itself.
  if (std::ranges::count(overrides, "name", &Override::path) == 0) {
    machine.settings.values.erase("name");
  }
  for (const char* key : {"name", "description", "validated", "gpu_names"}) {
    if (const auto found = machine.settings.values.find(key);
        found != machine.settings.values.end()) {
      found->second.source.clear();
    }
  }
  result.yaml = fmt::format(
      "# Written by `tilesim calibrate`. Values that name no probe are those of {}.\nformat: "
      "{}\n{}",
      printable(base), kFormatVersion, to_yaml(machine.settings, parameters_of(machine).paths()));
  if (!probed.missing.empty()) {
    result.warnings.push_back(
        fmt::format("{} lacks the probes for {}; these keep the values of {}.", probes.file(),
                    joined(probed.missing), base));
  }
  return result;
}

}  // namespace tilesim
