#include "sim/engine/critical_path.hpp"

#include <bit>

namespace tilesim {
namespace {

// Dozens of pipeline steps, which is more than a pipeline is deep.
constexpr std::uint64_t kWaitsForEachPe = 512;
constexpr std::uint64_t kFewestWaits = 1 << 15;
constexpr std::uint64_t kMostWaits = 1 << 18;
// A PE that ends within this part of the launch's time from the last would soon take its place.
constexpr double kNearlyLast = 0.05;
// A pause is at most this many times the sample before it, and that part of the launch so far.
constexpr int kPauseOverSample = 16;
constexpr int kLaunchOverPause = 8;

constexpr std::size_t index_of(Cause cause) {
  return static_cast<std::size_t>(cause);
}

}  // namespace

CriticalPath::CriticalPath(int pes)
    : mask_(std::bit_ceil(std::clamp(kWaitsForEachPe * static_cast<std::uint64_t>(pes),
                                     kFewestWaits, kMostWaits)) -
            1),
      waits_(std::make_unique_for_overwrite<Wait[]>(mask_ + 1)) {}  // NOLINT(*-avoid-c-arrays)

CriticalPath::Sum& CriticalPath::sum_of(std::size_t pe) {
  return sums_.try_emplace(pe, Sum{.until = launch_start_}).first->second;
}

void CriticalPath::extend(Sum& sum, Moment to) const {
  std::array<Time, kCauseCount> parts{};
  // For each limit, when the request that is next on the chain began to wait for it.
  std::array<Time, kCauseCount - index_of(Cause::Transfers)> limited_from;
  limited_from.fill(kNever);
  Time earliest_limit = kNever;
  // As bits: the loads since the last other work, and those that the same block waits for after
  // that work. More stages would overlap a load with a later one of its kind.
  std::uint64_t latest_loads = 0;
  std::uint64_t later_loads = 0;

  Time reached = to.time;
  for (Trail trail = to.trail; trail > 0 && last_ - trail <= mask_ && reached > sum.until;) {
    const Wait& wait = waits_[trail & mask_];
    trail -= wait.back;
    const Time from = std::max(wait.from, sum.until);
    if (is_limit(wait.cause)) {
      limited_from[index_of(wait.cause) - index_of(Cause::Transfers)] = from;
      earliest_limit = std::min(earliest_limit, from);
      continue;
    }
    const bool is_load = wait.load != 0 && wait.load != kEndsPipeline;
    const std::uint64_t load = is_load ? std::uint64_t{1} << (wait.load % 64) : 0;
    if (!is_load) {
      const bool refills = wait.cause == Cause::BlockStart || wait.load == kEndsPipeline;
      later_loads = refills ? 0 : later_loads | latest_loads;
      latest_loads = 0;
    }
    latest_loads |= load;
    if (from >= reached) {
      continue;
    }
    parts[index_of(wait.cause)] += reached - from;
    const bool is_latency = !is_throughput(wait.cause);
    // A queue that was busy before the load came is no better off for an earlier one.
    if ((later_loads & load) != 0 && wait.cause != Cause::CopyIssue &&
        wait.cause != Cause::Vector && (is_latency || waits_[trail & mask_].from <= wait.from)) {
      parts[index_of(Cause::Stages)] += reached - from;
    }
    for (std::size_t limit = 0;
         is_latency && earliest_limit < reached && limit < limited_from.size(); ++limit) {
      parts[index_of(Cause::Transfers) + limit] +=
          reached - std::clamp(limited_from[limit], from, reached);
    }
    reached = from;
  }
  if (reached < to.time) {
    // What is no longer kept is taken to be like the rest.
    const double scale = ratio(to.time - sum.until, to.time - reached);
    for (std::size_t cause = 0; cause < kCauseCount; ++cause) {
      sum.parts[cause] += scale * seconds(parts[cause]);
    }
    sum.until = to.time;
  }
}

bool CriticalPath::is_due(Time now) {
  if (is_paused_ && now >= resumed_at_) {
    is_paused_ = false;
    resumed_at_ = now;
  }
  return last_ - summed_at_ > mask_ / 2;
}

void CriticalPath::sum_up(const std::vector<Moment>& pes, Time now) {
  for (std::size_t pe = 0; pe < pes.size(); ++pe) {
    if (pes[pe].time > launch_start_ && last_ - pes[pe].trail <= mask_) {
      extend(sum_of(pe), pes[pe]);
    }
  }
  summed_at_ = last_;
  const Time sample = now - resumed_at_;
  const Time pause = std::min(sample * kPauseOverSample, (now - launch_start_) / kLaunchOverPause);
  is_paused_ = pause > sample;
  resumed_at_ = is_paused_ ? now + pause : now;
}

void CriticalPath::end_launch(const std::vector<Moment>& pes, std::vector<Follower> followers,
                              Time end) {
  const Time last = std::clamp(std::ranges::max(pes, {}, &Moment::time).time, launch_start_, end);
  const Time late = last - scaled(last - launch_start_, kNearlyLast);
  Parts parts{};
  Time covered{};
  for (std::size_t pe = 0; pe < pes.size(); ++pe) {
    followers.push_back({pe, Time::zero()});
  }
  // If the last PEs worked only in a pause, the others stand for them.
  for (const Time from : {late, launch_start_}) {
    for (std::size_t pe = 0; pe < pes.size(); ++pe) {
      if (pes[pe].time >= from) {
        extend(sum_of(pe), pes[pe]);
      }
    }
    for (const auto& [pe, lead] : followers) {
      if (pes[pe].time - lead >= from) {
        const Sum& sum = sum_of(pe);
        const double saved = std::min(seconds(lead), sum.parts[index_of(Cause::LaunchRoute)]);
        std::ranges::transform(parts, sum.parts, parts.begin(), std::plus());
        parts[index_of(Cause::LaunchRoute)] -= saved;
        covered += sum.until - launch_start_ - picoseconds(saved * kPicosecondsPerSecond);
      }
    }
    if (covered > Time::zero()) {
      break;
    }
  }
  const double on_pes = ratio(last - launch_start_, end - launch_start_);
  for (double& part : parts) {
    part *= covered > Time::zero() ? on_pes / seconds(covered) : 0;
  }
  parts[index_of(Cause::Link)] += ratio(end - last, end - launch_start_);
  launches_.push_back(parts);
  sums_.clear();
  launch_start_ = resumed_at_ = end;
  is_paused_ = false;
  summed_at_ = last_;
}

std::map<Cause, double> CriticalPath::shares(const std::vector<Time>& launch_times) const {
  Time whole{};
  for (const Time time : launch_times) {
    whole += time;
  }
  const auto longest =
      static_cast<std::size_t>(std::ranges::max_element(launch_times) - launch_times.begin());
  std::map<Cause, double> shares;
  for (std::size_t launch = 0; launch < launches_.size(); ++launch) {
    for (std::size_t cause = 0; cause < kCauseCount; ++cause) {
      const bool counts = launch == longest || cause != index_of(Cause::Stages);
      if (const double part = launches_[launch][cause]; part > 0 && counts) {
        shares[static_cast<Cause>(cause)] += part * ratio(launch_times[launch], whole);
      }
    }
  }
  return shares;
}

}  // namespace tilesim
