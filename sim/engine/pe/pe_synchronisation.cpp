#include <bit>
#include <utility>

#include "sim/engine/pe/pe.hpp"

// How roles wait for each other: barriers, fences, locks and updates of a word.
namespace tilesim {

void Pe::arrive(Block& block, BarrierId barrier, Ranks ranks, Moment when, Time remote_delay) {
  if (ranks == 0) {
    block.pe->arrive_here(block, barrier, when);
  }
  for (; ranks != 0; ranks &= ranks - 1) {
    Block& target = block.cluster->blocks[static_cast<std::size_t>(std::countr_zero(ranks))];
    target.pe->arrive_here(target, barrier,
                           {&target == &block ? when.time : when.time + remote_delay, when.trail});
  }
}

void Pe::arrive_here(Block& block, BarrierId barrier, Moment when) {
  BarrierState& state = block.barriers[barrier.index];
  state.latest_arrival.keep_later(when);
  if (++state.arrivals < context_.launch->barriers[barrier].arrivals) {
    return;
  }
  state.arrivals = 0;
  state.completed = state.latest_arrival;
  ++state.phases;
  for (RoleRun& role : block.roles) {
    if (role.parked == Parked::AtBarrier && role.cursor.wait().barrier.index == barrier.index) {
      release(role, state.completed.time);
    }
  }
}

void Pe::release_fences(Block& block) {
  for (RoleRun& role : block.roles) {
    if (role.parked == Parked::AtFence) {
      role.trail = block.writes_landed.trail;
      block.pe->release(role, block.writes_landed.time);
    }
  }
}

bool Pe::execute(RoleRun& role, const Arrive& arrival) {
  const Clock& clock = context_.clock;
  const Time delay = clock.time(context_.costs->local_arrival);
  const Trail trail =
      delay > Time::zero() ? context_.path.add(role.trail, Cause::Barrier, role.time) : role.trail;
  arrive(*role.block, arrival.barrier, arrival.ranks, {role.time + delay, trail},
         clock.time(context_.costs->cluster_arrival));
  return true;
}

bool Pe::execute(RoleRun& role, const Wait& wait) {
  if (wait.phases == 0) {
    return true;
  }
  const BarrierState& barrier = role.block->barriers[wait.barrier.index];
  const auto [state, latency] = context_.costs->waits[wait.barrier.index];
  if (barrier.phases < wait.phases) {
    park(role, Parked::AtBarrier, state);
    return false;
  }
  Moment open{role.time, role.trail};
  open.keep_later(barrier.completed);
  if (latency > Cycles(0)) {
    open = {open.time + context_.clock.time(latency),
            context_.path.add(open.trail, Cause::Barrier, open.time)};
  }
  pass_time(role, state, open);
  return true;
}

bool Pe::execute(RoleRun& role, const Fence& /*fence*/) {
  if (role.block->queued_writes > 0) {
    park(role, Parked::AtFence, PeState::SyncWait);
    return false;
  }
  // Like a copy, a sweep meets the traffic of other PEs, so it waits for the simulation.
  const auto [until, over] = fences_.advance(role, now(), stores_.port().free_at());
  // A sweep waits for the writes before it.
  Moment end = role.block->writes_landed;
  if (until > end.time || !over) {
    end = {until, end.time > role.time ? context_.path.add(end.trail, Cause::Fence, end.time)
                                       : context_.path.add(role.trail, Cause::Fence, role.time)};
  }
  pass_time(role, PeState::SyncWait, end);
  return over;
}

void Pe::set_lock(Lock& lock, Moment visible) {
  lock.visible = visible.time;
  lock.trail = visible.trail;
  for (RoleRun* waiter : std::exchange(lock.waiters, {})) {
    waiter->block->pe->release(*waiter, visible.time);
  }
}

bool Pe::execute(RoleRun& role, const SetLock& set) {
  const Moment visible{role.time + context_.memory.round_trip(member_) / 2,
                       context_.path.add(role.trail, context_.memory.nearest_trip(), role.time)};
  note_end({}, visible);
  context_.quiet_at = std::max(context_.quiet_at, visible.time);
  set_lock(context_.locks[set.lock], visible);
  return true;
}

bool Pe::execute(RoleRun& role, const WaitLock& wait) {
  Lock& lock = context_.locks[wait.lock];
  if (lock.visible == kNever) {
    lock.waiters.push_back(&role);
    park(role, Parked::AtLock, PeState::SyncWait);
    return false;
  }
  if (lock.visible >= role.time) {
    pass_time(role, PeState::SyncWait, {lock.visible, lock.trail});
  }
  // The poll that sees the lock set takes a round trip.
  pass_time(role, PeState::SyncWait, role.time + context_.memory.round_trip(member_),
            context_.memory.nearest_trip());
  return true;
}

bool Pe::execute(RoleRun& role, const Update& update) {
  const Machine& machine = context_.machine;
  // After so many, a role stops spinning, so that a lock that is never freed shows as a deadlock.
  constexpr int kMostPolls = 4096;
  Word& word = context_.words[update.word];
  const Count found = std::exchange(word.value, update.applied_to(word.value));
  const bool polls_again = std::exchange(role.polled_word, update.word) == update.word;
  role.polls = found == word.value && polls_again ? role.polls + 1 : 0;
  if (role.polls == kMostPolls) {
    role.polls = 0;
    word.waiters.push_back(&role);
    park(role, Parked::AtLock, PeState::SyncWait);
    return false;
  }
  while (found != word.value && !word.waiters.empty()) {
    word.waiters.back()->block->pe->release(*word.waiters.back(), now());
    word.waiters.pop_back();
  }
  role.cursor.answer(found);
  // The updates of one line take turns. No trip is shorter than a cycle, so a spin moves on in
  // time.
  const Time served =
      word.line.reserve(now(), machine.atomics.line_interval.time(machine.pe.clock));
  role.trail =
      context_.path.add(context_.path.add(role.trail, Cause::UpdatesOfLine, word.line.busy_since()),
                        context_.memory.nearest_trip(), served);
  pass_time(role, PeState::SyncWait,
            served + machine.atomics.latency.time(machine.pe.clock) +
                std::max(context_.memory.round_trip(member_), context_.clock.time(Cycles(1))));
  return true;
}

}  // namespace tilesim
