#include <algorithm>
#include <numeric>
#include <utility>

#include "sim/engine/pe/pe.hpp"

// How work that roles do in line slows, and is slowed by, the PE's other work. Warps take turns an
// instruction at a time, so work that has started still loses time to work that starts later.
namespace tilesim {
namespace {

// What `work` loses by giving up `share` of its speed for at most `window`.
Time lost(Time work, Time window, double share) {
  const Time overlap = std::min(scaled(work, 1 / (1 - share)), window);
  return overlap > Time::zero() ? scaled(overlap, share) : Time::zero();
}

}  // namespace

[[gnu::noinline, gnu::flatten]] void Pe::work_in_line(RoleRun& role, const UnitWork& work,
                                                      Cycles alone, PeState state) {
  const Clock& clock = context_.clock;
  const Cycles own =
      std::max({alone, work.matrix, work.vector, work.special, work.scratchpad}) + work.chain;
  const Holdup unit = use_units(work, role.time);
  Time end = std::max(unit.until, role.time + clock.time(own));
  if (context_.costs->warp_interval > Cycles(0) && own > Cycles(0)) {
    const double issue_share = context_.machine.pe.matrix.issue_share;
    const double rate = 1 / own.real();
    InLineWork mine{.role = &role,
                    .start = role.time,
                    .length = clock.time(own),
                    .use = {work.matrix.real() * rate, work.vector.real() * rate,
                            work.special.real() * rate, work.scratchpad.real() * rate},
                    .state = state};
    mine.slowed_by = mine.use[1] > 1 - issue_share ? 1 - (1 - issue_share) / mine.use[1] : 0;
    const Time length = mine.length + meet_others(mine);
    mine.unqueued_end = role.time + length;
    if (async_until_.time > role.time) {
      mine.unqueued_end += lost(length, async_until_.time - role.time, mine.slowed_by);
      const Time service = clock.time(work.vector);
      const Time window = async_until_.time - (vector_.free_at() - service);
      end = std::max(end, vector_.reserve(role.time, lost(service, window, issue_share)));
    }
    end = mine.end = std::max(end, mine.unqueued_end);
    in_line_.push_back(mine);
    in_line_until_ = std::max(in_line_until_, end);
  }
  // The fixed part is noted first, so that what `postpone` adds counts as the unit's.
  const Time tail = clock.time(work.tail);
  const Time fixed = tail + clock.time(work.chain);
  const bool multiplies = state == PeState::Matrix;
  CriticalPath& path = context_.path;
  Trail trail = role.trail;
  if (fixed > Time::zero()) {
    trail = path.add(trail, multiplies ? Cause::MatrixTail : Cause::Stall, role.time);
  }
  const Holdup work_done =
      unit.until >= role.time + clock.time(alone)
          ? unit
          : Holdup{multiplies ? Cause::Matrix : Cause::WarpInterval, role.time};
  trail = path.add(trail, work_done.cause, work_done.since + fixed,
                   state == PeState::Epilogue ? kEndsPipeline : 0);
  pass_time(role, state, {end + tail, trail});
}

// Two pieces of work wait for each other whenever both want the same unit.
Time Pe::meet_others(const InLineWork& mine) {
  Time waited{};
  // No role is more than a picosecond behind the simulation.
  const Time over = now() - Time(1);
  for (std::size_t index = in_line_.size(); index-- > 0;) {
    InLineWork& theirs = in_line_[index];
    if (theirs.end < over || theirs.role == mine.role) {
      theirs = in_line_.back();
      in_line_.pop_back();
    } else if (theirs.end > mine.start) {
      const double part_left = ratio(theirs.end - mine.start, theirs.end - theirs.start);
      const double clash =
          std::inner_product(mine.use.begin(), mine.use.end(), theirs.use.begin(), 0.0);
      const Time delay =
          scaled(std::min(scaled(theirs.length, part_left), mine.length), std::min(clash, 1.0));
      waited += delay;
      theirs.unqueued_end += delay;
      postpone(theirs, theirs.unqueued_end, mine.start);
    }
  }
  return waited;
}

[[gnu::noinline]] void Pe::yield_to_mma(Time now, Time from, Time to) {
  for (InLineWork& work : in_line_) {
    if (work.end > from) {
      work.unqueued_end += lost(work.unqueued_end - from, to - from, work.slowed_by);
      postpone(work, work.end + lost(work.end - from, to - from, work.slowed_by), now);
    }
  }
  if (vector_.free_at() > from) {
    vector_.reserve(
        from, lost(vector_.free_at() - from, to - from, context_.machine.pe.matrix.issue_share));
  }
}

// Roles run in the order of their times, so the role has seldom gone past its work.
void Pe::postpone(InLineWork& work, Time end, Time now) {
  if (end > work.end) {
    RoleRun& role = *work.role;
    Time& time = role.parked == Parked::No ? role.time : role.parked_at;
    time += end - std::exchange(work.end, end);
    ledger_.mark(work.state, now, time);
    in_line_until_ = std::max(in_line_until_, end);
  }
}

}  // namespace tilesim
