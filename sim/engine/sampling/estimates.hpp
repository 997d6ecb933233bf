#pragma once

#include <map>
#include <valarray>

#include "sim/engine/run_context.hpp"
#include "sim/engine/timeline.hpp"

namespace tilesim {

// What a run has done so far, or in some part of it. Time is in picoseconds.
using Counters = std::valarray<double>;

struct Counter {
  enum : std::uint8_t {
    Time,
    MemoryRead,
    MemoryWritten,
    Loaded,
    Stored,
    CacheRead,
    Missed,
    Flops,
    Mmas,
    Moves,
    // How many times their capacity the caches have taken in.
    CacheFills,
    Kinds
  };
};

// The figures for which sampling has an error budget: time, the bytes of memory, and those that
// the PEs load and the caches serve.
using Budgeted = std::valarray<double>;
Budgeted budgeted(const Counters& counters);
// The most that the doubts of a run may come to, as parts of those figures.
Budgeted doubt_limit();

// Thrown when what was left out turns out to be too uncertain.
struct Unsteady : std::exception {
  explicit Unsteady(Time time) : until(time) {}
  // With what was left out.
  Time until;
};

// What a run has left out. The simulation goes on as if that had never been there.
class Estimates {
 public:
  // `so_far` gives the statistics of the running simulation.
  Estimates(const Timeline& timeline, const RunContext& context,
            std::function<Statistics()> so_far);

  // With all that has been left out.
  Counters totals() const;
  const Counters& left_out() const { return left_out_; }
  Statistics simulated() const { return so_far_(); }

  // `doubt` is how wrong its budgeted figures may be. Throws Unsteady if all doubts together pass
  // their limit, even with the `rest` that is sure to come.
  void add(const Counters& part, const Budgeted& doubt, const Counters& rest);
  // For the statistics that have no counter, such as how busy units and links are: adds so much
  // time in which they are as they were between two moments. A negative time takes that away.
  void add_time_like(const Statistics& from, const Statistics& to, double picoseconds);
  void end_launch() { by_launch_.emplace_back(); }
  void complete(Statistics& statistics, const Program& program) const;

 private:
  const Timeline& timeline_;
  const RunContext& context_;
  std::function<Statistics()> so_far_;
  Counters left_out_ = Counters(Counter::Kinds);
  Budgeted doubt_ = budgeted(left_out_);
  std::vector<Time> by_launch_{Time()};
  // Of the statistics that follow time, by their keys.
  std::map<Count, double> amounts_;
};

}  // namespace tilesim
