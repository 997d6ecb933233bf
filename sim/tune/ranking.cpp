#include "sim/tune/ranking.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/explore/cases.hpp"
#include "sim/explore/race.hpp"
#include "sim/explore/time_bound.hpp"
#include "sim/ops/operation.hpp"
#include "sim/sweep/workload_subject.hpp"

namespace tilesim {
namespace {

// A point of fewer pipeline steps takes too little time to be worth giving up half-way.
constexpr double kQuickSteps = 1e5;
// The part of the progress bar that the bounds take.
constexpr double kBoundsPart = 0.1;

// A point, and what is known of it so far.
struct Standing {
  Cells cells;
  // Absent for an illegal point.
  std::optional<Entrant> entrant{};
  std::string cause{};
  Status status = Status::Refused;
  // Orders the points of one status.
  Time time{};
};

const Cells& crash_cells() {
  static const Cells cells{{"status", std::string(name_of(Status::Error))},
                           {"reason", "the worker process died."}};
  return cells;
}

void overlay(Cells& cells, Cells over) {
  over.merge(cells);
  cells = std::move(over);
}

std::string microsecond_text(Time time) {
  return fmt::format("{:.4f}", microseconds(time));
}

// The cells, and for a legal point the fields of its entrant and the cause of its bound.
std::string sized_up(const Trials& trials, std::size_t index) {
  Cells cells = trials.describe(index);
  try {
    const Trial trial = trials.prepare(index);
    Entrant entrant{kNever, kNever, false, true};
    std::string cause;
    double steps = 0;
    for (const Kernel& kernel : trial.kernels) {
      const TimeBound bound(*trial.topology, trial.workload, kernel);
      cause = bound.least() < entrant.least ? bound.cause() : cause;
      entrant.least = std::min(entrant.least, bound.least());
      entrant.likely = std::min(entrant.likely, bound.likely());
      entrant.reference =
          entrant.reference && traits_of(trial.workload, *kernel.style, kernel.tiling).is_plain;
      steps += kernel.program.steps;
    }
    if (trial.kernels.size() == 1) {
      add_kernel_cells(cells, trial.topology->machine, trial.kernels.front());
    }
    return packed_line({packed_cells(cells), print(Count{entrant.least.count()}),
                        print(Count{entrant.likely.count()}), print(steps <= kQuickSteps),
                        print(entrant.reference), cause});
  } catch (const std::exception& error) {
    overlay(cells, failure_cells(error));
    return packed_line({packed_cells(cells)});
  }
}

Standing standing_of(const std::string& line) {
  const std::vector<std::string> fields = unpacked_line(line);
  Standing standing{unpacked_cells(fields[0])};
  if (fields.size() > 1) {
    standing.entrant = Entrant{Time(std::stoll(fields[1])), Time(std::stoll(fields[2])),
                               fields[3] == print(true), fields[4] == print(true)};
    standing.cause = fields[5];
  }
  return standing;
}

Attempt attempted(const Trials& trials, std::size_t index, Time deadline, Projections projections) {
  try {
    Trial trial = trials.prepare(index);
    const std::optional<Result> result = simulate_within(
        *trial.topology, trial.workload, std::move(trial.kernels), deadline, projections);
    if (!result) {
      return {Fate::GivenUp};
    }
    Cells cells;
    add_result_cells(cells, trial.topology->machine, trial.workload, *result);
    return {Fate::Finished, result->longest_pass, result->projected, packed_cells(cells)};
  } catch (const std::exception& error) {
    return {Fate::Failed, {}, {}, packed_cells(failure_cells(error))};
  }
}

void settle(Standing& standing, const Placing& placing) {
  const Time least = standing.entrant->least;
  Cells& cells = standing.cells;
  cells["least_us"] = microsecond_text(least);
  if (placing.fate == Fate::RuledOut || placing.fate == Fate::GivenUp) {
    const bool ruled_out = placing.fate == Fate::RuledOut;
    standing.status = Status::Pruned;
    standing.time = standing.entrant->likely;
    cells["status"] = name_of(Status::Pruned);
    cells["reason"] = ruled_out ? fmt::format("needs at least {:.1f} us for {}",
                                              microseconds(least), standing.cause)
                                : fmt::format("given up, on course to take over {:.1f} us",
                                              microseconds(placing.cutoff));
    return;
  }
  overlay(cells, placing.fate == Fate::Crashed ? crash_cells() : unpacked_cells(placing.details));
  if (placing.fate == Fate::Finished) {
    standing.status = Status::Ok;
    standing.time = placing.time;
  }
}

std::vector<Cells> in_rank(std::vector<Standing> standings) {
  const auto place = [](const Standing& standing) {
    return std::tuple(standing.status != Status::Ok, standing.status != Status::Pruned,
                      standing.time);
  };
  std::ranges::stable_sort(standings, {}, place);
  std::vector<Cells> rows;
  rows.reserve(standings.size());
  for (Standing& standing : standings) {
    if (standing.status == Status::Ok) {
      standing.cells["rank"] = std::to_string(rows.size() + 1);
      standing.cells["speed_percent"] =
          fmt::format("{:.1f}", 100 * ratio(standings.front().time, standing.time));
    }
    rows.push_back(std::move(standing.cells));
  }
  return rows;
}

}  // namespace

std::vector<Cells> ranked_rows(const Trials& trials, Count places, const Workers& workers) {
  std::vector<Standing> standings(trials.size);
  run_jobs({workers.processes, part_of(workers.progress, 0, kBoundsPart)}, trials.size,
           std::bind_front(sized_up, trials),
           [&](std::size_t index, const std::optional<std::string>& line) {
             standings[index] = line ? standing_of(*line) : Standing{trials.describe(index)};
             if (!line) {
               overlay(standings[index].cells, crash_cells());
             }
           });
  std::vector<std::size_t> legal;
  std::vector<Entrant> entrants;
  for (std::size_t index = 0; index < standings.size(); ++index) {
    if (standings[index].entrant) {
      legal.push_back(index);
      entrants.push_back(*standings[index].entrant);
    }
  }
  const auto attempt = [&](std::size_t turn, Time deadline, Projections projections) {
    // A quick point is never given up, and so is simulated as `run` would.
    return attempted(trials, legal[turn], deadline,
                     entrants[turn].quick ? Projections::Checked : projections);
  };
  const std::vector<Placing> placings =
      race(entrants, {.places = places, .projections = Projections::Checked},
           {workers.processes, part_of(workers.progress, kBoundsPart, 1)}, attempt);
  for (std::size_t turn = 0; turn < legal.size(); ++turn) {
    settle(standings[legal[turn]], placings[turn]);
  }
  return in_rank(std::move(standings));
}

}  // namespace tilesim
