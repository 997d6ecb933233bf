#include "sim/engine/sampling/wave_sampler.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr double kFewestWaves = 2;
// A shorter window would be noisy, and cost more to look at than to simulate.
constexpr double kFewestActivations = 8192;
// A gap is at most this many times as long as all that went before it.
constexpr double kGrowth = 4;
// Less than this part of a rhythm is not worth leaving out.
constexpr double kLeastSaving = 0.2;
constexpr double kBusyMemory = 0.6;
// What a gap without a window after it may be wrong by.
constexpr double kBlindDoubt = 0.03;
// The instructions that a survey may run, for each activation that is still to come.
constexpr double kSurveyEffort = 0.25;

// As a part of the pace of all.
double spread_of(const std::vector<double>& paces) {
  const auto [quickest, slowest] = std::ranges::minmax(paces);
  return (slowest - quickest) / joint_pace(paces);
}

// clang-format off
double P(const char* n, double d) { const char* v = getenv(n); return v ? atof(v) : d; } // DEBUG
// clang-format on
// clang-format off
bool dbg() { static const bool on = getenv("SD") != nullptr; return on; } // DEBUG
// clang-format on

}  // namespace

WaveSampler::WaveSampler(SamplingContext& context, SampledWork& work, std::size_t lanes)
    : context_(context),
      work_(work),
      width_(static_cast<Count>(lanes)),
      drift_(lanes),
      next_measure_(width_),
      next_mark_(waves(kFewestWaves)),
      start_{0, context.estimates.totals()},
      activations_at_start_(context.timeline.activations()),
      // What earlier work left in the caches stays longer if it is used again meanwhile.
      fills_to_settle_(1 + std::min(start_.counters[Counter::CacheFills], 1.0)) {}

// Until the caches have turned over, writes do not reach memory, and reads may hit old data.
bool WaveSampler::has_settled(const Counters& since_start) const {
  const double fills = since_start[Counter::CacheFills];
  return context_.timeline.now() >= context_.steady_from &&
         since_start[Counter::Time] >= real(context_.settling.count()) &&
         (fills == 0 || fills >= fills_to_settle_);
}

double WaveSampler::turnover(const Counters& rates) {
  return rates[Counter::CacheFills] > 0 ? 1 / rates[Counter::CacheFills] : 0;
}

// Where lanes go in step, it matters where in a wave a period ends, and that takes a beat to come
// round. If memory sets the pace, one unlucky wave can put them out of step for good.
double WaveSampler::beat_to_watch(Count period) const {
  const double longer = real(std::max(period, width_));
  const double ratio = longer / real(std::min(period, width_));
  const double shift = std::abs(ratio - std::round(ratio));
  if (shift == 0 || !drift_.is_in_step()) {
    return 0;
  }
  return is_bound_by_memory_ ? longer / shift
                             : std::min(longer / shift, P("BE", 100000) / activations_an_item_);
}

Count WaveSampler::window_for(Count period, const Counters& rates) const {
  const double items = std::max(
      {real(context_.settling.count()) / 2 / rates[Counter::Time], real(items_ - start_.item) / 10,
       kFewestActivations / activations_an_item_, beat_to_watch(period) / 4});
  const Count least = waves(std::max(items / real(width_), kFewestWaves));
  // A wave or two of a short period may be cut anywhere.
  return round_up(least - std::min(period, width_) / 2, period);
}

// A few short windows may agree by chance.
Count WaveSampler::windows_before_gap(Count period, Count window) const {
  const double activations = real(window) * activations_an_item_;
  const Count fewest = activations > P("LW", 8) * kFewestActivations   ? 2
                       : activations > P("MW", 2) * kFewestActivations ? 3
                                                                       : 4;
  return std::max<Count>(fewest, std::llround(std::ceil(beat_to_watch(period) / real(window))));
}

// After a gap the caches lack what a period would have left there, or as much of it as they hold.
Count WaveSampler::warm_up_for(Count period, const Counters& rates) const {
  const double items = std::max(real(context_.settling.count()) / rates[Counter::Time],
                                std::min(turnover(rates), real(period)));
  return waves(std::max(items / real(width_), 1.0) + 1);
}

