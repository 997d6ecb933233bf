#pragma once

#include <deque>
#include <exception>

#include "sim/engine/pe/pe.hpp"
#include "sim/engine/symmetry/own_links.hpp"
#include "sim/engine/symmetry/symmetry.hpp"

namespace tilesim {

// Something happened in a run that twins would not have done alike.
struct TwinsDiffer : std::exception {};

// Makes what the simulated PEs do count for their twins too.
class Mirror {
 public:
  Mirror(RunContext& context, const Program& program, const Symmetry& symmetry, std::deque<Pe>& pes)
      : context_(context), program_(program), symmetry_(symmetry), pes_(pes) {}

  // Both leave the host's copies outside, which are simulated for all.
  const LaunchSymmetry& begin_launch(std::size_t index, Time now);
  void end_launch(Time now);

  // Both throw TwinsDiffer. The first is for now and then; the second is for a moment at which the
  // whole machine acts as one.
  void check_addresses() const;
  void check_no_twins() const;

  // Those of the last launch.
  std::vector<CriticalPath::Follower> followers() const;
  // Of the whole machine.
  Usage usage(Time now) const;

 private:
  bool has_twins() const { return running_ != nullptr && running_->level != Level::All; }
  // Whether, since the last call, a time has depended on an address that twins do not share.
  bool take_clashes() const;
  Usage simulated_usage(Time now) const;
  // Adds to each twin what its class has done in the running launch.
  void add_twins(const Usage& simulated, Usage& all) const;
  // A twin that is simulated from now on takes over the state of the SIP that stood for it.
  void wake_twins(const LaunchSymmetry& next);

  RunContext& context_;
  const Program& program_;
  const Symmetry& symmetry_;
  std::deque<Pe>& pes_;
  const LaunchSymmetry* running_ = nullptr;
  bool is_open_ = false;
  std::map<Level, OwnLinks> links_;
  Usage at_start_;
  // What twins did in the launches that have ended.
  Usage of_twins_;
};

}  // namespace tilesim
