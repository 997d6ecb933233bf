#pragma once

#include "sim/engine/sampling/drift.hpp"
#include "sim/engine/sampling/survey.hpp"
#include "sim/engine/sampling/windows.hpp"

namespace tilesim {

// What the samplers of one run share.
struct SamplingContext {
  const Timeline& timeline;
  Estimates estimates;
  // No window may begin earlier.
  Time steady_from;
  // How long queues and the clock take to forget a disturbance.
  Time settling;
  bool has_left_out = false;
};

// Simulates windows of some work, and leaves out the gaps between them. A gap's totals are
// interpolated between the windows on both sides, and what those disagree on is its doubt.
class WaveSampler {
 public:
  WaveSampler(SamplingContext& context, SampledWork& work, std::size_t lanes);

  void begin_item(std::size_t lane) {
    drift_.begin_item(lane, context_.timeline.now());
    if (++items_ == next_measure_) {
      measure_drift();
    }
    if (items_ > next_mark_) {
      rhythm_ ? add_to_mark() : look_for_rhythm();
    }
  }
  // To be called when the work ends or its lanes change.
  void finish();

 private:
  struct Gap {
    Mark from;
    Count items = 0;
    Windows::Rates before{};
    Statistics sample_start{};
    Statistics sample_end{};
    // Once the run has settled again. That stretch is estimated too.
    std::optional<Mark> to{};
  };

  Count waves(double count) const { return std::llround(std::ceil(count)) * width_; }
  bool has_settled(const Counters& since_start) const;
  void measure_drift();
  void look_for_rhythm();
  // The items of a window that lasts whole periods, and long enough.
  Count window_for(Count period, const Counters& rates) const;
  Count windows_before_gap(Count period, Count window) const;
  double beat_to_watch(Count period) const;
  Count warm_up_for(Count period, const Counters& rates) const;
  // The items that replace what the caches hold.
  static double turnover(const Counters& rates);
  void start_afresh(Count item);

  void add_to_mark();
  void take(const Mark& mark);
  void close_gap(const Counters& rates, const Budgeted& doubt);
  void consider_gap();
  // Returns the items that were left out, and those of the longest delay.
  std::optional<std::pair<Count, Count>> leave_out(Count count, const std::vector<double>& paces);

  SamplingContext& context_;
  SampledWork& work_;
  Count width_;
  Drift drift_;
  // With those that were left out.
  Count items_ = 0;
  Count next_measure_;
  Count next_mark_;
  Mark start_;
  Count activations_at_start_;
  double fills_to_settle_;
  double activations_an_item_ = 0;
  bool is_bound_by_memory_ = false;

  std::optional<Rhythm> rhythm_;
  // Windows and gaps last whole multiples of it.
  Count unit_ = 1;
  Count window_ = 1;
  Count rhythm_ends_ = 0;
  Counters sum_ = Counters(Counter::Kinds);
  std::optional<Mark> last_mark_;
  // At the first mark since the last gap.
  Statistics sample_start_;
  Windows windows_;
  // Before the next gap.
  Count windows_wanted_ = 0;
  std::optional<Gap> gap_;
  Budgeted doubt_ = budgeted(sum_);
};

}  // namespace tilesim
