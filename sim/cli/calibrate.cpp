#include "validation/calibrate.hpp"

#include "sim/cli/commands.hpp"
#include "sim/report/catalog_report.hpp"
#include "sim/table/csv.hpp"

namespace tilesim {

Reply calibrate_command(const Arguments& arguments) {
  const ProbeTable probes(read_csv(arguments.inputs.front()));
  Calibration calibration = calibrate(probes, *arguments.topology, arguments.topology_overrides);
  Reply reply{.document = topology_report(calibration.topology),
              .warnings = std::move(calibration.warnings)};
  reply.document.text = std::move(calibration.yaml);
  return reply;
}

}  // namespace tilesim
