#pragma once

#include <vector>

#include "sim/engine/engine.hpp"

namespace tilesim {

// Follows a run, and says what its launch is likely to need at least, from the pace so far. Unlike
// a bound this can be wrong, if the launch speeds up by more than the margin.
class TimeProjection {
 public:
  TimeProjection(const Topology& topology, const Program& program, bool is_warm);

  // Zero if there is nothing new to say.
  Time left_of_launch(const Milestone& at);

 private:
  // The last mark with at most so much done. Null if there is none.
  const Milestone* mark_before(double done) const;
  // What the whole launch would take at the pace between two marks.
  double seconds_at_pace(const Milestone& from, const Milestone& to) const;

  double least_done_;
  Bytes inputs_;
  double bytes_a_second_;
  // A pass that warms the cache says nothing of the warm one until it has read this much.
  Bytes kept_warm_;
  std::vector<Milestone> marks_;
};

// What all memories deliver together, in bytes a second.
double streaming_rate(const Topology& topology);

}  // namespace tilesim
