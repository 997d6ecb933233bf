#pragma once

#include <algorithm>
#include <array>

#include "sim/engine/observer.hpp"

namespace tilesim {

// Gives every moment of one PE exactly one state. Intervals are reported in the order of their
// starts, and may overlap.
class TimeLedger {
 public:
  TimeLedger() = default;
  TimeLedger(Observer* observer, int member) : observer_(observer), member_(member) {}

  void mark(PeState state, Time from, Time to) {
    // Matrix work outranks everything, and most intervals lie under it.
    if (to > until_[0]) {
      Time& until = begin(state, from);
      until = std::max(until, to);
    }
  }

  // An interval whose end is not known yet.
  void open(PeState state, Time from) {
    begin(state, from);
    ++open_[index(state)];
  }

  void close(PeState state, Time at) {
    --open_[index(state)];
    until_[index(state)] = std::max(until_[index(state)], at);
  }

  // Accounts for all time before `moment`.
  [[gnu::noinline]] void settle(Time moment) {
    if (settled_ >= moment) {
      return;
    }
#pragma GCC unroll 8
    for (std::size_t state = 0; state < kPeStateCount; ++state) {
      if (state == index(PeState::Idle) || open_[state] > 0 || until_[state] >= moment) {
        return spend(state, moment);
      }
      if (until_[state] > settled_) {
        spend(state, until_[state]);
      }
    }
  }

  Time total(PeState state) const {
    return totals_[index(state)];
  }

 private:
  static constexpr std::size_t index(PeState state) {
    return static_cast<std::size_t>(state);
  }

  void spend(std::size_t state, Time end) {
    totals_[state] += end - settled_;
    if (observer_ != nullptr) [[unlikely]] {
      observer_->pe_spends(member_, static_cast<PeState>(state), settled_, end);
    }
    settled_ = end;
  }

  // A state is taken to last from `settled_` to its `until_`, so a gap must be settled first.
  Time& begin(PeState state, Time from) {
    if (until_[index(state)] < from) {
      settle(from);
    }
    return until_[index(state)];
  }

  Observer* observer_ = nullptr;
  int member_ = 0;
  Time settled_{};
  std::array<Time, kPeStateCount> until_{};
  std::array<int, kPeStateCount> open_{};
  std::array<Time, kPeStateCount> totals_{};
};

}  // namespace tilesim
