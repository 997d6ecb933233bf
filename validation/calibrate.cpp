#include "validation/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/catalog.hpp"
#include "sim/base/errors.hpp"
#include "sim/base/yaml.hpp"
#include "sim/topology/machine_parameters.hpp"
#include "validation/probe_rules.hpp"

namespace tilesim {
namespace {

std::string file_of(const std::string& comment, const Settings& settings, const Parameters& keys) {
  return fmt::format("# {}\nformat: {}\n{}", printable(comment), kFormatVersion,
                     to_yaml(settings, keys.paths()));
}

}  // namespace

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
  result.yaml = topology_file(
      result.topology.machine,
      fmt::format("Written by `tilesim calibrate`. Values that name no probe are those of {}.",
                  base),
      overrides);
  if (!probed.missing.empty()) {
    result.warnings.push_back(
        fmt::format("{} lacks the probes for {}; these keep the values of {}.", probes.file(),
                    joined(probed.missing), base));
  }
  return result;
}

Topology base_of_fit(const std::string& base, const std::vector<Override>& overrides) {
  Settings settings = load_settings(FileKind::Topology, base);
  settings.values.erase("validated");
  return make_topology(std::move(settings), overrides);
}

std::string topology_file(Machine machine, const std::string& comment,
                          const std::vector<Override>& overrides) {
  if (std::ranges::count(overrides, "name", &Override::path) == 0) {
    machine.settings.values.erase("name");
  }
  for (const char* key : {"name", "description", "validated", "gpu_names"}) {
    if (const auto found = machine.settings.values.find(key);
        found != machine.settings.values.end()) {
      found->second.source.clear();
    }
  }
  return file_of(comment, machine.settings, parameters_of(machine));
}

std::string style_file(Style style, const std::string& comment) {
  style.settings.values.erase("name");
  return file_of(comment, style.settings, parameters_of(style)) +
         list_to_yaml(style.settings, "candidates");
}

}  // namespace tilesim
