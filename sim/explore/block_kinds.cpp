#include "sim/explore/block_kinds.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "sim/base/hash.hpp"
#include "sim/ops/operation.hpp"
#include "sim/program/cursor.hpp"

namespace tilesim {
namespace {

constexpr Count kSegments = 128;
constexpr std::size_t kMostKinds = 4096;
// Running a block of a rarer kind alone would save too little.
constexpr Count kFewestOfAKind = 3;
constexpr std::size_t kAlwaysKept = 2;
// Unless the run is exact, a census follows at most so many steps, and so many clusters. A smaller
// sample would say too little.
constexpr double kMostSteps = 0x1p14;
constexpr Count kMostSampled = 256;
constexpr Count kFewestSampled = 32;
// Within so many instructions a GEMM's block has asked for a tile of A and one of B.
constexpr Count kOpeningInstructions = 16;

// A hash of what a cluster does, without where.
class Signature {
 public:
  Signature(const LaunchCode& code, Count cluster, Count instructions) {
    const Program& program = code.program();
    const Launch& launch = code.launch();
    for (int rank = 0; rank < launch.cluster_size; ++rank) {
      for (std::size_t role = 0; role < launch.roles.size(); ++role) {
        Cursor cursor(code, role, {cluster, rank});
        const Instruction* next = cursor.next();
        for (Count seen = 0; next != nullptr && seen < instructions; ++seen) {
          add(program, launch, *next);
          next = cursor.next();
        }
      }
    }
  }

  std::uint64_t value() const { return value_; }

 private:
  void mix(Count number) {
    constexpr int kHalf = 32;
    value_ = hashed(value_ + static_cast<std::uint64_t>(number) + 1, 2 * kHalf);
    value_ ^= value_ >> kHalf;
  }

  void add(const Program& program, const Launch& launch, const Instruction& instruction) {
    std::size_t spec = 0;
    if (const auto* copy = std::get_if<Copy>(&instruction)) {
      const CopySpec& declared = launch.copies[copy->spec];
      const Extent inside = clipped(*copy, declared, program.tensors[declared.tensor]);
      mix(inside.rows * (declared.box.columns + 1) + inside.columns);
      if (copy->runs != nullptr) {
        mix(std::ssize(**copy->runs));
      }
      spec = copy->spec.index;
    } else if (const auto* mma = std::get_if<Mma>(&instruction)) {
      spec = mma->spec.index;
    } else if (const auto* vector = std::get_if<Vector>(&instruction)) {
      spec = vector->spec.index;
    }
    mix(static_cast<Count>(spec * std::variant_size_v<Instruction> + instruction.index()));
  }

  std::uint64_t value_ = 0;
};

class Census {
 public:
  explicit Census(const Launch& launch)
      : length_(segment_length(launch)),
        segments_(static_cast<std::size_t>(ceil_div(launch.clusters, length_))) {}

  // They all count towards the segment of `first`.
  void add(std::uint64_t signature, Count example, Count first, Count count) {
    auto found = places_.find(signature);
    if (found == places_.end()) {
      if (kinds_.size() == kMostKinds) {
        return;
      }
      found = places_.emplace(signature, kinds_.size()).first;
      kinds_.push_back({example, 0, std::vector<Count>(segments_)});
    }
    BlockKind& kind = kinds_[found->second];
    kind.count += count;
    kind.by_segment[static_cast<std::size_t>(first / length_)] += count;
  }

  std::vector<BlockKind> commonest_first(Count each_stands_for = 1) {
    std::ranges::stable_sort(kinds_, std::greater(), &BlockKind::count);
    while (kinds_.size() > kAlwaysKept && kinds_.back().count < kFewestOfAKind * each_stands_for) {
      kinds_.pop_back();
    }
    return std::move(kinds_);
  }

 private:
  Count length_;
  std::size_t segments_;
  std::unordered_map<std::uint64_t, std::size_t> places_;
  std::vector<BlockKind> kinds_;
};

// One cluster stands for each of `samples` equal runs, less what chance could add to a kind.
std::vector<BlockKind> sampled_kinds(const LaunchCode& code, Count samples, Count telling) {
  const Launch& launch = code.launch();
  const double length = real(launch.clusters) / real(samples);
  const double weight = length * (1 - 1 / std::sqrt(real(samples)));
  Census census(launch);
  for (Count sample = 0; sample < samples; ++sample) {
    const auto first = static_cast<Count>(real(sample) * length);
    const Count cluster =
        first + static_cast<Count>(scattered(static_cast<std::uint64_t>(sample)) * length);
    census.add(
        Signature(code, cluster, telling).value(), cluster, first,
        static_cast<Count>(real(sample + 1) * weight) - static_cast<Count>(real(sample) * weight));
  }
  return census.commonest_first(static_cast<Count>(weight));
}

}  // namespace

Count segment_length(const Launch& launch) {
  return std::max<Count>(ceil_div(launch.clusters, kSegments), 1);
}

std::vector<BlockKind> block_kinds(const Workload& workload, const Kernel& kernel,
                                   const Launch& launch) {
  Census census(launch);
  const KernelTraits traits = traits_of(workload, *kernel.style, kernel.tiling);
  if (traits.identical_blocks) {
    const Count length = segment_length(launch);
    for (Count first = 0; first < launch.clusters; first += length) {
      census.add(0, first, first, std::min(length, launch.clusters - first));
    }
    return census.commonest_first();
  }
  const Count telling = traits.opening_tells_all ? kOpeningInstructions : kNoLimit;
  const LaunchCode code(kernel.program, launch, false);
  const double steps_of_each = kernel.program.steps / real(launch.clusters);
  const Count samples =
      traits.opening_tells_all
          ? kMostSampled
          : std::min(static_cast<Count>(kMostSteps / steps_of_each), kMostSampled);
  const bool takes_all = workload.exact || launch.clusters <= 2 * samples;
  if (launch.blocks() <= kernel.program.pes.size() || (!takes_all && samples < kFewestSampled)) {
    for (const Count cluster : {Count{0}, launch.clusters - 1}) {
      census.add(traits.opening_tells_all ? Signature(code, cluster, telling).value()
                                          : static_cast<std::uint64_t>(cluster),
                 cluster, cluster, 1);
    }
    return census.commonest_first();
  }
  if (!takes_all) {
    return sampled_kinds(code, samples, telling);
  }
  for (Count cluster = 0; cluster < launch.clusters; ++cluster) {
    census.add(Signature(code, cluster, telling).value(), cluster, cluster, 1);
  }
  return census.commonest_first();
}

}  // namespace tilesim
