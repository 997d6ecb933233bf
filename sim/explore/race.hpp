#pragma once

#include <vector>

#include "sim/base/units.hpp"
#include "sim/explore/workers.hpp"

// Finds the fastest few of many simulations, and spends little time on the rest.
namespace tilesim {

struct Entrant {
  // It cannot take less.
  Time least{};
  // A guess, which sets the order of the attempts.
  Time likely{};
  // Whether it is cheap enough to run to its end, unless `least` rules it out.
  bool quick = false;
  // The fastest few references finish even if others beat them.
  bool reference = false;
};

enum class Fate {
  Finished,
  // Its least time is above the cutoff.
  RuledOut,
  // Its time is, or a projection of it.
  GivenUp,
  Failed,
  Crashed
};

struct Attempt {
  // Finished, GivenUp or Failed.
  Fate fate = Fate::Failed;
  Time time{};
  // The highest time that was projected for it on its way.
  Time projected{};
  std::string details{};
};

struct Placing : Attempt {
  // The time that it had to meet.
  Time cutoff = kNever;
};

// Whether a projection above the cutoff is enough to give an entrant up.
enum class Projections {
  Ignored,
  Trusted,
  // The likeliest entrants finish regardless. If a projection was too high for one of those, or for
  // one that is placed, those that were given up get another attempt without.
  Checked
};

struct RaceRules {
  // How many of the fastest must finish.
  Count places = 1;
  Time deadline = kNever;
  Projections projections = Projections::Ignored;
};

// It may give up only if the time is above the deadline, or a projection that is trusted.
using Attempter = std::function<Attempt(std::size_t, Time deadline, Projections)>;

// `attempt` runs in a worker. Workers try to meet the best times known so far, but each entrant is
// judged by the final ones, so the placings do not depend on the workers.
std::vector<Placing> race(const std::vector<Entrant>& entrants, RaceRules rules,
                          const Workers& workers, const Attempter& attempt);

}  // namespace tilesim
