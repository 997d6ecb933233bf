#include "sim/explore/simulate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/engine/engine.hpp"

namespace tilesim {
namespace {

constexpr double kHertzPerMegahertz = 1e6;

RunOptions options_of(const Workload& workload) {
  RunOptions options{.warm = workload.cache == CacheState::Warm};
  if (workload.clock_mhz) {
    options.pinned_clock = Frequency(*workload.clock_mhz * kHertzPerMegahertz);
  }
  return options;
}

// Each process gives up on a candidate once it cannot beat the best that the process has seen. The
// winner can never be given up, so it is the same however the candidates are dealt out.
class Contest {
 public:
  Contest(const Topology& topology, const std::vector<Kernel>& kernels, RunOptions options)
      : topology_(topology), kernels_(kernels), options_(options) {}

  std::size_t find_winner(const Workers& workers) {
    std::vector<Time> times(kernels_.size(), kNever);
    run_jobs(
        workers, kernels_.size(),
        [&](std::size_t index) { return std::to_string(attempt(index).count()); },
        [&](std::size_t index, const std::optional<std::string>& time) {
          require(time.has_value(), "a worker survives its candidate");
          times[index] = Time(std::stoll(*time));
        });
    return static_cast<std::size_t>(std::ranges::min_element(times) - times.begin());
  }

  // Present if this very process simulated the winner.
  std::optional<Statistics> take_best() { return std::move(best_); }

 private:
  Time attempt(std::size_t index) {
    std::optional<Statistics> statistics;
    // If every candidate fails, simulating the first again reports why.
    try {
      statistics = run_engine(topology_, kernels_[index].program, options_);
    } catch (const Deadlock&) {
      return kNever;
    } catch (const InputError&) {
      return kNever;
    }
    const Time time = statistics ? statistics->time : kNever;
    if (time < options_.deadline) {
      options_.deadline = time;
      best_ = std::move(statistics);
    }
    return time;
  }

  const Topology& topology_;
  const std::vector<Kernel>& kernels_;
  RunOptions options_;
  std::optional<Statistics> best_;
};

}  // namespace

Result simulate_best(const Topology& topology, const Workload& workload,
                     std::vector<Kernel> kernels, const Workers& workers) {
  RunOptions options = options_of(workload);
  std::size_t winner = 0;
  std::optional<Statistics> statistics;
  if (kernels.size() > 1) {
    Contest contest(topology, kernels, options);
    winner = contest.find_winner(workers);
    statistics = contest.take_best();
  }
  try {
    if (!statistics) {
      options.progress = workers.progress;
      statistics = run_engine(topology, kernels[winner].program, options);
    }
  } catch (const Refusal& refusal) {
    throw located(refusal, workload);
  }
  return {std::move(kernels[winner]), std::move(*statistics), std::ssize(kernels)};
}

Result simulate(const Topology& topology, const Workload& workload, StyleLibrary& styles,
                const Workers& workers) {
  return simulate_best(topology, workload, legal_kernels(topology, workload, styles), workers);
}

std::vector<std::string> caveats(const Machine& machine, const Workload& workload,
                                 const Style& style) {
  std::vector<std::string> notes;
  const auto unchecked = [&](const std::string& what) {
    notes.push_back(what + " has never been checked against hardware.");
  };
  if (!machine.validated) {
    unchecked(fmt::format("The machine {}, as described here,", machine.name));
  }
  const auto is_checked = [&](Dtype dtype) {
    return std::ranges::count(style.validated_dtypes, dtype) > 0;
  };
  if (style.validated_dtypes.empty()) {
    unchecked(fmt::format("The style {}", style.name));
  } else if (!is_checked(workload.dtype) || !is_checked(workload.dtype_of_b())) {
    const Dtype dtype = is_checked(workload.dtype) ? workload.dtype_of_b() : workload.dtype;
    unchecked(fmt::format("The style {} in {}", style.name, name_of(dtype)));
  }
  if (workload.duty == Duty::Sustained) {
    notes.emplace_back("No power cap is modelled, so duty: sustained is timed as a burst.");
  }
  return notes;
}

}  // namespace tilesim