// After whole waves, since items may change from wave to wave.
void WaveSampler::measure_drift() {
  drift_.measure(real(items_) / real(width_));
  next_measure_ = items_ + waves((rhythm_ ? real(window_) / 2 : real(items_) / 8) / real(width_));
}

void WaveSampler::look_for_rhythm() {
  const Counters done = context_.estimates.totals() - start_.counters;
  const Count items = items_ - 1 - start_.item;
  next_mark_ = items_ - 1 + width_;
  if (!has_settled(done)) {
    return;
  }
  const Counters rates = done / real(items);
  activations_an_item_ =
      real(std::max<Count>(context_.timeline.activations() - activations_at_start_, 1)) /
      real(items);
  is_bound_by_memory_ = false;
  const std::vector<Strand> strands = work_.strands();
  double ahead = HUGE_VAL;
  for (const Strand& strand : strands) {
    ahead = std::min(ahead,
                     real(strand.items.size() * width_) / static_cast<double>(strand.lanes.size()));
  }
  const auto saving = [&](Count period, double extent) {
    const Count window = window_for(period, rates);
    const double tail = std::max(real(warm_up_for(period, rates) + window), turnover(rates));
    return 1 - (real(windows_before_gap(period, window) * window + 2 * width_) + tail) /
                   std::max(extent, 1.0);
  };
  if (saving(1, ahead) < kLeastSaving) {
    next_mark_ = kNoLimit;
    return;
  }
  is_bound_by_memory_ =
      context_.estimates.simulated().of(ResourceKind::Memory).highest > kBusyMemory;
  double best = kLeastSaving;
  const double effort = std::min(kSurveyEffort * ahead * activations_an_item_, 0x1p22);
  for (const Rhythm& rhythm : find_rhythms(work_, std::llround(effort))) {
    const Count period = rhythm.items_in_period(std::ssize(strands));
    const double extent = std::min(rhythm.waves * real(width_), ahead);
    // clang-format off
    if (dbg()) fprintf(stderr, "  rhythm at %ld w %ld: period %ld dealt %d waves %.1f saving %.2f turnover %.1f\n", items_/width_, width_, period, rhythm.is_dealt_out, rhythm.waves, saving(period, extent), turnover(rates)/real(width_)); // DEBUG
    // clang-format on
    // One lane may keep a rhythm for longer than the others, which a dealt one shows at once.
    if (saving(period, extent) > best &&
        (!rhythm_ || rhythm.is_dealt_out == rhythm_->is_dealt_out)) {
      best = saving(period, extent);
      rhythm_ = rhythm;
      unit_ = period;
      windows_ = Windows(rhythm.changes);
      windows_wanted_ = windows_before_gap(period, window_for(period, rates));
      window_ = window_for(period, rates);
      rhythm_ends_ = items_ + static_cast<Count>(extent);
    }
  }
  if (!rhythm_) {
    next_mark_ = round_up(2 * items_, width_);
    return;
  }
  next_mark_ = items_ - 1;
  add_to_mark();
}

void WaveSampler::start_afresh(Count item) {
  rhythm_.reset();
  last_mark_.reset();
  start_ = {items_, context_.estimates.totals()};
  activations_at_start_ = context_.timeline.activations();
  doubt_ = 0;
  next_mark_ = round_up(std::max(item, items_) + waves(kFewestWaves), width_);
}

void WaveSampler::add_to_mark() {
  sum_ += context_.estimates.totals();
  if (items_ == next_mark_ + width_) {
    const Mark mark{next_mark_, sum_ / real(width_)};
    sum_ = 0;
    take(mark);
  }
}

void WaveSampler::take(const Mark& mark) {
  const std::optional<Mark> before = std::exchange(last_mark_, mark);
  next_mark_ = mark.item + window_;
  if (!before) {
    if (gap_) {
      gap_->to = mark;
    }
    sample_start_ = context_.estimates.simulated();
    return;
  }
  windows_.add(*before, mark);
  // clang-format off
  if (dbg()) { const auto b = budgeted((mark.counters-before->counters)/real(mark.item-before->item)); fprintf(stderr, "  window %.1f-%.1f w %ld: %.4f us %.4f MB\n", real(before->item)/real(width_), real(mark.item)/real(width_), width_, b[0]*real(width_)/1e6, b[1]*real(width_)/1e6); } // DEBUG
  // clang-format on
  if (gap_ && gap_->to) {
    close_gap(rates_at(real(gap_->from.item + gap_->to->item) / 2, gap_->before, windows_.recent()),
              windows_.last_surprise() / 2.0);
  }
  if (--windows_wanted_ <= 0) {
    consider_gap();
  }
  if (rhythm_ && !gap_) {
    next_mark_ = mark.item + window_;
    if (next_mark_ + window_ >= rhythm_ends_) {
      start_afresh(rhythm_ends_);
    }
  }
}

