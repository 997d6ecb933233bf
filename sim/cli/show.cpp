#include "sim/cli/commands.hpp"
#include "sim/report/catalog_report.hpp"

namespace tilesim {

Reply show_command(const Arguments& arguments) {
  const std::string& name = arguments.inputs.front();
  const FileKind kind = kind_of(name);
  const bool has_machine =
      kind == FileKind::Topology || (kind == FileKind::Workload && arguments.topology);
  if (!arguments.topology_overrides.empty() && !has_machine) {
    throw InputError(
        "--set topology: there is no topology to change. Show one, or a workload with -t.");
  }
  if (!arguments.workload_overrides.empty() && kind != FileKind::Workload) {
    throw InputError("--set workload: there is no workload to change. Show one.");
  }
  if (kind == FileKind::Topology) {
    return {topology_report(load_topology(name, arguments.topology_overrides))};
  }
  if (kind == FileKind::Style) {
    return {style_report(load_style(name))};
  }
  const Workload workload = load_workload(name, arguments.workload_overrides);
  if (!arguments.topology) {
    return {workload_report(workload, nullptr)};
  }
  const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
  return {workload_report(workload, &topology)};
}

}  // namespace tilesim
