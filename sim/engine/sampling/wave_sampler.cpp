#include "sim/engine/sampling/wave_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilesim {
namespace {

// A launch can creep from one steady state to another, so about a twentieth of a second of the
// host's time goes into watching for that before it is sampled.
constexpr Count kActivationsBeforeLooking = 160'000;
constexpr Count kWavesBeforeLooking = 2;
// A gap is at most so many times as long as all that went before it.
constexpr double kGrowth = 4;
constexpr double kGrowthWhileDrifting = 2;
// A gap that fails its check costs all that was simulated before it. So it is not worth trying for
// less than this part of a rhythm, or this part of that cost.
constexpr double kLeastSaving = 0.35;
constexpr double kLeastGain = 0.5;
// Gaps are planned for this part of the doubt that a run may have.
constexpr double kPlannedDoubt = 0.5;
// The windows that may check one gap. Room is left for one in so many of the rhythm's.
constexpr Count kMostChecks = 8;
constexpr Count kWindowsForEachCheck = 12;
// What a gap without a window after it may be wrong by.
constexpr double kBlindDoubt = 0.03;
// In items: the spread of lanes that keep together.
constexpr double kJostling = 2;
// Memory that is busier than this sets the pace.
constexpr double kBusyMemory = 0.6;
// The instructions that a survey may run: for each activation that is still to come, and in all.
constexpr double kSurveyEffort = 0.25;
constexpr double kMostSurveyEffort = 0x1p22;

}  // namespace

WaveSampler::WaveSampler(SamplingContext& context, SampledWork& work, std::size_t lanes)
    : context_(context),
      work_(work),
      width_(static_cast<Count>(lanes)),
      drift_(lanes, context.timeline.now()),
      next_wave_(width_),
      next_mark_(kWavesBeforeLooking * width_),
      start_{0, context.estimates.totals()},
      activations_at_start_(context.timeline.activations()),
      // What earlier work left in the caches stays longer if it is used again meanwhile.
      fills_to_settle_(1 + std::min(start_.counters[Counter::CacheFills], 1.0)),
      scales_{.width = width_, .settling = context.settling} {}

// Items may change from wave to wave, so lanes are compared only here. And a gap that began within
// a wave would leave it two halves that share nothing, whose misses would jolt the lanes apart.
void WaveSampler::end_wave() {
  drift_.measure(real(items_) / real(width_));
  next_wave_ = items_ + scales_.whole_waves(rhythm_ ? real(windows_.step()) : real(items_) / 8);
  if (!forecasts_.empty()) {
    consider_gap(std::exchange(forecasts_, {}));
  }
}

// Until the caches have turned over, writes do not reach memory, and reads may hit old data.
bool WaveSampler::has_settled(const Counters& since_start) const {
  const double fills = since_start[Counter::CacheFills];
  return context_.timeline.now() >= context_.steady_from &&
         context_.timeline.activations() - context_.activations_before_launch >=
             kActivationsBeforeLooking &&
         since_start[Counter::Time] > real(context_.settling.count()) &&
         (fills == 0 || fills >= fills_to_settle_);
}

void WaveSampler::look_for_rhythm() {
  const Counters done = context_.estimates.totals() - start_.counters;
  next_mark_ = items_ - 1 + width_;
  if (!has_settled(done)) {
    return;
  }
  waited_ = real(items_ - 1 - start_.item);
  Timescales scales{
      .width = width_,
      .rates = done / waited_,
      .activations = real(context_.timeline.activations() - activations_at_start_ + 1) / waited_,
      .settling = context_.settling};
  const std::vector<Strand> strands = work_.strands();
  double ahead = HUGE_VAL;
  for (const Strand& strand : strands) {
    ahead = std::min(ahead,
                     real(strand.items.size() * width_) / static_cast<double>(strand.lanes.size()));
  }
  if (scales.saving(ahead) < kLeastSaving) {
    // Later items may be longer.
    next_mark_ = round_up(2 * items_, width_);
    return;
  }
  sample_start_ = context_.estimates.simulated();
  scales.is_bound_by_memory = sample_start_.of(ResourceKind::Memory).highest > kBusyMemory;
  scales.is_in_step = drift_.is_in_step();
  double best = kLeastSaving;
  double longest = 0;
  const double effort = std::min(kSurveyEffort * ahead * scales.activations, kMostSurveyEffort);
  for (const Rhythm& rhythm : find_rhythms(work_, std::llround(effort))) {
    scales.period = rhythm.items_in_period(std::ssize(strands));
    const double extent = std::min(rhythm.waves * real(width_), ahead);
    longest = std::max(longest, extent);
    // One lane may keep a rhythm for longer than the others, which a dealt one shows at once.
    if (scales.saving(extent) > best &&
        (!rhythm_ || rhythm.deal != Deal::None || rhythm_->deal == Deal::None)) {
      best = scales.saving(extent);
      rhythm_ = rhythm;
      rhythm_ends_ = items_ + static_cast<Count>(extent);
      scales_ = scales;
    }
  }
  if (!rhythm_) {
    // A longer one may begin where this one ends.
    next_mark_ =
        scales_.whole_waves(real(items_) + std::clamp(longest, real(items_) / 4, real(items_)));
    return;
  }
  drift_.shuffle(rhythm_->is_level ? std::nullopt : std::optional(rhythm_->period));
  windows_ = Windows(scales_.window(), rhythm_->changes);
  next_mark_ = items_ - 1;
  add_to_mark();
}

