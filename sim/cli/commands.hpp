#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/base/catalog.hpp"
#include "sim/explore/workers.hpp"
#include "sim/report/document.hpp"
#include "sim/report/progress_bar.hpp"
#include "validation/compare.hpp"
#include "validation/fit/fit.hpp"

namespace tilesim {

enum class ExitCode { Done = 0, CheckFailed = 1, BadInput = 2, Deadlock = 3, Bug = 70 };

// The command line, parsed. Each command reads the part that it declares.
struct Arguments {
  std::vector<std::string> inputs;
  std::optional<std::string> topology;
  std::vector<Override> topology_overrides;
  std::vector<Override> workload_overrides;
  int processes = 1;

  bool verify = false;
  std::optional<double> max_error;
  Shapes shapes = Shapes::All;
  Count stride = 1;
  bool every_row = false;
  std::optional<FileKind> keys;
  bool only_fitted = false;
  std::vector<std::string> fit_inputs;
  FitOptions fit;

  Workers workers(ProgressBar& bar) const {
    return {processes, [&bar](double done) { bar.update(done); }};
  }
};

// What a command leaves to be printed.
struct Reply {
  Document document;
  ExitCode code = ExitCode::Done;
  // For stderr.
  std::vector<std::string> warnings{};
  std::vector<std::string> failures{};
  // For whoever runs the command: on stdout if the document goes to a file, or else on stderr.
  std::string summary{};
};

Reply run_command(const Arguments& arguments);
Reply predict_command(const Arguments& arguments);
Reply compare_command(const Arguments& arguments);
Reply probe_command(const Arguments& arguments);
Reply calibrate_command(const Arguments& arguments);
Reply list_command(const Arguments& arguments);
Reply show_command(const Arguments& arguments);

}  // namespace tilesim
