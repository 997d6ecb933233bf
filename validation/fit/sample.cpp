#include "validation/fit/sample.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace tilesim {
namespace {

constexpr double kSecondsPerStep = 0.8e-6;
constexpr double kSecondsPerRun = 1e-3;
// No row may take more than one such part of its style's share, unless none is that quick.
constexpr double kFewestRows = 12;

double seconds_to_simulate(const Workload& workload, const std::vector<Kernel>& kernels) {
  double seconds = 0;
  for (const Kernel& kernel : kernels) {
    seconds += kSecondsPerRun + kSecondsPerStep * kernel.program.steps;
  }
  return seconds * (workload.cache == CacheState::Warm ? 2 : 1) *
         (workload.duty == Duty::Sustained ? 2 : 1);
}

// Multiples of the golden ratio spread evenly, whatever order a table's rows are in.
std::uint32_t scattered(std::size_t index) {
  return static_cast<std::uint32_t>(index) * 2654435769U;
}

}  // namespace

Sampler::Sampler(Measurements measurements, const std::vector<Override>& overrides,
                 StyleLibrary styles, const std::string& only_style)
    : measurements_(std::move(measurements)) {
  for (std::size_t index = 0; index < measurements_.cases.size(); ++index) {
    const Case& one = measurements_.cases[index];
    try {
      const Workload workload = workload_of(one, overrides);
      const std::vector<Kernel> kernels = legal_kernels(*one.topology, workload, styles);
      const std::string& style = kernels.front().style->name;
      if (only_style.empty() || style == only_style) {
        rows_.push_back({index, style, seconds_to_simulate(workload, kernels)});
      }
    } catch (const InputError& error) {
      measurements_.skipped.emplace_back(error.what());
    }
  }
  std::ranges::sort(rows_, {}, [](const Row& row) { return scattered(row.index); });
}

double Sampler::cheapest_seconds() const {
  return rows_.empty() ? 0 : std::ranges::min(rows_, {}, &Row::seconds).seconds;
}

Measurements Sampler::within(double seconds) const {
  struct Group {
    std::vector<const Row*> rows;
    double seconds = 0;
    double cheapest = std::numeric_limits<double>::infinity();
  };
  std::map<std::string, Group> by_style;
  for (const Row& row : rows_) {
    Group& group = by_style[row.style];
    group.rows.push_back(&row);
    group.seconds += row.seconds;
    group.cheapest = std::min(group.cheapest, row.seconds);
  }
  // The quickest styles go first, and leave what they do not need to the others.
  std::multimap<double, const Group*> groups;
  for (const auto& [style, group] : by_style) {
    groups.emplace(group.seconds, &group);
  }
  std::vector<std::size_t> chosen;
  std::size_t waiting = groups.size();
  for (const auto& [all_seconds, group] : groups) {
    double share = seconds / static_cast<double>(waiting--);
    const double slowest =
        all_seconds <= share ? share : std::max(share / kFewestRows, group->cheapest);
    for (const Row* row : group->rows) {
      if (row->seconds <= std::min(slowest, share)) {
        chosen.push_back(row->index);
        share -= row->seconds;
        seconds -= row->seconds;
      }
    }
  }
  std::ranges::sort(chosen);
  Measurements sample;
  for (const std::size_t index : chosen) {
    sample.cases.push_back(measurements_.cases[index]);
    sample.readings.push_back(measurements_.readings[index]);
  }
  return sample;
}

}  // namespace tilesim
