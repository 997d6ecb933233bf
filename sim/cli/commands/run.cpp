#include "sim/cli/command.hpp"
#include "sim/cli/tables.hpp"
#include "sim/cli/view_options.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/report/run_report.hpp"
#include "sim/report/sensitivity_report.hpp"

namespace tilesim {
namespace {

class RunCommand : public Command {
 public:
  Help help() const override {
    return {"run", "Simulate one workload",
            "streamk_gemm -t h100 --set topology.memory.bandwidth=x2"};
  }

  void declare(Options& options) override {
    options.text("workload", workload_, "A bundled workload, a file, or a table of layers")
        .required = true;
    arguments.declare_machine(options).required = true;
    arguments.declare_processes(options);
    arguments.declare_exact(options);
    options.flag("--verify", verify_, "Also run the program on values, against an f64 reference");
    options.flag("--sensitivity", sensitivity_, "Also rank what more of each resource would buy");
    views_.declare(options);
  }

  Reply run() const override {
    const Topology topology = load_topology(*arguments.topology, arguments.topology_overrides);
    if (names_a_table(workload_)) {
      if (views_.are_given() || sensitivity_) {
        throw InputError(workload_ +
                         ": --trace, --report and --sensitivity show one workload, and this is a "
                         "table. Write the row as a YAML file.");
      }
      return run_table(workload_, topology, arguments, verify_);
    }
    const Workload workload = load_workload(workload_, arguments.workload_overrides);
    StyleLibrary styles;
    ProgressBar bar;
    const Workers workers = arguments.workers(bar);
    std::vector<Kernel> kernels = legal_kernels(topology, workload, styles);
    const RunViews views = views_.open(topology, kernels);
    try {
      if (verify_) {
        check_verifiable(workload);
      }
      const Result result = simulate_best(topology, workload, std::move(kernels), workers);
      const auto check =
          verify_ ? std::optional(verify(workload, result.kernel.program, workers.progress))
                  : std::nullopt;
      Reply reply{run_report(topology.machine, workload, result, check),
                  !check || check->passed ? ExitCode::Done : ExitCode::CheckFailed};
      if (sensitivity_) {
        add_sensitivity(reply.document, result.statistics.time,
                        sensitivity(topology, workload, result, workers));
      }
      reply.warnings = views.write(topology, workload, result, reply.document, workers.progress);
      InertKeys inert(styles);
      inert.add(topology, workload);
      std::ranges::copy(inert.warnings(), std::back_inserter(reply.warnings));
      return reply;
    } catch (const Refusal& refusal) {
      throw located(refusal, workload);
    }
  }

 private:
  std::string workload_;
  bool verify_ = false;
  bool sensitivity_ = false;
  ViewOptions views_;
};

}  // namespace

std::unique_ptr<Command> run_command() {
  return std::make_unique<RunCommand>();
}

}  // namespace tilesim