// Both are for each item.
void WaveSampler::close_gap(const Counters& rates, const Budgeted& doubt) {
  const Gap& gap = *gap_;
  const double items = real(gap.to ? gap.to->item - gap.from.item : gap.items);
  Counters part = rates * items;
  if (gap.to) {
    part -= gap.to->counters - gap.from.counters;
  }
  doubt_ += doubt * items;
  // clang-format off
  if (dbg()) { const auto all = budgeted(context_.estimates.totals()+part); fprintf(stderr, "  closed %d: %.1f waves, doubt %.3f%% %.3f%%\n", gap.to.has_value(), items/real(width_), 100*doubt[0]*items/all[0], 100*doubt[1]*items/all[1]); } // DEBUG
  // clang-format on
  Estimates& estimates = context_.estimates;
  estimates.add(part, doubt * items, rates * real(std::max<Count>(rhythm_ends_ - items_, 0)));
  double time = part[Counter::Time];
  if (gap.to) {
    const double warm_up = real((sample_start_.time - gap.sample_end.time).count());
    estimates.add_time_like(gap.sample_end, sample_start_, -warm_up);
    time = (time + warm_up) / 2;
    estimates.add_time_like(sample_start_, estimates.simulated(), time);
  }
  estimates.add_time_like(gap.sample_start, gap.sample_end, time);
  if (last_mark_) {
    last_mark_->counters += part;
  }
  gap_.reset();
}

void WaveSampler::finish() {
  if (gap_) {
    const Counters rates = gap_->before.per_item;
    close_gap(rates, budgeted(rates) * kBlindDoubt);
  }
}

