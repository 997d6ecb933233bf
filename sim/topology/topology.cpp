#include "sim/topology/topology.hpp"

#include <fmt/core.h>

#include "sim/base/catalog.hpp"
#include "sim/base/errors.hpp"
#include "sim/topology/machine_parameters.hpp"

namespace tilesim {

Topology::Topology(Machine description)
    : machine(std::move(description)), floorplan(lay_out(machine)), network(machine, floorplan) {}

Topology make_topology(Settings settings, const std::vector<Override>& overrides) {
  Machine machine;
  const Parameters keys = parameters_of(machine);
  if (!overrides.empty()) {
    settings.values.erase("validated");
  }
  for (const Override& change : overrides) {
    keys.apply(change, settings);
  }
  keys.read(settings);
  if (machine.has_cache() && machine.network.kind == NetworkKind::Mesh) {
    throw InputError(
        fmt::format("{}: cache.capacity must be 0 B on a mesh, whose slices have no "
                    "cache. Use network.kind: crossbar for a machine with an L2.",
                    settings.origin_of("cache.capacity")));
  }
  machine.settings = std::move(settings);
  return Topology(std::move(machine));
}

Topology load_topology(const std::string& name_or_path, const std::vector<Override>& overrides) {
  return make_topology(load_settings(FileKind::Topology, name_or_path), overrides);
}

}  // namespace tilesim
