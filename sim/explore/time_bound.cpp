#include "sim/explore/time_bound.hpp"

#include <algorithm>
#include <cmath>

#include "sim/explore/block_kinds.hpp"
#include "sim/explore/lone_block.hpp"
#include "sim/explore/projection.hpp"
#include "sim/explore/simulate.hpp"
#include "sim/ops/operation.hpp"
#include "sim/program/facts.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// Sampling moves a time a little, and so can another order of a block's roles.
constexpr double kMargin = 0.985;
// Running one block of a smaller launch alone would save too little.
constexpr Count kFewestClusters = 8;

struct Unit {
  ResourceKind kind;
  std::string_view name;
};

constexpr std::array<Unit, 6> kUnits{{{ResourceKind::Matrix, "the matrix unit"},
                                      {ResourceKind::Vector, "the vector unit"},
                                      {ResourceKind::Special, "the special-function unit"},
                                      {ResourceKind::Scratchpad, "shared-memory bandwidth"},
                                      {ResourceKind::LoadPort, "the load port"},
                                      {ResourceKind::StorePort, "the store port"}}};

Time from_seconds(double amount) {
  return picoseconds(amount * kPicosecondsPerSecond);
}

// Something that clusters need, of which the machine has `lanes`.
struct Roof {
  std::string_view name;
  Count lanes = 1;
  // Whether all of a cluster's need falls on one lane.
  bool whole = true;
  // What the first cluster of a lane is spared.
  double spared = 0;
  // How much more than the least it tends to take.
  double usual_factor = 1;
  // In seconds, for one cluster of each kind.
  std::vector<double> needs{};

  // `counts` has the clusters of each kind.
  double least_seconds(const std::vector<Count>& counts) const {
    double sum = 0;
    double largest = 0;
    double smallest = HUGE_VAL;
    Count clusters = 0;
    for (std::size_t kind = 0; kind < counts.size(); ++kind) {
      if (counts[kind] > 0) {
        sum += needs[kind] * static_cast<double>(counts[kind]);
        largest = std::max(largest, needs[kind]);
        smallest = std::min(smallest, needs[kind]);
        clusters += counts[kind];
      }
    }
    double least = sum / static_cast<double>(lanes);
    if (whole && clusters > 0) {
      least = std::max({least, largest, smallest * static_cast<double>(ceil_div(clusters, lanes))});
    }
    return std::max(least - spared, 0.0);
  }
};

// The roofs of one launch, over those of its clusters whose kind is worth running alone.
class LaunchRoofs {
 public:
  LaunchRoofs(const Machine& machine, const Workload& workload, const Kernel& kernel,
              const Launch& launch) {
    const Program& program = kernel.program;
    const double turnaround = seconds(machine.launch.block_latency.time(machine.pe.clock));
    // Rounds on demand even out what the blocks would have had by themselves.
    const bool keeps_its_work = std::ranges::none_of(launch.roles, [](const Role& role) {
      return std::ranges::any_of(role.body, &Statement::is_on_demand);
    });
    roofs_.push_back(
        {.name = "its waves of blocks, each as quick as if alone",
         .lanes = occupancy_of(machine, program.pes, launch.footprint, launch.cluster_size)
                      .resident_clusters,
         .whole = keeps_its_work,
         .spared = turnaround});
    for (const Unit& unit : kUnits) {
      roofs_.push_back({unit.name, program.pes.size(), keeps_its_work && launch.cluster_size == 1});
    }
    const double unmerged = 1 - machine.cube.share_saving;
    roofs_.push_back({.name = "L2 bandwidth",
                      .lanes = machine.sip.count,
                      .whole = false,
                      .usual_factor = unmerged > 0 ? 1 / unmerged : 1});
    if (launch.clusters < kFewestClusters) {
      return;
    }
    // A multicast serves any number of blocks by one read.
    const double cache_byte =
        machine.has_cache() && machine.cache.bandwidth && !machine.network.multicast
            ? unmerged / machine.cache.bandwidth->per_second(machine.pe.clock)
            : 0;
    LoneBlocks alone(machine, workload, program, launch);
    double mmas = 0;
    double clusters = 0;
    for (BlockKind& kind : block_kinds(workload, kernel, launch)) {
      const BlockDemand demand = alone.demand_of(kind.example).value_or(BlockDemand{});
      roofs_.front().needs.push_back(seconds(demand.residence) + turnaround);
      for (std::size_t unit = 0; unit < kUnits.size(); ++unit) {
        const auto resource = static_cast<std::size_t>(kUnits[unit].kind);
        roofs_[unit + 1].needs.push_back(seconds(demand.busy[resource]));
      }
      roofs_.back().needs.push_back(demand.loaded.real() * cache_byte);
      mmas += real(demand.mmas) * real(kind.count);
      clusters += real(kind.count);
      kinds_.push_back(std::move(kind));
    }
    if (clusters < real(launch.clusters)) {
      whole_over_kinds_ =
          mmas > 0 ? count_steps(program, launch) / mmas : real(launch.clusters) / clusters;
    }
  }

  struct Estimate {
    double least = 0;
    std::string_view cause;
  };

