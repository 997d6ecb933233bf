#pragma once

#include "sim/engine/sampling/estimates.hpp"

namespace tilesim {

// How long each stage of sampling some work must last, in its items.
struct Timescales {
  // The items of a wave, and of a period of their pattern.
  Count width = 1;
  Count period = 1;
  // For each item.
  Counters rates{};
  double activations = 1;
  // How long queues and the clock take to forget a disturbance.
  Time settling{};
  // Whether the lanes go in step, and whether memory sets their pace.
  bool is_in_step = false;
  bool is_bound_by_memory = false;

  Count whole_waves(double items) const;
  // The shortest window. It is whole periods.
  Count window() const;
  // The windows that must agree before the first gap, and the items that they must hold together.
  Count windows() const;
  double sample() const;
  // From the end of a gap to the window after it.
  Count warm_up() const;
  // From the end of a gap to that of the pattern, with such a window.
  double tail(Count window) const;
  // The most that could be left out of so many items, as a part of them.
  double saving(double items) const;

 private:
  // The items that replace what the caches hold.
  double turnover() const;
};

}  // namespace tilesim