void WaveSampler::consider_gap() {
  const Windows::Rates recent = windows_.recent();
  const Counters& rates = recent.per_item;
  const Mark& from = *last_mark_;
  const std::vector<Strand> strands = work_.strands();
  const Count warm_up = warm_up_for(rhythm_->items_in_period(std::ssize(strands)), rates);
  // The last window must end in the rhythm, and what follows must find the caches as it would have.
  const Count tail =
      std::max(warm_up + window_ + 2 * width_ + window_ / 16, static_cast<Count>(turnover(rates)));
  const auto room = [&] { return real(rhythm_ends_ - items_ - tail); };
  const double elapsed = real(items_ - start_.item);
  const bool drifts = spread_of(drift_.paces(elapsed / real(width_), strands)) * elapsed >
                      P("DT", 0.1) * real(width_);
  if (drifts && !work_.may_drift()) {
    start_afresh(rhythm_ends_);
    return;
  }
  const double longest = (drifts ? P("GD", 2) : P("GR", kGrowth)) * real(items_ - start_.item);
  // A short last gap would cost a window, and save little.
  double wanted = room() < 1.5 * longest ? room() : longest;
  // Any gap disturbs the run, so it must be worth that.
  const double shortest =
      std::max(real(warm_up + width_),
               context_.has_left_out ? 0 : kLeastSaving * real(items_ - start_.item));
  if (wanted < shortest) {
    start_afresh(rhythm_ends_);
    return;
  }

  // A gap may spend half of the budget that is left.
  const Budgeted whole =
      budgeted(from.counters - start_.counters + rates * real(rhythm_ends_ - from.item));
  const Budgeted budget = whole * doubt_limit() / P("BU", 1.5) - doubt_;
  const Budgeted unforeseen = windows_.noise(window_);
  double affordable = wanted;
  for (std::size_t figure = 0; figure < budget.size(); ++figure) {
    if (unforeseen[figure] > 0) {
      affordable = std::min(affordable, budget[figure] / unforeseen[figure]);
    }
  }
  // clang-format off
  if (dbg()) fprintf(stderr, "  wanted %.1f affordable %.1f warm %ld drifts %d\n", wanted/real(width_), affordable/real(width_), warm_up/width_, drifts); // DEBUG
  // clang-format on
  if (affordable < std::max(wanted / 2, shortest)) {
    window_ = std::min(2 * window_, round_up(std::max((items_ - start_.item) / 3, window_), unit_));
    return;
  }

  const std::vector<double> paces = drift_.paces(affordable / real(width_), strands);
  std::vector<double> speeds;
  for (const Strand& strand : strands) {
    speeds.push_back(static_cast<double>(strand.lanes.size()) * joint_pace(paces) /
                     joint_pace(std::span(paces).subspan(strand.lanes.begin, strand.lanes.size())));
  }
  const double needed = (affordable + real(tail)) / real(width_);
  if (const double held = confirmed_waves(work_, *rhythm_, needed, speeds); held < needed) {
    rhythm_ends_ = items_ + static_cast<Count>(held * real(width_));
  }
  // With its warm-up, a gap lasts whole periods.
  const Count lead = items_ - from.item + warm_up;
  const Count stretch = (lead + static_cast<Count>(std::min(affordable, room()))) / unit_ * unit_;
  const Time since =
      context_.timeline.now() - picoseconds(rates[Counter::Time] * real(window_) / 2);
  const auto left_out = stretch - lead >= warm_up && work_.is_alone_since(since)
                            ? leave_out((stretch - lead) / width_, paces)
                            : std::nullopt;
  // clang-format off
  if (dbg()) fprintf(stderr, "  gap: ends %.1f stretch %.1f left %ld delay %ld alone %d\n", real(rhythm_ends_)/real(width_), real(stretch)/real(width_), left_out ? left_out->first/width_ : -1, left_out ? left_out->second/width_ : -1, work_.is_alone_since(since)); // DEBUG
  // clang-format on
  if (!left_out) {
    start_afresh(std::min(rhythm_ends_, 2 * items_));
    return;
  }
  const auto [items, delay] = *left_out;
  gap_ = Gap{from, items, recent, std::move(sample_start_), context_.estimates.simulated()};
  context_.has_left_out = true;
  items_ += items;
  next_mark_ = from.item + round_up(lead + items + std::max<Count>(delay - width_, 0), unit_);
  window_ = std::clamp((rhythm_ends_ - next_mark_ - 2 * width_) / unit_ * unit_,
                       std::min(window_, round_up(2 * width_, unit_)), window_);
  next_measure_ = round_up(next_mark_, width_);
  last_mark_.reset();
}

// Each strand loses as many items as it would take in that time. What it would still be ahead or
// behind by becomes a delay.
std::optional<std::pair<Count, Count>> WaveSampler::leave_out(Count count,
                                                              const std::vector<double>& paces) {
  const std::vector<Strand> strands = work_.strands();
  const double pace = joint_pace(paces);
  Count items = 0;
  std::vector<double> ends(paces.size());
  for (std::size_t index = 0; index < strands.size(); ++index) {
    const Span<std::size_t> lanes = strands[index].lanes;
    const auto width = static_cast<Count>(lanes.size());
    const double own = joint_pace(std::span(paces).subspan(lanes.begin, lanes.size()));
    const std::optional<Count> planned =
        work_.plan_gap(index, std::llround(real(count) * pace / own) * width);
    if (!planned) {
      return std::nullopt;
    }
    items += *planned;
    for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane) {
      ends[lane] = paces[lane] * real(*planned) / real(width);
    }
  }
  if (items == 0) {
    return std::nullopt;
  }
  const double first = std::ranges::min(ends);
  double longest = 0;
  for (std::size_t index = 0; index < strands.size(); ++index) {
    const Span<std::size_t> lanes = strands[index].lanes;
    std::vector<Time> delays;
    for (std::size_t lane = lanes.begin; lane < lanes.end; ++lane) {
      // Where lanes share their items, one that is a whole item behind has just taken one fewer.
      const double behind = ends[lane] - first;
      const double delay = lanes.size() > 1 ? std::fmod(behind, paces[lane]) : behind;
      drift_.add_unseen_lag(lane, real(count) * (1 - pace / paces[lane]) * pace - delay);
      longest = std::max(longest, delay);
      delays.push_back(picoseconds(delay));
    }
    work_.open_gap(index, delays);
  }
  return std::pair(items, static_cast<Count>(longest / pace) * width_);
}

}  // namespace tilesim
