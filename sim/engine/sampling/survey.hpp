#pragma once

#include "sim/engine/sampling/sampled_work.hpp"

namespace tilesim {

// Whether the strands are one sequence that was dealt out to them, and whether their first or their
// last items make a wave. In Stream-K, blocks start with different numbers of partial tiles.
enum class Deal : std::uint8_t { None, FromFirst, ToLast };

// How the work that is still to come repeats itself.
struct Rhythm {
  // In a strand's own items; or, if they are dealt out, in those of all.
  Count period = 1;
  Deal deal = Deal::None;
  // How long it goes on.
  double waves = 0;
  // Whether its items grow or shrink from period to period.
  bool changes = false;
  // Whether those of one period are equally long.
  bool is_level = true;

  Count items_in_period(Count strands) const {
    return deal == Deal::None ? period * strands : period;
  }
};

// Looks at the first strand, or at all if they are dealt out, for at most so many instructions.
std::vector<Rhythm> find_rhythms(const SampledWork& work, Count effort);

// For how many of so many waves every strand keeps to the rhythm. `speeds` are the strands', in
// items a wave.
double confirmed_waves(const SampledWork& work, const Rhythm& rhythm, double waves,
                       std::span<const double> speeds);

}  // namespace tilesim
