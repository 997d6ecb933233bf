#include "sim/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <map>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/ops/workload_parameters.hpp"

namespace tilesim {
namespace {

constexpr int kMostProcesses = 1024;

void add_override(const std::string& assignment, Arguments& arguments) {
  const std::size_t equals = assignment.find('=');
  const std::size_t dot = assignment.find('.');
  const std::string target = assignment.substr(0, dot);
  const std::string origin = "--set " + printable(assignment);
  if (equals == std::string::npos || dot > equals ||
      (target != "workload" && target != "topology")) {
    throw InputError(origin + ": write workload.KEY=VALUE or topology.KEY.KEY=VALUE.");
  }
  const Override change{std::string(trimmed(assignment.substr(dot + 1, equals - dot - 1))),
                        std::string(trimmed(assignment.substr(equals + 1))), origin};
  if (target == "topology") {
    arguments.topology_overrides.push_back(change);
    return;
  }
  // A mistake here is the command's, not that of every row of a table.
  Workload workload;
  parameters_of(workload).check(change);
  arguments.workload_overrides.push_back(change);
}

template <class Field, class Value>
void add_choice(CLI::App& command, const std::string& flag, Field& field,
                const std::map<std::string, Value>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) {
    names.push_back(choice.first);
  }
  command
      .add_option_function<std::string>(
          flag, [&field, choices](const std::string& name) { field = choices.at(name); }, help)
      ->check(CLI::IsMember(names));
}

class CommandLine {
 public:
  CommandLine() : app_("How long a tiled kernel takes on an accelerator, and why.", "tilesim") {
    app_.set_version_flag("--version", "tilesim " TILESIM_VERSION);
    app_.require_subcommand(0, 1);
    arguments().processes = available_processors();
    declare_run();
    declare_predict();
    declare_compare();
    declare_probe();
    declare_calibrate();
    declare_list();
    declare_show();
  }

