#pragma once

#include <vector>

#include "sim/engine/memory/address_map.hpp"
#include "sim/engine/network/launch_delays.hpp"

namespace tilesim {

// A SIP, a cube or a PE that does just what another does.
struct Twin {
  int first_member = 0;
  // How much sooner the launch reaches it.
  Time lead{};
};

// The members of one SIP, cube or PE that is simulated, and those that it stands for.
struct TwinClass {
  Span<int> members;
  std::vector<Twin> twins{};
};

struct LaunchSymmetry {
  Level level = Level::All;
  // In the order of their members. Groups that have no block may be left out.
  std::vector<TwinClass> classes;

  Count simulated_members() const;
  // Null unless the member is simulated.
  const TwinClass* class_of(int member) const;
};

struct Symmetry {
  std::vector<LaunchSymmetry> launches;
  // It is the same whatever is simulated, so that equal SIPs are equal in every run.
  SipCorners corners;
};

// Finds, launch by launch, the groups that provably do the same work and never meet. Returns the
// ways to simulate the program, from the quickest to one without twins, which alone is `exact`.
// A run that `repeats` finds the caches as its last launch left them.
std::vector<Symmetry> find_symmetries(const Topology& topology, const Program& program,
                                      LaunchDelays& delays, bool exact, bool repeats);

// Whether a launch leaves anything that changes the next: a cache, a loaded memory or a moving
// clock.
bool remembers_launches(const Machine& machine);

}  // namespace tilesim
