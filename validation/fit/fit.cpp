#include "validation/fit/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/topology/machine_parameters.hpp"
#include "validation/fit/sample.hpp"
#include "validation/fit/search.hpp"

namespace tilesim {
namespace {

// Of the budget, for the held-out rows before and after.
constexpr double kJudgingShare = 0.1;
// A prediction that is further off than this factor, or that fails, counts as this far off.
constexpr double kWorstRatio = 10;
constexpr Count kFewestRowsPerValue = 5;

std::vector<double> residuals_of(const Measurements& rows,
                                 const std::vector<Prediction>& predictions) {
  std::vector<double> residuals;
  for (std::size_t index = 0; index < predictions.size(); ++index) {
    const bool failed = predictions[index].status != Status::Ok;
    const Readings predicted = readings_of(predictions[index]);
    for (const Reading reading : kReadings) {
      if (const std::optional<double> measured = rows.readings[index][reading]) {
        const double ratio =
            failed ? kWorstRatio : predicted[reading].value_or(*measured) / *measured;
        residuals.push_back(std::log(std::clamp(ratio, 1 / kWorstRatio, kWorstRatio)));
      }
    }
  }
  return residuals;
}

class Fitter {
 public:
  Fitter(const Topology& topology, const std::vector<Table>& tables, const FitOptions& options)
      : topology_(topology), tables_(tables), options_(options), picker_(topology) {
    // Keys are bound to fields, which working out the bounds overwrites.
    Machine machine = topology.machine;
    Style style = options.style ? load_style(*options.style) : Style();
    style_name_ = options.style ? style.name : "";
    start_ = options.style ? style.settings : machine.settings;
    result_.values = free_values(options.style ? parameters_of(style) : parameters_of(machine),
                                 start_, options.keys, topology.machine.pe.clock);
    // The search's own, and the fitted rows before and after.
    passes_ = most_evaluations(result_.values.size()) + 2;
  }

  Fit run() && {
    const Measurements fitted = fitted_sample();
    result_.fitted.before = compare(fitted, predictions(fitted, start_));
    if (result_.fitted.before.rows.empty()) {
      throw InputError(result_.fitted.before.skipped.front() + " No row could be fitted.");
    }
    result_.numbers = search(result_.values, [&](const std::vector<double>& numbers) {
      return residuals_of(fitted,
                          predictions(fitted, with_numbers(start_, result_.values, numbers)));
    });
    result_.settings = with_numbers(start_, result_.values, result_.numbers);
    result_.fitted.after = compare(fitted, predictions(fitted, result_.settings));
    judge();
    warn_of_doubts();
    return std::move(result_);
  }

 private:
  StyleLibrary styles_with(const Settings& settings) const {
    return options_.style ? StyleLibrary(make_style(settings)) : StyleLibrary();
  }

  Sampler sampler_of(Shapes shapes) {
    Measurements rows = select_measurements(tables_, picker_, shapes);
    warn(rows.warnings);
    Sampler sampler(std::move(rows), options_.workload_overrides, styles_with(start_), style_name_);
    warn(sampler.skipped());
    return sampler;
  }

  Measurements fitted_sample() {
    const Sampler sampler = sampler_of(Shapes::Fitted);
    if (sampler.size() == 0) {
      throw InputError(
          !sampler.skipped().empty() && !options_.style
              ? sampler.skipped().front() + " No row could be fitted."
              : fmt::format("{}: there is no row{} to fit. A third of all shapes is held out, "
                            "so measure several.",
                            tables_.front().file,
                            options_.style ? " of the kernel " + style_name_ : ""));
    }
    const double seconds =
        options_.budget_seconds * (1 - kJudgingShare) / static_cast<double>(passes_);
    Measurements sample = sampler.within(seconds);
    if (sample.cases.empty()) {
      throw InputError(fmt::format(
          "--budget {} is too little even for the quickest row, which needs {:.0f} s. Raise it, "
          "or measure smaller shapes.",
          print(options_.budget_seconds),
          std::ceil(options_.budget_seconds * sampler.cheapest_seconds() / seconds)));
    }
    result_.fitted.usable_rows = sampler.size();
    return sample;
  }

  void judge() {
    const Sampler sampler = sampler_of(Shapes::HeldOut);
    const Measurements sample = sampler.within(options_.budget_seconds * kJudgingShare / 2);
    const auto judged = [&](const Settings& settings) {
      return compare(sample, predictions(sample, settings, kJudgingShare / 2));
    };
    done_ = 1 - kJudgingShare;
    result_.held_out.usable_rows = sampler.size();
    result_.held_out.before = judged(start_);
    result_.held_out.after = judged(result_.settings);
  }

  std::vector<Prediction> predictions(const Measurements& rows, const Settings& settings) {
    return predictions(rows, settings, (1 - kJudgingShare) / static_cast<double>(passes_));
  }

  // `share` is its part of the whole budget.
  std::vector<Prediction> predictions(const Measurements& rows, const Settings& settings,
                                      double share) {
    const Topology topology = make_topology(options_.style ? topology_.machine.settings : settings);
    std::vector<Case> cases = rows.cases;
    for (Case& one : cases) {
      one.topology = &topology;
    }
    const double from = std::exchange(done_, done_ + share);
    const Progress progress = part_of(options_.workers.progress, from, done_);
    return predict(cases, options_.workload_overrides, {options_.workers.processes, progress},
                   styles_with(settings));
  }

  void warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (std::ranges::count(result_.warnings, warning) == 0) {
        result_.warnings.push_back(warning);
      }
    }
  }

  // These go first, since only the first few warnings are shown.
  void warn_of_doubts() {
    std::vector<std::string> doubts;
    const KernelErrors& before = result_.held_out.before.overall;
    const KernelErrors& after = result_.held_out.after.overall;
    if (after.count == 0) {
      doubts.emplace_back("no held-out shape was simulated, so nothing checks this fit.");
    } else if (after.mean_absolute > before.mean_absolute) {
      doubts.push_back(fmt::format("the error on held-out shapes rose from {:.2f}% to {:.2f}%.",
                                   before.mean_absolute, after.mean_absolute));
    }
    if (const Count rows = result_.fitted.after.overall.count;
        rows < kFewestRowsPerValue * std::ssize(result_.values)) {
      doubts.push_back(
          fmt::format("{} cannot settle {}. Give more rows, a larger --budget or fewer --keys.",
                      counted(rows, "row"), counted(std::ssize(result_.values), "value")));
    }
    result_.warnings.insert(result_.warnings.begin(), doubts.begin(), doubts.end());
  }

  const Topology& topology_;
  const std::vector<Table>& tables_;
  const FitOptions& options_;
  TopologyPicker picker_;
  std::string style_name_;
  Settings start_;
  Count passes_ = 0;
  double done_ = 0;
  Fit result_;
};

}  // namespace

Fit fit(const Topology& topology, const std::vector<Table>& tables, const FitOptions& options) {
  return Fitter(topology, tables, options).run();
}

}  // namespace tilesim