  // The clusters that the kinds leave out are taken to be like them.
  double likely_seconds() const {
    std::vector<Count> counts;
    counts.reserve(kinds_.size());
    for (const BlockKind& kind : kinds_) {
      counts.push_back(std::llround(real(kind.count) * whole_over_kinds_));
    }
    double likely = 0;
    for (const Roof& roof : roofs_) {
      likely = std::hypot(likely, roof.least_seconds(counts) * roof.usual_factor);
    }
    return likely;
  }

  // For the clusters from the start of each segment on, and last for none.
  std::vector<Estimate> from_each_segment() const {
    std::vector<Estimate> estimates(kinds_.empty() ? 1 : kinds_.front().by_segment.size() + 1);
    std::vector<Count> counts(kinds_.size());
    for (std::size_t segment = estimates.size() - 1; segment-- > 0;) {
      for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
        counts[kind] += kinds_[kind].by_segment[segment];
      }
      Estimate& estimate = estimates[segment];
      for (const Roof& roof : roofs_) {
        const double least = roof.least_seconds(counts);
        estimate.cause = least > estimate.least ? roof.name : estimate.cause;
        estimate.least = std::max(estimate.least, least);
      }
    }
    return estimates;
  }

 private:
  std::vector<Roof> roofs_;
  std::vector<BlockKind> kinds_;
  double whole_over_kinds_ = 1;
};

// Whether one block can run without the others.
bool has_independent_blocks(const KernelTraits& traits, const Kernel& kernel) {
  return traits.independent_blocks &&
         std::ranges::none_of(kernel.program.launches, &Launch::pinned) &&
         // The edges of shards cut its tiles, which a lone block's machine would not show.
         std::ranges::none_of(kernel.program.tensors, [](const Tensor& tensor) {
           return tensor.home != Home::Memory || tensor.placement.has_value();
         });
}

// What must come from memory at least once.
double compulsory_bytes(const Workload& workload, const KernelTraits& traits,
                        const Program& program) {
  double bytes = 0;
  if (workload.cache == CacheState::Warm || !traits.reads_all_inputs) {
    return bytes;
  }
  for (const Tensor& tensor : program.tensors) {
    if (tensor.contents == Contents::Input && tensor.ragged.empty()) {
      bytes += size_of(tensor).real();
    }
  }
  return bytes;
}

}  // namespace

TimeBound::TimeBound(const Topology& topology, const Workload& workload, const Kernel& kernel) {
  const KernelTraits traits = traits_of(workload, *kernel.style, kernel.tiling);
  if (!has_independent_blocks(traits, kernel)) {
    return;
  }
  add_launches(topology, workload, kernel);
  const Machine& machine = topology.machine;
  const Program& program = kernel.program;
  const Frequency clock = options_of(workload).pinned_clock.value_or(machine.pe.clock);
  const double peak =
      machine.matrix_rate(program.compute_dtype) * clock.real() * program.pes.size();
  raise(from_seconds(kMargin * static_cast<double>(program.useful_flops) / peak),
        kUnits.front().name);
  raise(from_seconds(kMargin * compulsory_bytes(workload, traits, program) /
                     streaming_rate(topology)),
        "memory bandwidth");
}

void TimeBound::add_launches(const Topology& topology, const Workload& workload,
                             const Kernel& kernel) {
  const Machine& machine = topology.machine;
  const std::vector<Launch>& launches = kernel.program.launches;
  const double latency = seconds(machine.launch.latency.time(machine.pe.clock));
  remainders_.resize(launches.size());
  LaunchRoofs::Estimate all{.cause = "launching"};
  double likely = 0;
  double longest = 0;
  for (std::size_t index = launches.size(); index-- > 0;) {
    const LaunchRoofs roofs(machine, workload, kernel, launches[index]);
    const std::vector<LaunchRoofs::Estimate> estimates = roofs.from_each_segment();
    remainders_[index].segment_length = segment_length(launches[index]);
    for (const LaunchRoofs::Estimate& estimate : estimates) {
      remainders_[index].from_segment.push_back(
          from_seconds(kMargin * (estimate.least + all.least)));
    }
    const LaunchRoofs::Estimate& whole = estimates.front();
    all.least += latency + whole.least;
    likely += latency + roofs.likely_seconds();
    all.cause = whole.least > longest ? whole.cause : all.cause;
    longest = std::max(longest, whole.least);
  }
  raise(from_seconds(kMargin * all.least), all.cause);
  likely_ = from_seconds(likely);
}

void TimeBound::raise(Time least, std::string_view cause) {
  if (least > least_) {
    least_ = least;
    cause_ = cause;
    likely_ = std::max(likely_, least);
  }
}

Time TimeBound::least_left(std::size_t launch, Count dispatched) const {
  if (launch >= remainders_.size()) {
    return Time::zero();
  }
  const Remainder& remainder = remainders_[launch];
  const auto segment = static_cast<std::size_t>(ceil_div(dispatched, remainder.segment_length));
  return remainder.from_segment[std::min(segment, remainder.from_segment.size() - 1)];
}

}  // namespace tilesim
