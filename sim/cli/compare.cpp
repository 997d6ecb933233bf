#include <fmt/core.h>

#include "sim/cli/commands.hpp"
#include "sim/table/csv.hpp"
#include "validation/compare_report.hpp"

namespace tilesim {

Reply compare_command(const Arguments& arguments) {
  std::vector<Table> tables;
  tables.reserve(arguments.inputs.size());
  for (const std::string& path : arguments.inputs) {
    tables.push_back(read_csv(path));
  }
  ProgressBar bar;
  const Comparison comparison = compare(
      tables, {arguments.topology, arguments.topology_overrides, arguments.workload_overrides,
               arguments.shapes, arguments.stride, arguments.workers(bar)});

  Reply reply{.document = compare_report(comparison, arguments.every_row),
              .warnings = comparison.warnings};
  reply.warnings.insert(reply.warnings.end(), comparison.skipped.begin(), comparison.skipped.end());
  for (const KernelErrors& errors : comparison.kernels) {
    if (arguments.max_error && errors.mean_absolute > *arguments.max_error) {
      reply.code = ExitCode::CheckFailed;
      reply.failures.push_back(fmt::format("the mean error of {} is {:.2f}%, above --max-error {}.",
                                           errors.kernel, errors.mean_absolute,
                                           *arguments.max_error));
    }
  }
  return reply;
}

}  // namespace tilesim
