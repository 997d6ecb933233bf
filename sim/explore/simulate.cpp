#include "sim/explore/simulate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/explore/packed_run.hpp"
#include "sim/explore/projection.hpp"
#include "sim/explore/time_bound.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

constexpr double kHertzPerMegahertz = 1e6;

// Finds the fastest of several kernels, the same however they are dealt out.
class Contest {
 public:
  Contest(const Topology& topology, const Workload& workload, const std::vector<Kernel>& kernels)
      : topology_(topology), workload_(workload), kernels_(kernels) {
    bounds_.reserve(kernels.size());
    for (const Kernel& kernel : kernels) {
      bounds_.emplace_back(topology, workload, kernel);
    }
  }

  // Absent if none ends by the deadline.
  std::optional<std::size_t> find_winner(RaceRules rules, const Workers& workers) {
    std::vector<Entrant> entrants;
    entrants.reserve(bounds_.size());
    for (const TimeBound& bound : bounds_) {
      entrants.push_back({bound.least(), bound.likely()});
    }
    has_workers_ = workers.processes > 1;
    const std::vector<Placing> placings =
        race(entrants, rules, workers, std::bind_front(&Contest::attempt, this));
    require(std::ranges::count(placings, Fate::Crashed, &Placing::fate) == 0,
            "a worker survives its candidate");
    const auto winner = std::ranges::min_element(placings, {}, [](const Placing& placing) {
      return placing.fate == Fate::Finished ? placing.time : kNever;
    });
    if (winner->fate == Fate::Finished) {
      projected_ = winner->projected;
      if (has_workers_) {
        best_ = unpacked_run(winner->details);
      }
      return static_cast<std::size_t>(winner - placings.begin());
    }
    // If every candidate fails, simulating the first again reports why.
    const bool all_failed =
        std::ranges::count(placings, Fate::Failed, &Placing::fate) == std::ssize(placings);
    return all_failed ? std::optional<std::size_t>(0) : std::nullopt;
  }

  Time projected() const { return projected_; }

  // Absent if it failed, or was placed above a faster one whose projection was too high.
  std::optional<PoweredRun> take_run(std::size_t winner) {
    return has_workers_ || winner == best_index_ ? std::move(best_) : std::nullopt;
  }

 private:
  Attempt attempt(std::size_t index, Time deadline, Projections projections) {
    RunOptions options = options_of(workload_);
    options.deadline = deadline;
    options.progress = progress_of_job();
    const TimeBound& bound = bounds_[index];
    TimeProjection projection(topology_, kernels_[index].program, options.warm);
    Time projected{};
    options.gives_up = [&](const Milestone& at) {
      if (const Time left = options.exact ? Time{} : projection.left_of_launch(at); left > Time{}) {
        projected = std::max(projected, at.now + left + bound.least_left(at.launch + 1, 0));
      }
      return (projections == Projections::Trusted && projected > deadline) ||
             (at.is_certain && at.now + bound.least_left(at.launch, at.dispatched) > deadline);
    };
    std::optional<PoweredRun> run;
    try {
      run = run_powered(topology_, kernels_[index].program, options);
    } catch (const Deadlock&) {
      return {Fate::Failed};
    } catch (const InputError&) {
      return {Fate::Failed};
    }
    if (!run) {
      return {Fate::GivenUp};
    }
    const Time time = run->longest_pass;
    if (has_workers_) {
      return {Fate::Finished, time, projected, packed_run(*run)};
    }
    if (!best_ || std::pair(time, index) < std::pair(best_->longest_pass, best_index_)) {
      best_ = std::move(run);
      best_index_ = index;
    }
    return {Fate::Finished, time, projected};
  }

  const Topology& topology_;
  const Workload& workload_;
  const std::vector<Kernel>& kernels_;
  std::vector<TimeBound> bounds_;
  bool has_workers_ = false;
  std::optional<PoweredRun> best_;
  std::size_t best_index_ = 0;
  Time projected_{};
};

std::string unchecked(const std::string& what) {
  return what + " has never been checked against hardware.";
}

// A rate that is inherited from another kind of unit is easily overlooked.
std::optional<std::string> array_caveat(const Machine& machine) {
  constexpr double kTolerance = 0.02;
  const MatrixUnitSpec& unit = machine.pe.matrix;
  const Count of_cells = 2 * unit.rows * unit.columns * unit.arrays;
  const double pace = unit.rate.per_cycle(machine.pe.clock) / real(of_cells);
  if (!unit.dataflow || std::abs(pace - 1) < kTolerance) {
    return std::nullopt;
  }
  return fmt::format(
      "To match pe.matrix.rate, the systolic arrays run at {:.3g} times pe.clock. At that clock "
      "their cells would do {} FLOP/cycle.",
      pace, of_cells);
}