void WaveSampler::start_afresh(Count item) {
  rhythm_.reset();
  forecasts_.clear();
  sum_ = 0;
  start_ = {items_, context_.estimates.totals()};
  activations_at_start_ = context_.timeline.activations();
  doubt_ = 0;
  items_left_out_ = 0;
  next_mark_ = round_up(std::max(item, items_), width_) + kWavesBeforeLooking * width_;
}

void WaveSampler::add_to_mark() {
  sum_ += context_.estimates.totals();
  if (items_ < next_mark_ + width_) {
    return;
  }
  windows_.add({next_mark_, sum_ / real(width_)});
  sum_ = 0;
  next_mark_ += windows_.step();
  if (!gap_) {
    scales_.is_in_step = drift_.is_in_step();
    forecasts_ = windows_.forecasts(scales_.windows(), std::max(scales_.sample(), waited_ / 2));
  } else if (windows_.marks().size() == 1) {
    sample_start_ = context_.estimates.simulated();
  } else if (Forecast after = windows_.check(gap_->before); !deserves_longer_check(*gap_, after)) {
    const Gap gap = *std::exchange(gap_, std::nullopt);
    close_gap(gap, after);
    after.noise = each_larger(after.noise, gap.before.noise);
    forecasts_ = {after};
  }
  if (!gap_ && real(rhythm_ends_ - items_ - scales_.warm_up()) < scales_.tail(windows_.step())) {
    start_afresh(rhythm_ends_);
  } else if (!forecasts_.empty()) {
    next_wave_ = round_up(items_, width_);
  }
}

// The rates changed somewhere in the gap; or the gap changed them, also for what follows; or the
// lanes should have drifted further.
Budgeted WaveSampler::doubt_of(const Gap& gap, const Forecast& after) const {
  const Count end = windows_.marks().front().item;
  const double items = real(end - gap.from.item);
  return after.noise *
         (gap.drifts ? items : (items + std::clamp(real(rhythm_ends_ - end), 0.0, items)) / 2);
}

Budgeted WaveSampler::budget_left(const Forecast& forecast) const {
  const Mark& last = windows_.marks().back();
  const Counters whole =
      last.counters - start_.counters +
      forecast.rates.per_item * real(rhythm_ends_ - last.item + (gap_ ? gap_->items : 0));
  return budgeted(whole) * doubt_limit() * kPlannedDoubt - doubt_;
}

// One window may be an odd one.
bool WaveSampler::deserves_longer_check(const Gap& gap, const Forecast& after) const {
  return std::ssize(windows_.marks()) <= kMostChecks && next_mark_ + 2 * width_ < rhythm_ends_ &&
         Budgeted(doubt_of(gap, after) - budget_left(after) / 2.0).max() > 0;
}

void WaveSampler::close_gap(const Gap& gap, const Forecast& after) {
  // One long item would have gone on through the gap, but has stood still.
  if (!drift_.have_all_moved(gap.sample_end.time)) {
    throw Unsteady(picoseconds(context_.estimates.totals()[Counter::Time]));
  }
  const Mark& to = windows_.marks().front();
  const double items = real(to.item - gap.from.item);
  const Counters rates = rates_at(real(gap.from.item + to.item) / 2, gap.before.rates, after.rates);
  const Counters part = rates * items - (to.counters - gap.from.counters);
  add_gap(part, doubt_of(gap, after), after.rates.per_item);
  windows_.shift(part);

  Estimates& estimates = context_.estimates;
  const double warm_up = real((sample_start_.time - gap.sample_end.time).count());
  const double half = (part[Counter::Time] + warm_up) / 2;
  estimates.add_time_like(gap.sample_start, gap.sample_end, half);
  estimates.add_time_like(gap.sample_end, sample_start_, -warm_up);
  estimates.add_time_like(sample_start_, estimates.simulated(), half);
}

