#pragma once

#include "sim/engine/sampling/drift.hpp"
#include "sim/engine/sampling/survey.hpp"
#include "sim/engine/sampling/timescales.hpp"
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
  std::function<void(Count)> set_lock;
  Count activations_before_launch = 0;
  bool has_left_out = false;
};

// Simulates windows of some work, and leaves out the gaps between them. A gap's totals are
// interpolated between the windows on both sides, and what those disagree on is its doubt.
class WaveSampler {
 public:
  WaveSampler(SamplingContext& context, SampledWork& work, std::size_t lanes);

  void begin_item(std::size_t lane) {
    drift_.begin_item(lane, context_.timeline.now());
    if (++items_ > next_mark_) {
      rhythm_ ? add_to_mark() : look_for_rhythm();
    }
    if (items_ == next_wave_) {
      end_wave();
    }
  }
  // To be called when the work ends or its lanes change.
  void finish();

 private:
  struct Gap {
    Mark from;
    Count items = 0;
    Forecast before{};
    bool drifts = false;
    // At the ends of the sample before it.
    Statistics sample_start{};
    Statistics sample_end{};
  };

  void end_wave();
  bool has_settled(const Counters& since_start) const;
  void look_for_rhythm();
  void start_afresh(Count item);

  void add_to_mark();
  Budgeted doubt_of(const Gap& gap, const Forecast& after) const;
  Budgeted budget_left(const Forecast& forecast) const;
  bool deserves_longer_check(const Gap& gap, const Forecast& after) const;
  // The gap lasts until the first mark after it, since the warm-up is no guide either.
  void close_gap(const Gap& gap, const Forecast& after);
  void add_gap(const Counters& part, const Budgeted& doubt, const Counters& rates);
  double tail_after(const Forecast& forecast) const;
  // The items of the gap that the forecast allows, if one is worth having.
  std::optional<double> gap_after(const Forecast& forecast, double longest) const;
  void consider_gap(const std::vector<Forecast>& forecasts);
  void open_gap(const Forecast& forecast, double items, bool drifts,
                const std::vector<Strand>& strands);

  SamplingContext& context_;
  SampledWork& work_;
  Count width_;
  Drift drift_;
  // With those that were left out.
  Count items_ = 0;
  // The next end of a wave at which there is something to do.
  Count next_wave_;
  Count next_mark_;
  // Since which the work has been looked at.
  Mark start_;
  Count activations_at_start_;
  Count items_left_out_ = 0;
  double fills_to_settle_;

  std::optional<Rhythm> rhythm_;
  Count rhythm_ends_ = 0;
  // The items of settling before it. The longer that took, the longer must be the sample.
  double waited_ = 0;
  Timescales scales_;
  Counters sum_ = Counters(Counter::Kinds);
  Windows windows_{1, false};
  Statistics sample_start_;
  // Of its latest mark, until the wave ends.
  std::vector<Forecast> forecasts_;
  std::optional<Gap> gap_;
  Budgeted doubt_ = budgeted(sum_);
};

}  // namespace tilesim