std::optional<std::string> power_caveat(const Workload& workload, const Result& result) {
  const bool sustained = workload.duty == Duty::Sustained;
  if (!result.power.limit) {
    if (sustained && !workload.clock_mhz) {
      return "This machine has no power cap (power.limit), so duty: sustained "
             "does not lower its clock.";
    }
    return std::nullopt;
  }
  const Power limit = *result.power.limit;
  if (result.power.mean <= limit) {
    return std::nullopt;
  }
  const std::string above = fmt::format("The power is above the limit of {}", print(limit));
  if (sustained) {
    return above + (workload.clock_mhz ? ", so a real board would not hold this clock."
                                       : " even at the lowest clock.");
  }
  if (result.statistics.time > kLongestBurst) {
    return above + " for long enough that the cap would act. Use duty: sustained.";
  }
  return above + ", which only a burst can pass. Use duty: sustained for launches back to back.";
}

}  // namespace

RunOptions options_of(const Workload& workload) {
  RunOptions options{.warm = workload.cache == CacheState::Warm,
                     .exact = workload.exact,
                     .back_to_back = workload.duty == Duty::Sustained};
  if (workload.clock_mhz) {
    options.pinned_clock = Frequency(*workload.clock_mhz * kHertzPerMegahertz);
  }
  return options;
}

std::optional<Result> simulate_within(const Topology& topology, const Workload& workload,
                                      std::vector<Kernel> kernels, Time deadline,
                                      Projections projections, const Workers& workers) {
  std::optional<std::size_t> winner = 0;
  std::optional<PoweredRun> run;
  Time projected{};
  if (kernels.size() > 1 || deadline != kNever || projections != Projections::Checked) {
    Contest contest(topology, workload, kernels);
    winner = contest.find_winner({.deadline = deadline, .projections = projections}, workers);
    if (!winner) {
      return std::nullopt;
    }
    run = contest.take_run(*winner);
    projected = contest.projected();
  }
  try {
    if (!run) {
      RunOptions options = options_of(workload);
      options.progress = workers.progress;
      run = run_powered(topology, kernels[*winner].program, options);
    }
  } catch (const Refusal& refusal) {
    throw located(refusal, workload);
  }
  return Result{std::move(kernels[*winner]),
                std::move(run->statistics),
                std::ssize(kernels),
                run->power,
                run->longest_pass,
                topology.area,
                projected};
}

Result simulate_best(const Topology& topology, const Workload& workload,
                     std::vector<Kernel> kernels, const Workers& workers) {
  return simulate_within(topology, workload, std::move(kernels), kNever, Projections::Checked,
                         workers)
      .value();
}

Kernel best_kernel(const Topology& topology, const Workload& workload, StyleLibrary& styles,
                   const Workers& workers) {
  std::vector<Kernel> kernels = legal_kernels(topology, workload, styles);
  return kernels.size() == 1
             ? std::move(kernels.front())
             : simulate_best(topology, workload, std::move(kernels), workers).kernel;
}

Result simulate(const Topology& topology, const Workload& workload, StyleLibrary& styles,
                const Workers& workers) {
  return simulate_best(topology, workload, legal_kernels(topology, workload, styles), workers);
}

std::vector<std::string> kernel_caveats(const Machine& machine, const Workload& workload,
                                        const Kernel& kernel) {
  const Style& style = *kernel.style;
  std::vector<std::string> notes = kernel.program.notes;
  if (style.lowering->is_given) {
    return notes;
  }
  const auto is_checked = [&](Dtype dtype) {
    return std::ranges::count(style.validated_dtypes, dtype) > 0;
  };
  if (style.validated_dtypes.empty()) {
    notes.push_back(unchecked(fmt::format("The style {}", style.name)));
  } else if (!is_checked(workload.dtype) || !is_checked(workload.dtype_of_b())) {
    const Dtype dtype = is_checked(workload.dtype) ? workload.dtype_of_b() : workload.dtype;
    notes.push_back(unchecked(fmt::format("The style {} in {}", style.name, name_of(dtype))));
  }
  const auto caveat = style.lowering->caveat;
  if (const auto note = caveat != nullptr ? caveat(machine, kernel.program) : std::nullopt) {
    notes.push_back(*note);
  }
  return notes;
}

std::vector<std::string> caveats(const Machine& machine, const Workload& workload,
                                 const Result& result) {
  std::vector<std::string> notes = kernel_caveats(machine, workload, result.kernel);
  if (!machine.note.empty()) {
    notes.insert(notes.begin(), machine.note);
  }
  if (!machine.validated) {
    notes.insert(notes.begin(),
                 unchecked(fmt::format("The machine {}, as described here,", machine.name)));
  }
  if (const std::optional<std::string> note = array_caveat(machine)) {
    notes.push_back(*note);
  }
  if (const auto note = power_caveat(workload, result)) {
    notes.push_back(*note);
  }
  return notes;
}

}  // namespace tilesim
