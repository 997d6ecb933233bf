#pragma once

#include <functional>
#include <optional>

#include "sim/base/progress.hpp"
#include "sim/engine/statistics.hpp"
#include "sim/program/program.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

class Observer;

// How far a pass over a program has come.
struct Milestone {
  Time now{};
  std::size_t launch = 0;
  // No cluster of that launch from this one on has started.
  Count dispatched = 0;
  // The part of its MMAs that has been issued; of its copies, if it has no MMAs.
  double done = 0;
  Bytes memory_read{};
  // Whether the result will have come this way. It is false once sampling has left something out,
  // and in the pass that only fills the caches for a run that is warm or back to back.
  bool is_certain = true;
};

struct RunOptions {
  // Runs the program twice and times the second run.
  bool warm = false;
  std::optional<Frequency> pinned_clock{};
  // The run is given up as soon as it is certain not to end by then.
  Time deadline = kNever;
  // Told now and then what fraction of the work has been issued.
  Progress progress{};
  // Of a warm run, it sees only the timed pass.
  Observer* observer = nullptr;
  // Asked now and then whether to give the run up.
  std::function<bool(const Milestone&)> gives_up{};
  // Simulates steady states and equal SIPs too, as a run with an observer does.
  bool exact = false;
  // The run follows others like it, and so must write back what they left in the cache.
  bool back_to_back = false;
  // Sees the pass before the timed one, if there is such a pass, and pins the timed one's clock.
  std::function<Frequency(const Statistics& earlier)> clock_after{};
};

// Times a tile program. Absent if it was given up. Throws Deadlock.
std::optional<Statistics> run_engine(const Topology& topology, const Program& program,
                                     const RunOptions& options = {});

}  // namespace tilesim
