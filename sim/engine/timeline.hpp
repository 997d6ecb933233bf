#pragma once

#include <exception>
#include <memory>
#include <string>
#include <systemc>
#include <vector>

#include "sim/base/units.hpp"

namespace tilesim {

// One SystemC simulation, from its context's creation to its end. A process may run many, but only
// one at a time.
class Timeline {
 public:
  // Actors that wake at the same time run in the order of their ranks, which are below `ranks`.
  explicit Timeline(int ranks);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  Time now() const { return now_; }
  Count activations() const { return activations_; }

  // Throws Refusal for a time that is too late to simulate.
  void check_limit(Time time) const;
  // Runs until no actor is due, or one halts or throws.
  void run();
  void halt() { halted_ = true; }
  bool halted() const { return halted_; }

 private:
  friend class Actor;

  void set_alarm(Count rank, Count stamp);
  // Whether an alarm is so near to SystemC's time that this need not move for it.
  bool is_in_quantum(Count stamp) const;
  // Notifies the actor that is due first.
  void ring_next();

  std::unique_ptr<sc_core::sc_simcontext> context_;
  // SystemC's time counts ranks within picoseconds, so no two activations ever tie.
  Count ranks_;
  Time latest_;
  // By rank.
  std::vector<sc_core::sc_event*> events_;
  // The actors' alarms as a tournament, whose root, at 1, is the earliest. SystemC is told only of
  // that one, since its own queue allocates and compares through pointers.
  std::vector<Count> alarms_;
  Count stamp_ = 0;
  // SystemC's own time, which follows a quantum at a time.
  Count kernel_stamp_ = 0;
  Time now_{};
  Count activations_ = 0;
  bool halted_ = false;
  std::exception_ptr failure_;
};

// A SystemC module with one method, which runs when the module asks to be woken.
class Actor : public sc_core::sc_module {
 public:
  // The earliest request wins, and is forgotten once served.
  void wake_at(Time time) {
    if (time < due_) {
      schedule(time);
    }
  }

 protected:
  Actor(const sc_core::sc_module_name& name, Timeline& timeline, int rank);

  virtual void act() = 0;
  Time now() const { return timeline_.now_; }

 private:
  SC_HAS_PROCESS(Actor);

  void schedule(Time time);
  void activate();
  void act_once();

  Timeline& timeline_;
  Count rank_;
  Time due_ = kNever;
  // Named, since SystemC is slow to make a name up.
  sc_core::sc_event alarm_{"alarm"};
};

}  // namespace tilesim
