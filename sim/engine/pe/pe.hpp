#pragma once

#include <deque>
#include <vector>

#include "sim/engine/pe/dma.hpp"
#include "sim/engine/pe/fence_unit.hpp"
#include "sim/engine/pe/role_queue.hpp"
#include "sim/engine/pe/time_ledger.hpp"
#include "sim/engine/timeline.hpp"

namespace tilesim {

// A processing element. It runs the roles of its resident blocks in the order of their own times.
// Work on its own units may run ahead of the simulation; only a copy, which meets other PEs'
// copies, waits for the simulation to catch up. So a pipeline step costs about one activation.
class Pe : public Actor {
 public:
  Pe(const sc_core::sc_module_name& name, Timeline& timeline, RunContext& context, int member,
     int rank);

  int member() const { return member_; }
  Count running_roles() const { return std::ssize(roles_); }
  DmaChannel& loads() { return loads_; }

  // The PE is held for the block from now, and its roles begin at `start`.
  void start(Block& block, Moment start);
  // Lets a parked role try its instruction again.
  void release(RoleRun& role, Time time);

  // For the critical path: a role or a copy has let go of its block, and all its effects are over.
  void note_end(Moment released, Moment over) {
    freed_.keep_later(released);
    ended_.keep_later(over);
  }
  Trail freed() const { return freed_.trail; }
  Moment latest_moment() const;

  // An arrival at the barrier of each of `ranks`; at other blocks, `remote_delay` later.
  static void arrive(Block& block, BarrierId barrier, Ranks ranks, Moment when, Time remote_delay);
  static void release_fences(Block& block);
  static void set_lock(Lock& lock, Moment visible);

  // From now on its work counts for so many PEs, itself among them.
  void stand_for(Count pes) { stands_for_ = pes; }
  // The other has stood for it so far.
  void take_over_from(const Pe& other) { has_multiplied_ = other.has_multiplied_; }
  // An observer is told of its time up to `now`, so then it may be asked only once.
  Usage::PeTimes usage(Time now) const;

 private:
  // A role's latest vector operation or warp-level MMA, without its tail.
  struct InLineWork {
    RoleRun* role = nullptr;
    Time start{};
    Time end{};
    // When it would end if no unit had a backlog.
    Time unqueued_end{};
    // With the PE to itself: its time, and the part of that time for which it needs the matrix,
    // vector, special and scratchpad units.
    Time length{};
    std::array<double, 4> use{};
    // The part of its speed that it loses beside an asynchronous MMA.
    double slowed_by = 0;
    PeState state = PeState::Vector;
  };

  void act() override;
  // Runs a role until it parks, ends, or has had its turn. False if it must wait for the
  // simulation.
  bool run(RoleRun& role);
  // Another role may have become the earliest.
  void end_turn() { turn_ends_ = Time::min(); }
  void end(RoleRun& role);
  // For whoever follows the role from instruction to instruction.
  void note_reached(RoleRun& role) const;
  void tell_observer(RoleRun& role) const;
  // Hands the DMA a copy that it could not send at once.
  void submit(RoleRun& role, const CopyCost& cost, Moment issued);
  void park(RoleRun& role, Parked reason, PeState state);
  void arrive_here(Block& block, BarrierId barrier, Moment when);
  // Returns the unit that the work leaves last, and when, before its tail.
  Holdup use_units(const UnitWork& work, Time from);
  void pass_time(RoleRun& role, PeState state, Time until);
  // Also notes why: a wait that begins now, or one that ends as another does.
  void pass_time(RoleRun& role, PeState state, Time until, Cause cause);
  void pass_time(RoleRun& role, PeState state, Moment until);

  // pe_sharing.cpp. `alone` is how long the role's own warps need to issue the work.
  void work_in_line(RoleRun& role, const UnitWork& work, Cycles alone, PeState state);
  // Returns the time that `mine` loses, and forgets work that is over.
  Time meet_others(const InLineWork& mine);
  void yield_to_mma(Time now, Time from, Time to);
  void postpone(InLineWork& work, Time end, Time now);

  // Each is true if the instruction is over.
  bool execute_next(RoleRun& role);
  bool execute_copy(RoleRun& role);
  bool execute_rare(RoleRun& role);
  bool execute(RoleRun& role, const Copy& copy);
  // On a systolic array.
  bool execute(RoleRun& role, const Mma& mma);
  bool multiply(RoleRun& role, const MmaCost& cost);
  static bool execute(RoleRun& role, const WaitMmas& wait);
  bool execute(RoleRun& role, const Vector& vector);
  bool execute(RoleRun& role, const Arrive& arrival);
  bool execute(RoleRun& role, const Wait& wait);
  bool execute(RoleRun& role, const Fence& fence);
  bool execute(RoleRun& role, const SetLock& set);
  bool execute(RoleRun& role, const WaitLock& wait);
  bool execute(RoleRun& role, const Update& update);
  bool execute(RoleRun& role, const Send& send);
  bool execute(RoleRun& role, const Receive& receive);

  RunContext& context_;
  int member_;
  Count stands_for_ = 1;
  std::vector<RoleRun*> roles_;
  Count roles_started_ = 0;
  // All but the one that is running, and those that are parked.
  RoleQueue ready_;
  // What may not have ended yet.
  std::vector<InLineWork> in_line_;
  // How far the running role may go before another's turn.
  Time turn_ends_{};
  bool acting_ = false;
  bool has_multiplied_ = false;
  // What a systolic array computed last: the role, its target and the target's slot.
  using Sums = std::tuple<const RoleRun*, int, int>;
  Sums last_sums_{};

  Resource matrix_;
  Resource vector_;
  Resource special_;
  Resource scratchpad_;
  // When the last asynchronous MMA ends, and the last work done in line.
  Moment async_until_{};
  Time in_line_until_{};

  DmaChannel loads_;
  DmaChannel stores_;
  FenceUnit fences_;
  TimeLedger ledger_;
  Moment freed_{};
  Moment ended_{};
};

// Among PEs in the order of their members. Null if that one is not simulated.
Pe* find_pe(std::deque<Pe>& pes, int member);
std::vector<Moment> latest_moments(const std::deque<Pe>& pes);

}  // namespace tilesim
