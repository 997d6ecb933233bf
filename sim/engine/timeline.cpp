#include "sim/engine/timeline.hpp"

#include <fmt/core.h>

#include <limits>
#include <utility>

#include "sim/base/errors.hpp"

// The SystemC library refers to this entry point even when the program has its own main().
extern "C" __attribute__((visibility("default"))) int sc_main(int /*argc*/, char** /*argv*/) {
  return 1;
}

namespace tilesim {
namespace {

// Leaves room above the last event for the completions that are computed from it.
constexpr Count kLargestStamp = Count{1} << 62;
constexpr Count kNoAlarm = std::numeric_limits<Count>::max();
// The actors are decoupled in time, as in TLM-2.0: within a quantum each notifies the next at once,
// at a third of the cost of a timed event. They still run in the exact order of their times.
constexpr Time kQuantum = std::chrono::microseconds(1);

}  // namespace

Timeline::Timeline(int ranks)
    : context_(std::make_unique<sc_core::sc_simcontext>()),
      ranks_(ranks),
      latest_(std::min(Time(kLargestStamp / ranks), kLongestRun)),
      events_(static_cast<std::size_t>(ranks)),
      alarms_(2 * events_.size(), kNoAlarm) {
  sc_core::sc_curr_simcontext = context_.get();
  sc_core::sc_default_global_context = context_.get();
}

Timeline::~Timeline() {
  context_.reset();
  sc_core::sc_curr_simcontext = nullptr;
  sc_core::sc_default_global_context = nullptr;
}

void Timeline::set_alarm(Count rank, Count stamp) {
  auto node = static_cast<std::size_t>(ranks_ + rank);
  for (alarms_[node] = stamp; node > 1; node /= 2) {
    alarms_[node / 2] = stamp = std::min(stamp, alarms_[node ^ 1]);
  }
}

bool Timeline::is_in_quantum(Count stamp) const {
  return stamp - kernel_stamp_ < kQuantum.count() * ranks_;
}

void Timeline::ring_next() {
  const Count stamp = alarms_[1];
  if (stamp == kNoAlarm || halted_) {
    return;
  }
  sc_core::sc_event& event = *events_[static_cast<std::size_t>(stamp % ranks_)];
  if (context_->evaluation_phase() && is_in_quantum(stamp)) {
    event.notify();
  } else {
    const Count delay = stamp - std::exchange(kernel_stamp_, stamp);
    event.notify(sc_core::sc_time::from_value(static_cast<std::uint64_t>(delay)));
  }
}

void Timeline::check_limit(Time time) const {
  if (time > latest_) {
    throw Refusal("", fmt::format("simulated time passes the limit of {:.0f} s. Use a smaller "
                                  "problem or a faster machine.",
                                  seconds(latest_)));
  }
}

void Timeline::run() {
  ring_next();
  sc_core::sc_start();
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

Actor::Actor(const sc_core::sc_module_name& name, Timeline& timeline, int rank)
    : sc_core::sc_module(name), timeline_(timeline), rank_(rank) {
  SC_METHOD(activate);
  sensitive << alarm_;
  dont_initialize();
  timeline.events_.at(static_cast<std::size_t>(rank)) = &alarm_;
}

[[gnu::noinline]] void Actor::schedule(Time time) {
  timeline_.check_limit(time);
  due_ = std::max(time, timeline_.now_);
  Count stamp = due_.count() * timeline_.ranks_ + rank_;
  if (stamp <= timeline_.stamp_) {
    // This rank's turn in the current picosecond is over.
    due_ += Time(1);
    stamp += timeline_.ranks_;
  }
  timeline_.set_alarm(rank_, stamp);
}

void Actor::activate() {
  // SystemC ignores a method's immediate notification of itself.
  do {
    act_once();
  } while (timeline_.alarms_[1] ==
               timeline_.alarms_[static_cast<std::size_t>(timeline_.ranks_ + rank_)] &&
           timeline_.is_in_quantum(timeline_.alarms_[1]) && !timeline_.halted_);
  timeline_.ring_next();
}

inline void Actor::act_once() {
  timeline_.now_ = std::exchange(due_, kNever);
  timeline_.stamp_ = timeline_.now_.count() * timeline_.ranks_ + rank_;
  ++timeline_.activations_;
  // An exception must not unwind through the SystemC kernel.
  try {
    act();
  } catch (...) {
    timeline_.failure_ = std::current_exception();
    timeline_.halt();
  }
  if (due_ == kNever) {
    timeline_.set_alarm(rank_, kNoAlarm);
  }
}

}  // namespace tilesim
