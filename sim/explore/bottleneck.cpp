#include "sim/explore/bottleneck.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tilesim {
namespace {

// Start-up, tails and bursts keep even a saturated resource below 100% of the whole run.
constexpr double kSaturated = 0.7;
// More idle time or padding than this is worth a remark.
constexpr double kNotable = 0.2;

struct Wording {
  std::string_view subject;
  std::string_view remedy;
};

Wording wording_of(ResourceKind kind) {
  constexpr std::array<Wording, kResourceKindCount> kWordings{{
      {"the matrix unit", ""},
      {"the vector unit", " Fewer element-wise steps would help."},
      {"the special-function unit", ""},
      {"shared-memory bandwidth", " Wider tiles read it less."},
      {"the PE's load port", " Larger tiles load less for each FLOP."},
      {"the PE's store port", ""},
      {"a link", " Larger tiles, multicast or nearer data would send less over it."},
      {"L2 bandwidth", " Larger tiles or multicast would ask less of it."},
      {"the link between the halves of L2", ""},
      {"memory bandwidth", ""},
  }};
  return kWordings[static_cast<std::size_t>(kind)];
}

std::string percent(double fraction) {
  return fmt::format("{:.0f}%", 100 * fraction);
}

Bottleneck saturated(const Statistics& statistics, ResourceKind kind, Count useful_flops) {
  const Utilisation& use = statistics.of(kind);
  const Wording wording = wording_of(kind);
  std::string text = fmt::format("{}{} is busy {} of the time.{}", wording.subject,
                                 kind == ResourceKind::Link ? " (" + use.busiest + ")" : "",
                                 percent(use.highest), wording.remedy);
  const double padding = 1 - static_cast<double>(useful_flops) / statistics.issued_flops;
  if (kind == ResourceKind::Matrix && padding > kNotable) {
    text += fmt::format(" {} of its work is padding; smaller tiles would waste less.",
                        percent(padding));
  }
  if (const double idle = statistics.time_in(PeState::Idle);
      idle > kNotable && kind != ResourceKind::Memory) {
    text += fmt::format(" The work is uneven: PEs are idle {} of the time.", percent(idle));
  }
  return {std::string(name_of(kind)), text};
}

// With nothing saturated, the answer is what the PEs do instead of matrix work.
Bottleneck unsaturated(const Statistics& statistics) {
  struct Cause {
    PeState state;
    std::string_view kind;
    std::string_view text;
  };
  constexpr std::array<Cause, 6> kCauses{{
      {PeState::DataWait, "latency",
       "load latency: PEs wait for data {} of the time. More stages or resident blocks would hide "
       "it."},
      {PeState::Vector, "vector",
       "vector work that nothing overlaps takes {} of the time. More resident warps would hide "
       "it."},
      {PeState::Epilogue, "epilogue",
       "epilogues take {} of the time. A second resident block, or a producer, would hide them."},
      {PeState::SyncWait, "synchronisation",
       "PEs wait at barriers, fences and locks {} of the time."},
      {PeState::Overhead, "overhead",
       "launching, starting blocks and issuing copies take {} of the time."},
      {PeState::Idle, "parallelism",
       "too little parallel work: PEs are idle {} of the time. Smaller tiles or a split of k would "
       "use more."},
  }};
  const Cause cause = std::ranges::max(
      kCauses, {}, [&](const Cause& one) { return statistics.time_in(one.state); });
  return {std::string(cause.kind),
          fmt::format(fmt::runtime(cause.text), percent(statistics.time_in(cause.state)))};
}

}  // namespace

Bottleneck find_bottleneck(const Statistics& statistics, Count useful_flops) {
  const auto* busiest = std::ranges::max_element(statistics.utilisation, {}, &Utilisation::highest);
  if (busiest->highest < kSaturated) {
    return unsaturated(statistics);
  }
  return saturated(statistics, static_cast<ResourceKind>(busiest - statistics.utilisation.begin()),
                   useful_flops);
}

}  // namespace tilesim
