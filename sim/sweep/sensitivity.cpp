#include "sim/sweep/sensitivity.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/explore/cases.hpp"
#include "sim/explore/cells.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kWorkload = "workload.";
// Of all a workload's candidates on all the changed machines. More would take minutes.
constexpr double kMostStepsToSearch = 3e7;

std::string new_choices(const Kernel& before, const Kernel& after,
                        const std::vector<Change>& changes) {
  const KeyValues known = choices_of(*before.style, before.tiling);
  std::vector<std::string> parts;
  for (const auto& choice : choices_of(*after.style, after.tiling)) {
    if (std::ranges::count(known, choice) == 0 &&
        std::ranges::count(changes, std::string(kWorkload) + choice.first, &Change::key) == 0) {
      parts.push_back(fmt::format("{} {}", choice.first, choice.second));
    }
  }
  return parts.empty() ? "" : "with " + joined(parts);
}

double steps_of_search(const Topology& topology, const Workload& workload, StyleLibrary& styles) {
  double steps = 0;
  for (const Kernel& kernel : legal_kernels(topology, workload, styles)) {
    steps += kernel.program.steps;
  }
  return steps;
}

// A search tries only some tilings, and may leave out the one that the run had.
LeverTrial best_trial(const Topology& topology, const Workload& workload, const Result& base,
                      const std::vector<Change>& changes, StyleLibrary& styles) {
  LeverTrial searched = try_changes(topology, workload, base, changes, false, styles);
  if (!searched.time || searched.remark.empty()) {
    return searched;
  }
  const LeverTrial kept = try_changes(topology, workload, base, changes, true, styles);
  return kept.time.value_or(kNever) < *searched.time ? LeverTrial{kept.time, "in the same tiling"}
                                                     : searched;
}

}  // namespace

LeverTrial try_changes(const Topology& topology, const Workload& workload, const Result& base,
                       const std::vector<Change>& changes, bool keeps_tiling,
                       StyleLibrary& styles) {
  try {
    std::vector<Override> of_machine;
    std::vector<Override> of_workload;
    Tiling tiling = base.kernel.tiling;
    const Parameters tiling_keys = parameters_of(tiling);
    for (const auto& [key, to, raises] : changes) {
      if (!key.starts_with(kWorkload)) {
        of_machine.push_back({key, to, "--sensitivity"});
      } else if (const std::string path = key.substr(kWorkload.size());
                 tiling_keys.find(path) != nullptr) {
        tiling_keys.read_one(path, {to, "--sensitivity"});
        keeps_tiling = true;
      } else {
        of_workload.push_back({path, to, "--sensitivity"});
      }
    }
    const Topology machine = make_topology(topology.machine.settings, of_machine);
    const Workload work =
        of_workload.empty() ? workload : make_workload(workload.settings, of_workload);
    const Style& style = *base.kernel.style;
    const Result result =
        keeps_tiling ? simulate_best(machine, work,
                                     {{&style, tiling, lower({machine, work, style, tiling})}})
                     : simulate(machine, work, styles);
    return {result.statistics.time, new_choices(base.kernel, result.kernel, changes)};
  } catch (const std::runtime_error& error) {
    return {std::nullopt, joined(split(error.what(), "\n"), "; ")};
  }
}

Sensitivity sensitivity(const Topology& topology, const Workload& workload, const Result& base,
                        const Workers& workers) {
  Sensitivity found{.advice = find_bottleneck(topology.machine, workload, base).changes};
  for (Lever& lever : levers_of(topology, workload, base, found.advice)) {
    found.gains.emplace_back(std::move(lever), LeverTrial{});
  }
  StyleLibrary styles;
  const std::size_t levers = found.gains.size();
  const bool searches_always =
      steps_of_search(topology, workload, styles) * static_cast<double>(levers) <=
      kMostStepsToSearch;
  const auto simulated = [&](std::size_t index) {
    if (index == levers) {
      return best_trial(topology, workload, base, found.advice, styles);
    }
    const Lever& lever = found.gains[index].first;
    const bool searches = searches_always || lever.changes_what_fits ||
                          std::ranges::count(found.advice, lever.key, &Change::key) > 0;
    const std::vector<Change> change{{lever.key, lever.to}};
    return searches ? best_trial(topology, workload, base, change, styles)
                    : try_changes(topology, workload, base, change, true, styles);
  };
  run_jobs(
      workers, levers + (found.advice.empty() ? 0 : 1),
      [&](std::size_t index) {
        const LeverTrial trial = simulated(index);
        return packed_line({trial.time ? print(Count{trial.time->count()}) : "", trial.remark});
      },
      [&](std::size_t index, const std::optional<std::string>& line) {
        const std::vector<std::string> fields =
            line ? unpacked_line(*line) : std::vector<std::string>{"", "the worker process died."};
        LeverTrial& trial = index == levers ? found.advised : found.gains[index].second;
        if (!fields[0].empty()) {
          trial.time = Time(std::stoll(fields[0]));
        }
        trial.remark = fields[1];
      });
  std::ranges::stable_sort(found.gains, {},
                           [](const auto& gain) { return gain.second.time.value_or(kNever); });
  return found;
}

}  // namespace tilesim
