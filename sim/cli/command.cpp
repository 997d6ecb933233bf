#include "sim/cli/command.hpp"

#include "sim/base/catalog.hpp"
#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/base/used_files.hpp"
#include "sim/ops/workload_parameters.hpp"

namespace tilesim {
namespace {

constexpr Count kMostProcesses = 1024;

void add_override(const std::string& assignment, Arguments& arguments) {
  const std::size_t equals = assignment.find('=');
  const std::size_t dot = assignment.find('.');
  const std::string target = assignment.substr(0, dot);
  const std::string origin = "--set " + printable(assignment);
  if (equals == std::string::npos || dot > equals ||
      (target != "workload" && target != "model" && target != "topology")) {
    throw InputError(origin + ": write workload.KEY=VALUE or topology.KEY.KEY=VALUE.");
  }
  const Override change{std::string(trimmed(assignment.substr(dot + 1, equals - dot - 1))),
                        std::string(trimmed(assignment.substr(equals + 1))), origin};
  named_styles(change);
  (target == "topology" ? arguments.topology_overrides : arguments.workload_overrides)
      .push_back(change);
}

}  // namespace

bool Reply::may_write(const Output& output) {
  if (code == ExitCode::BadInput && output.holds_something()) {
    warnings.insert(warnings.begin(),
                    output.path() + " is left as it was, since the command failed.");
    return false;
  }
  return true;
}

void Arguments::declare_output(Options& options) {
  options.choice<Format>("--format", format,
                         {{"text", Format::Text}, {"json", Format::Json}, {"csv", Format::Csv}},
                         "The form of the result");
  options.text("-o,--output", output, "Write the result to this file");
}

Option& Arguments::declare_machine(Options& options) {
  options.add({"--set", "workload.KEY=VALUE or topology.KEY.KEY=VALUE; x2 doubles",
               Option::Takes::Each, [this](const std::string& assignment) {
                 add_override(assignment, *this);
                 return std::string();
               }});
  return options.text("-t,--topology", topology, "A bundled topology, or a file");
}

void Arguments::declare_processes(Options& options) {
  Option& jobs = options.count("-j,--jobs", processes, 1, kMostProcesses,
                               "Worker processes; by default one a processor");
  jobs.read = [this, read = jobs.read](const std::string& text) {
    has_jobs_option = true;
    return read(text);
  };
}

void Arguments::declare_exact(Options& options) {
  options.add({"--exact", "Simulate everything, with no sampling or symmetry",
               Option::Takes::Nothing, [this](const std::string& /*value*/) {
                 workload_overrides.push_back({"exact", "true", "--exact"});
                 return std::string();
               }});
}

void Arguments::refuse_workload_overrides() const {
  if (!workload_overrides.empty()) {
    throw InputError(workload_overrides.front().origin + ": this command has no workload.");
  }
}

void Arguments::check_workload_overrides() const {
  Workload workload;
  const Parameters parameters = parameters_of(workload);
  for (const Override& change : workload_overrides) {
    parameters.check(change);
  }
}

Workers Arguments::workers(ProgressBar& bar) const {
  return {processes, [&bar](double done) {
            check_used_files();
            bar.update(done);
          }};
}

}  // namespace tilesim
