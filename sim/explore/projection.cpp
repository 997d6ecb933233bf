#include "sim/explore/projection.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// Each mark has this much more done than the last.
constexpr double kMarkSpacing = 1.1;
// PEs issue this far ahead of the simulation.
constexpr Time kRunAhead = std::chrono::microseconds(2);
// The rest may go faster by this over the root of the part that is done: by 30% after a hundredth,
// and by 6% after a quarter.
constexpr double kMarginAtEnd = 0.03;
constexpr Count kCachesToFlush = 2;
// Fewer steps say too little, and cost nothing to finish.
constexpr double kFewestSteps = 32768;
// Giving up any later would save little, and lose close races.
constexpr double kLatest = 0.9;

}  // namespace

double streaming_rate(const Topology& topology) {
  const Machine& machine = topology.machine;
  return machine.memory.bandwidth.per_second(machine.pe.clock) * machine.memory.efficiency *
         topology.floorplan.memories;
}

TimeProjection::TimeProjection(const Topology& topology, const Program& program, bool is_warm)
    : least_done_(kFewestSteps / std::max(program.steps, 1.0)),
      bytes_a_second_(streaming_rate(topology)),
      kept_warm_(topology.machine.cache.capacity *
                 (is_warm ? kCachesToFlush * topology.floorplan.memories : 0)) {
  for (const Tensor& tensor : program.tensors) {
    inputs_ += tensor.contents == Contents::Input ? size_of(tensor) : Bytes(0);
  }
}

Time TimeProjection::left_of_launch(const Milestone& at) {
  if (!marks_.empty() && (at.launch != marks_.back().launch || at.now < marks_.back().now)) {
    marks_.clear();
  }
  if (at.done <= (marks_.empty() ? 0 : marks_.back().done * kMarkSpacing)) {
    return {};
  }
  marks_.push_back(at);
  // Blocks in step make the pace swing, so the faster of two stretches counts.
  const Milestone* const middle = mark_before(at.done / 2);
  const Milestone* const first = middle != nullptr ? mark_before(middle->done / 2) : nullptr;
  if (first == nullptr || at.done < least_done_ || at.done > kLatest ||
      (!at.is_certain && first->memory_read < kept_warm_)) {
    return {};
  }
  const double whole = std::min(seconds_at_pace(*first, *middle), seconds_at_pace(*middle, at));
  const double trusted = std::max(1 - kMarginAtEnd / std::sqrt(at.done), 0.0);
  return picoseconds(std::max(whole, 0.0) * (1 - at.done) * trusted * kPicosecondsPerSecond);
}

const Milestone* TimeProjection::mark_before(double done) const {
  const auto after = std::ranges::upper_bound(marks_, done, {}, &Milestone::done);
  return after == marks_.begin() ? nullptr : &after[-1];
}

double TimeProjection::seconds_at_pace(const Milestone& from, const Milestone& to) const {
  const double part = to.done - from.done;
  // Inputs that are read ahead of their share will not hold up the rest.
  const Bytes fresh = std::min(to.memory_read, inputs_) - std::min(from.memory_read, inputs_);
  const double ahead = std::max(fresh.real() - part * inputs_.real(), 0.0);
  return (seconds(to.now - from.now - kRunAhead) - ahead / bytes_a_second_) / part;
}

}  // namespace tilesim
