#include "sim/cli/commands.hpp"
#include "sim/report/run_report.hpp"

namespace tilesim {

Reply run_command(const Arguments& arguments) {
  const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
  const Workload workload = load_workload(arguments.inputs.front(), arguments.workload_overrides);
  StyleLibrary styles;
  std::vector<Kernel> kernels = legal_kernels(topology, workload, styles);
  try {
    if (arguments.verify) {
      check_verifiable(workload);
    }
    ProgressBar bar;
    const Result result =
        simulate_best(topology, workload, std::move(kernels), arguments.workers(bar));
    if (!arguments.verify) {
      return {run_report(topology.machine, workload, result, std::nullopt)};
    }
    const Verification check = verify(workload, result.kernel.program);
    return {run_report(topology.machine, workload, result, check),
            check.passed ? ExitCode::Done : ExitCode::CheckFailed};
  } catch (const Refusal& refusal) {
    throw located(refusal, workload);
  }
}

}  // namespace tilesim