void WaveSampler::finish() {
  if (const std::optional<Gap> gap = std::exchange(gap_, std::nullopt)) {
    const Counters part = gap->before.rates.per_item * real(gap->items);
    add_gap(part, budgeted(part) * kBlindDoubt, gap->before.rates.per_item);
    context_.estimates.add_time_like(gap->sample_start, gap->sample_end, part[Counter::Time]);
  }
}

void WaveSampler::add_gap(const Counters& part, const Budgeted& doubt, const Counters& rates) {
  doubt_ += doubt;
  context_.estimates.add(part, doubt, rates * real(std::max<Count>(rhythm_ends_ - items_, 0)));
}

// A long gap can afford room for a longer check.
double WaveSampler::tail_after(const Forecast& forecast) const {
  const Count windows = (rhythm_ends_ - start_.item) / forecast.items / kWindowsForEachCheck;
  return scales_.tail(forecast.items * std::clamp<Count>(windows, 1, kMostChecks / 2));
}

std::optional<double> WaveSampler::gap_after(const Forecast& forecast, double longest) const {
  // Work that is so restless may also jump to another steady state, so not even a short gap is
  // safe.
  if (Budgeted(forecast.noise - doubt_limit() * budgeted(forecast.rates.per_item)).max() > 0) {
    return std::nullopt;
  }
  const double room = real(rhythm_ends_ - items_) - tail_after(forecast);
  // A short last gap would cost a window, and save little.
  const double wanted = room < 1.5 * longest ? room : longest;
  const Budgeted budget = budget_left(forecast);
  double items = wanted;
  for (std::size_t figure = 0; figure < budget.size(); ++figure) {
    items = forecast.noise[figure] > 0 ? std::min(items, budget[figure] / forecast.noise[figure])
                                       : items;
  }
  const double worth = kLeastGain * real(items_ - start_.item - items_left_out_);
  return items >= std::max({wanted / 2, worth, real(scales_.warm_up() + width_)})
             ? std::optional(items)
             : std::nullopt;
}

void WaveSampler::consider_gap(const std::vector<Forecast>& forecasts) {
  scales_.rates = forecasts.front().rates.per_item;
  const std::vector<Strand> strands = work_.strands();
  const double elapsed = real(items_ - start_.item);
  const bool drifts = drift_.grows(elapsed / real(width_), strands);
  const Sequel sequel = work_.sequel();
  if (sequel == Sequel::Paces ||
      (sequel == Sequel::Items && (drifts || drift_.spread() > kJostling))) {
    start_afresh(rhythm_ends_);
    return;
  }
  for (const Forecast& forecast : forecasts) {
    if (const auto items =
            gap_after(forecast, elapsed * (drifts ? kGrowthWhileDrifting : kGrowth))) {
      open_gap(forecast, *items, drifts, strands);
      return;
    }
  }
}

void WaveSampler::open_gap(const Forecast& forecast, double items, bool drifts,
                           const std::vector<Strand>& strands) {
  const double tail = tail_after(forecast);
  const double needed = (items + tail) / real(width_);
  const double held = confirmed_waves(work_, *rhythm_, needed, drift_.speeds(needed, strands));
  if (held < needed) {
    rhythm_ends_ = items_ + static_cast<Count>(held * real(width_));
    items = held * real(width_) - tail;
  }
  // With its warm-up, a gap lasts whole periods.
  const Mark& from = windows_.marks().back();
  const Count period = scales_.period;
  const Count lead = items_ - from.item + scales_.warm_up();
  const Count length = (lead + static_cast<Count>(items)) / period * period - lead;
  const double window = forecast.rates.per_item[Counter::Time] * real(forecast.items);
  const Time now = context_.timeline.now();
  if (length < scales_.warm_up() || !drift_.have_all_moved(now - picoseconds(2 * window))) {
    return;
  }
  const bool is_alone = work_.is_alone_since(now - picoseconds(window / 2));
  const Drift::Omission omission =
      is_alone ? drift_.leave_out(work_, length / width_) : Drift::Omission();
  if (omission.items == 0) {
    start_afresh(std::min(rhythm_ends_, 2 * items_));
    return;
  }
  context_.has_left_out = true;
  std::ranges::for_each(omission.locks, context_.set_lock);
  gap_ = Gap{from,   omission.items,           forecast,
             drifts, std::move(sample_start_), context_.estimates.simulated()};
  sum_ = 0;
  items_ += omission.items;
  items_left_out_ += omission.items;
  next_mark_ = from.item + round_up(lead + omission.items + omission.delay * width_, period);
  next_wave_ = round_up(next_mark_, width_);
  const Count fitting = (rhythm_ends_ - next_mark_ - 2 * width_) / period * period;
  windows_ = Windows(
      std::clamp(fitting, std::min(round_up(2 * width_, period), forecast.items), forecast.items),
      rhythm_->changes);
}

}  // namespace tilesim