  std::optional<Invocation> parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      if (chosen.empty() && argc > 1) {
        throw InputError("'" + printable(argv[1]) + "' is no command. See `tilesim --help`.");
      }
      throw InputError(printable(error.what()) + ". See `tilesim " +
                       (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help`.");
    }
    if (invocation_.command == nullptr) {
      throw InputError("name a command.\n\n" + app_.help());
    }
    for (const std::string& assignment : assignments_) {
      add_override(assignment, arguments());
    }
    const bool has_no_workload =
        invocation_.command == probe_command ||
        (invocation_.command == calibrate_command && arguments().fit_inputs.empty());
    if (has_no_workload && !arguments().workload_overrides.empty()) {
      throw InputError(arguments().workload_overrides.front().origin +
                       ": this command has no workload.");
    }
    invocation_.format =
        format_.value_or(invocation_.command == predict_command ? Format::Csv : Format::Text);
    return invocation_;
  }

 private:
  Arguments& arguments() { return invocation_.arguments; }

  CLI::App& add_command(const std::string& name, Reply (*function)(const Arguments&),
                        const std::string& summary, const std::string& example) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer("Example: tilesim " + name + " " + example);
    command.callback([this, function] { invocation_.command = function; });
    add_choice<std::optional<Format>, Format>(
        command, "--format", format_,
        {{"text", Format::Text}, {"json", Format::Json}, {"csv", Format::Csv}},
        "The form of the result");
    command.add_option("-o,--output", invocation_.output, "Write the result to this file");
    return command;
  }

  CLI::Option& add_input(CLI::App& command, const std::string& name, const std::string& help) {
    const auto add = [this](const std::string& input) { arguments().inputs.push_back(input); };
    return *command.add_option_function<std::string>(name, add, help);
  }

  CLI::Option& add_machine(CLI::App& command) {
    command
        .add_option("--set", assignments_,
                    "workload.KEY=VALUE or topology.KEY.KEY=VALUE; x2 doubles")
        ->allow_extra_args(false);
    return *command.add_option("-t,--topology", arguments().topology,
                               "A bundled topology, or a file");
  }

  void add_processes(CLI::App& command) {
    command
        .add_option("-j,--jobs", arguments().processes,
                    "Worker processes; by default one a processor")
        ->check(CLI::Range(1, kMostProcesses));
  }

  void declare_run() {
    CLI::App& command = add_command("run", run_command, "Simulate one workload",
                                    "streamk_gemm -t h100 --set topology.memory.bandwidth=x2");
    add_input(command, "workload", "A bundled workload, or a file").required();
    add_machine(command).required();
    add_processes(command);
    command.add_flag("--verify", arguments().verify,
                     "Also run the program on values, against an f64 reference");
  }

  void declare_predict() {
    CLI::App& command =
        add_command("predict", predict_command, "Simulate every row of a case table",
                    "cases.csv -t h100 -o predicted.csv");
    add_input(command, "cases", "A CSV table with one case a row").required();
    add_machine(command).required();
    add_processes(command);
  }

  void declare_compare() {
    CLI::App& command =
        add_command("compare", compare_command, "Set predictions against measured times",
                    "validation/data/h100_attention.csv --max-error 10");
    command.add_option("measurements", arguments().inputs, "CSV tables of cases with time_us")
        ->required();
    add_machine(command);
    add_processes(command);
    const auto is_percent = [](const std::string& text) {
      double value = 0;
      return tilesim::parse(text, value) && value >= 0 ? "" : "must be a number from 0 up";
    };
    command
        .add_option("--max-error", arguments().max_error,
                    "Exit 1 if a kernel's mean error is above this percentage")
        ->check(is_percent);
    add_choice<Shapes, Shapes>(
        command, "--shapes", arguments().shapes,
        {{"all", Shapes::All}, {"fitted", Shapes::Fitted}, {"held_out", Shapes::HeldOut}},
        "Only the shapes that fits may use, or the third that they never see");
    command.add_option("--every", arguments().stride, "Take every Nth row of each kernel")
        ->check(CLI::Range(Count{1}, Count{1} << 30));
    command.add_flag("--rows", arguments().every_row, "List every row, not only the worst");
  }

  void declare_probe() {
    CLI::App& command =
        add_command("probe", probe_command, "Run the hardware probes in the simulator",
                    "-t h100 --against validation/data/h100_probes.csv");
    add_machine(command).required();
    add_input(command, "--against", "A card's probes, to set beside the simulated ones");
  }

  void declare_calibrate() {
    CLI::App& command = add_command("calibrate", calibrate_command,
                                    "Turn a card's probes, or its timings, into a topology",
                                    "probes.csv --fit measured.csv -t h100 -o mine.yaml");
    add_input(command, "probes", "The output of tilesim-gpu probe");
    add_machine(command).required()->description(
        "The topology that supplies what probes cannot see");
    add_processes(command);
    CLI::Option* const fit = command.add_option(
        "--fit", arguments().fit_inputs,
        "CSV tables of cases with time_us, to refine the values whose source is `fit`");
    FitOptions& options = arguments().fit;
    command.add_option("--keys", options.keys, "Fit these values instead, such as cache.latency")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->needs(fit);
    command
        .add_option("--style", options.style,
                    "Fit this style's values on its rows, and write the style, not the topology")
        ->needs(fit);
    const auto is_budget = [](const std::string& text) {
      double value = 0;
      return tilesim::parse(text, value) && value > 0 ? "" : "must be a number of seconds above 0";
    };
    command
        .add_option("--budget", options.budget_seconds,
                    "About how many seconds of one core the fit may take; it chooses rows to suit")
        ->capture_default_str()
        ->check(is_budget)
        ->needs(fit);
  }

  void declare_list() {
    CLI::App& command =
        add_command("list", list_command, "List the bundled topologies, workloads and styles",
                    "--keys topology");
    add_choice<std::optional<FileKind>, FileKind>(command, "--keys", arguments().keys,
                                                  {{"topology", FileKind::Topology},
                                                   {"workload", FileKind::Workload},
                                                   {"style", FileKind::Style}},
                                                  "List the keys of this kind of file instead");
    command
        .add_flag("--fitted", arguments().only_fitted,
                  "List every bundled number that was fitted to measurements instead")
        ->excludes("--keys");
  }

  void declare_show() {
    CLI::App& command = add_command(
        "show", show_command, "Print resolved values, without simulating", "gpt3_qkv -t chiplet");
    add_input(command, "name", "A topology, workload or style: bundled, or a file").required();
    add_machine(command);
  }

  CLI::App app_;
  Invocation invocation_;
  std::optional<Format> format_;
  std::vector<std::string> assignments_;
};

}  // namespace

std::optional<Invocation> parse_command_line(int argc, const char* const* argv) {
  return CommandLine().parse(argc, argv);
}

}  // namespace tilesim
