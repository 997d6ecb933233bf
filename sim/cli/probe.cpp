#include "sim/cli/commands.hpp"
#include "sim/table/csv.hpp"
#include "validation/simulated_probes.hpp"

namespace tilesim {

Reply probe_command(const Arguments& arguments) {
  const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
  if (arguments.inputs.empty()) {
    return {probe_report(simulate_probes(topology), nullptr)};
  }
  const ProbeTable measured(read_csv(arguments.inputs.front()));
  return {probe_report(simulate_probes(topology), &measured)};
}

}  // namespace tilesim
