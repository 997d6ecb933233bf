#include "sim/engine/pe/pe.hpp"

#include <utility>

#include "sim/engine/network/messenger.hpp"
#include "sim/engine/network/multicaster.hpp"
#include "sim/engine/symmetry/repeated_work.hpp"

namespace tilesim {

Pe::Pe(const sc_core::sc_module_name& name, Timeline& timeline, RunContext& context, int member,
       int rank)
    : Actor(name, timeline, rank),
      context_(context),
      member_(member),
      loads_(context, member, context.machine.pe.dma.bandwidth, scratchpad_),
      stores_(context, member,
              context.machine.pe.dma.write_bandwidth.value_or(context.machine.pe.dma.bandwidth),
              scratchpad_),
      fences_(context.machine, context.memory, member),
      ledger_(context.observer, member) {}

void Pe::start(Block& block, Moment start) {
  ledger_.mark(PeState::Overhead, now(), start.time);
  if (context_.multicaster != nullptr) {
    context_.multicaster->admit(block);
  }
  for (RoleRun& role : block.roles) {
    role.time = start.time;
    role.trail = start.trail;
    role.verb = role.cursor.advance();
    if (context_.sources) {
      context_.sources->start(role);
    }
    role.seniority = roles_started_++;
    roles_.push_back(&role);
    ready_.push(role);
  }
  wake_at(start.time);
}

[[gnu::flatten]] void Pe::act() {
  if (now() >= context_.next_epoch) [[unlikely]] {
    context_.on_epoch();
  }
  const RepeatedWork repeated(context_, stands_for_);
  acting_ = true;
  Time next = kNever;
  while (true) {
    DmaChannel& channel = loads_.next_attempt() <= stores_.next_attempt() ? loads_ : stores_;
    next = channel.next_attempt();
    if (ready_.first_time() < next) {
      RoleRun& role = ready_.pop();
      turn_ends_ = std::min(next, ready_.first_time());
      if (!run(role)) {
        next = role.time;
        break;
      }
    } else if (next <= now()) {
      channel.resume(now());
    } else {
      break;
    }
  }
  acting_ = false;
  wake_at(next);
}

[[gnu::noinline, gnu::flatten]] bool Pe::execute_copy(RoleRun& role) {
  return execute(role, role.cursor.copy());
}

[[gnu::noinline]] bool Pe::execute_rare(RoleRun& role) {
  return std::visit([&](const auto& any) { return execute(role, any); }, role.cursor.instruction());
}

bool Pe::execute_next(RoleRun& role) {
  switch (role.verb) {
    case Verb::Copy:
      return execute_copy(role);
    case Verb::Mma:
      return context_.machine.pe.matrix.dataflow
                 ? execute_rare(role)
                 : multiply(role, context_.costs->mmas[role.cursor.mma().spec.index]);
    case Verb::WaitMmas:
      return execute(role, role.cursor.wait_mmas());
    case Verb::Vector:
      return execute(role, role.cursor.vector());
    case Verb::Arrive:
      return execute(role, role.cursor.arrive());
    case Verb::Wait:
      return execute(role, role.cursor.wait());
    default:
      return execute_rare(role);
  }
}

bool Pe::run(RoleRun& role) {
  const bool is_watched = context_.sources || context_.observer != nullptr;
  do {
    const Verb verb = role.verb;
    if (verb != Verb::Copy && role.issuing_until.time > role.time) {
      pass_time(role, PeState::Overhead, role.issuing_until);
      continue;
    }
    if (verb == Verb::Return) [[unlikely]] {
      end(role);
      return true;
    }
    const bool meets_other_pes = verb == Verb::Copy || verb == Verb::Fence || verb == Verb::Update;
    if (role.time - now() > (meets_other_pes ? Time::zero() : context_.horizon)) {
      ready_.push(role);
      return false;
    }
    if (is_watched) [[unlikely]] {
      note_reached(role);
    }
    if (execute_next(role)) [[likely]] {
      role.verb = role.cursor.advance();
    }
  } while (role.time <= turn_ends_);
  if (role.parked == Parked::No) {
    ready_.push(role);
  }
  return true;
}

[[gnu::noinline]] void Pe::end(RoleRun& role) {
  note_reached(role);
  std::erase(roles_, &role);
  std::erase_if(in_line_, [&](const InLineWork& work) { return work.role == &role; });
  if (std::get<const RoleRun*>(last_sums_) == &role) {
    last_sums_ = {};
  }
  Moment last = role.mmas_done.empty() ? Moment{} : role.mmas_done.back();
  last.keep_later({role.time, role.trail});
  note_end(last, last);
  context_.finish(*role.block->cluster, last.time);
}

void Pe::note_reached(RoleRun& role) const {
  if (role.clocks != nullptr) {
    SourceClock::reach(role, stands_for_);
  }
  if (context_.observer != nullptr) [[unlikely]] {
    tell_observer(role);
  }
}

[[gnu::noinline]] void Pe::tell_observer(RoleRun& role) const {
  const auto index = static_cast<std::size_t>(&role - role.block->roles.data());
  context_.observer->role_reaches({member_, role.block->index, index},
                                  role.verb == Verb::Return ? nullptr : &role.cursor.instruction(),
                                  role.time);
}

void Pe::pass_time(RoleRun& role, PeState state, Time until) {
  ledger_.mark(state, role.time, until);
  role.time = until;
}

void Pe::pass_time(RoleRun& role, PeState state, Time until, Cause cause) {
  if (until > role.time) {
    role.trail = context_.path.add(role.trail, cause, role.time);
  }
  pass_time(role, state, until);
}

void Pe::pass_time(RoleRun& role, PeState state, Moment until) {
  role.trail = until.trail;
  pass_time(role, state, until.time);
}

[[gnu::noinline]] void Pe::park(RoleRun& role, Parked reason, PeState state) {
  ledger_.open(state, role.time);
  role.parked = reason;
  role.parked_state = state;
  role.parked_at = std::exchange(role.time, kNever);
  end_turn();
}

[[gnu::noinline]] void Pe::release(RoleRun& role, Time time) {
  role.time = std::max(role.parked_at, time);
  role.parked = Parked::No;
  ledger_.close(role.parked_state, role.time);
  ready_.push(role);
  end_turn();
  if (!acting_) {
    wake_at(role.time);
  }
}

Holdup Pe::use_units(const UnitWork& work, Time from) {
  const Clock& clock = context_.clock;
  Holdup last{Cause::Stall, from, from};
  const auto use = [&](Resource& unit, ResourceKind kind, Cause cause, Cycles cycles) {
    if (cycles > Cycles(0)) {
      const Time served = context_.reserve(unit, kind, member_, from, clock.time(cycles));
      last.meet(cause, unit.busy_since(), served);
    }
  };
  // Of units that end together the later is blamed, as vector work that holds the matrix unit is.
  use(scratchpad_, ResourceKind::Scratchpad, Cause::Scratchpad, work.scratchpad);
  use(matrix_, ResourceKind::Matrix, Cause::Matrix, work.matrix);
  use(vector_, ResourceKind::Vector, Cause::Vector, work.vector);
  use(special_, ResourceKind::Special, Cause::Special, work.special);
  context_.scratchpad_work += work.scratchpad;
  return last;
}

bool Pe::execute(RoleRun& role, const Copy& copy) {
  const CopyCost& cost = context_.costs->copies[copy.spec.index];
  const CopySpec& spec = *cost.spec;
  ++context_.moves;
  role.time = now();
  Moment first = role.issuing_until;
  first.keep_later({now(), role.trail});
  Holdup issue{Cause::CopyIssue, first.time,
               first.time + context_.clock.time(cost.issue + cost.issue_by_warps * role.per_warp)};
  if (cost.vector > Cycles(0)) {
    const Time served = context_.reserve(vector_, ResourceKind::Vector, member_, now(),
                                         context_.clock.time(cost.vector));
    issue.meet(Cause::Vector, vector_.busy_since(), served);
  }
  const Moment issued{issue.until, issue.until > first.time
                                       ? context_.path.add(first.trail, issue, cost.tag)
                                       : first.trail};
  if (spec.issue != Issue::Interleaved) {
    role.issuing_until = issued;
  }
  DmaChannel& channel = spec.kind == CopyKind::Load ? loads_ : stores_;
  if (!channel.send_at_once({copy, cost, role, issued}, now())) [[unlikely]] {
    submit(role, cost, issued);
  }
  return true;
}

[[gnu::noinline, gnu::flatten]] void Pe::submit(RoleRun& role, const CopyCost& cost,
                                                Moment issued) {
  const CopySpec& spec = *cost.spec;
  Transfer transfer(role.cursor.copy(), cost, role, issued);
  if (transfer.copy.runs != nullptr) {
    transfer.gathered = std::make_shared<GatheredPieces>(
        **std::exchange(transfer.copy.runs, nullptr), cost, context_.addresses, member_);
  }
  if (context_.multicaster != nullptr) [[unlikely]] {
    const Multicaster::Outcome outcome = context_.multicaster->ask(role, transfer, now());
    if (outcome == Multicaster::Outcome::Waits) {
      park(role, Parked::AtMulticast, PeState::DataWait);
    }
    if (outcome != Multicaster::Outcome::Alone) {
      end_turn();
      return;
    }
  }
  if (!(spec.kind == CopyKind::Load ? loads_ : stores_).submit(transfer, now())) {
    end_turn();
    if (cost.holds_role) {
      park(role, Parked::AtPort,
           spec.kind == CopyKind::Load ? PeState::DataWait : PeState::Epilogue);
    }
  }
}

bool Pe::execute(RoleRun& role, const Mma& mma) {
  const Sums sums{&role, context_.launch->mmas[mma.spec].target.index, mma.target_slot};
  const Accumulation from = std::exchange(last_sums_, sums) == sums ? Accumulation::FromLastMma
                                                                    : Accumulation::FromTarget;
  return multiply(role,
                  context_.costs->systolic(mma, mma.accumulate ? from : Accumulation::FromZero));
}

[[gnu::noinline, gnu::flatten]] bool Pe::multiply(RoleRun& role, const MmaCost& cost) {
  Clock& clock = context_.clock;
  if (!has_multiplied_) [[unlikely]] {
    has_multiplied_ = true;
    context_.add_matrix_pes(stands_for_, now());
  }
  clock.add_matrix_work(cost.work.matrix);
  context_.issued_flops += cost.flops;
  ++context_.mmas;
  if (cost.timing == MmaTiming::InTurns) {
    const Holdup unit = use_units(cost.work, role.time);
    const Time end = std::max(unit.until, role.time + clock.time(cost.work.alone));
    pass_time(role, PeState::Matrix, {unit.until, context_.path.add(role.trail, unit)});
    pass_time(role, PeState::Matrix, end + clock.time(cost.work.tail), Cause::MatrixTail);
    return true;
  }
  if (cost.timing == MmaTiming::InLine) {
    work_in_line(role, cost.work, cost.work.alone, PeState::Matrix);
    return true;
  }
  // An MMA that waits for its operands holds up the next.
  const Time start = std::max(role.time, async_until_.time);
  const Holdup unit = use_units(cost.work, role.time);
  const Time done = std::max(unit.until, start + clock.time(cost.work.alone));
  const Time tail = clock.time(cost.work.tail);
  CriticalPath& path = context_.path;
  const Trail trail =
      done == unit.until
          ? path.add(role.trail, unit)
          : path.add(start > role.time ? async_until_.trail : role.trail,
                     cost.work.scratchpad > cost.work.matrix ? Cause::Scratchpad : Cause::Matrix,
                     start);
  async_until_ = {done, trail};
  if (in_line_until_ > start) {
    yield_to_mma(role.time, start, done);
  }
  ledger_.mark(PeState::Matrix, role.time, done + tail);
  auto& running = role.mmas_done;
  if (running.size() == running.capacity()) {
    running.erase(running.begin(),
                  std::ranges::find_if(running, [&](Moment end) { return end.time > role.time; }));
  }
  running.push_back(
      {done + tail, tail > Time::zero() ? path.add(trail, Cause::MatrixTail, done) : trail});
  const Time issued = role.time + clock.time(cost.issue);
  const Time queued = done - clock.time(cost.queued);
  if (queued > issued) {
    role.trail = trail;
  } else if (issued > role.time) {
    role.trail = path.add(role.trail, Cause::Stall, role.time);
  }
  role.time = std::max(issued, queued);
  return true;
}

bool Pe::execute(RoleRun& role, const WaitMmas& wait) {
  if (wait.pending < std::ssize(role.mmas_done)) {
    if (const Moment done = role.mmas_done.rbegin()[wait.pending]; done.time > role.time) {
      role.time = done.time;
      role.trail = done.trail;
    }
  }
  return true;
}

bool Pe::execute(RoleRun& role, const Vector& vector) {
  const VectorOpCost& cost = context_.costs->vectors[vector.spec.index];
  const Clock& clock = context_.clock;
  if (!cost.uses_units) {
    pass_time(role, cost.state, role.time + clock.time(cost.stall), Cause::Stall);
    return true;
  }
  const Cycles alone = context_.costs->warp_interval * (cost.instructions * role.per_warp);
  work_in_line(role, cost.work, alone, cost.state);
  return true;
}

bool Pe::execute(RoleRun& role, const Send& send) {
  ++context_.moves;
  context_.messenger->post(send, role, stores_.port());
  return true;
}

bool Pe::execute(RoleRun& role, const Receive& receive) {
  context_.messenger->post(receive, role, loads_.port());
  return true;
}

Usage::PeTimes Pe::usage(Time now) const {
  TimeLedger ledger = ledger_;
  ledger.settle(now);
  Usage::PeTimes times{};
  for (std::size_t state = 0; state < static_cast<std::size_t>(PeState::Idle); ++state) {
    times[state] = ledger.total(static_cast<PeState>(state));
  }
  times[Usage::Matrix] = matrix_.busy();
  times[Usage::Vector] = vector_.busy();
  times[Usage::Special] = special_.busy();
  times[Usage::Scratchpad] = scratchpad_.busy();
  times[Usage::FillPort] = loads_.fill_port().busy();
  times[Usage::LoadPort] = loads_.port().busy();
  times[Usage::StorePort] = stores_.port().busy();
  times[Usage::AtTransferLimit] = loads_.time_at_transfer_limit();
  times[Usage::AtByteLimit] = loads_.time_at_byte_limit();
  return times;
}

Moment Pe::latest_moment() const {
  Moment latest = roles_.empty() ? ended_ : Moment{};
  for (const RoleRun* role : roles_) {
    latest.keep_later({role->parked == Parked::No ? role->time : role->parked_at, role->trail});
  }
  return latest;
}

Pe* find_pe(std::deque<Pe>& pes, int member) {
  // Mostly all are simulated.
  const bool is_in_place =
      member < std::ssize(pes) && pes[static_cast<std::size_t>(member)].member() == member;
  const auto found =
      is_in_place ? pes.begin() + member : std::ranges::lower_bound(pes, member, {}, &Pe::member);
  return found != pes.end() && found->member() == member ? &*found : nullptr;
}

std::vector<Moment> latest_moments(const std::deque<Pe>& pes) {
  std::vector<Moment> moments(pes.size());
  std::ranges::transform(pes, moments.begin(), &Pe::latest_moment);
  return moments;
}

}  // namespace tilesim
