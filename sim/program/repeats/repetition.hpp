#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/base/units.hpp"
#include "sim/schedule/shares.hpp"

namespace tilesim {

// The digest of each item of a sequence; absent for one that is like no other.
using Digests = std::function<std::optional<std::uint64_t>(Count item)>;

// Up to `end`, each item differs from the one a period before by just as much as that one differed
// from its own forerunner. That covers like items at moving addresses, and items that grow
// steadily.
struct Repetition {
  Count period = 1;
  Count end = 0;
};

// The nested patterns that start with these items, from the shortest period on. It looks at a few
// items only: an address that wraps round, or a comparison that flips, shows in all that follow.
std::vector<Repetition> find_repetitions(const Digests& digests, Span<Count> items);

// Where the pattern of that period first fails, by a look at so many more of the items.
Count end_of_repetition(const Digests& digests, Span<Count> items, Count period, Count looks);

}  // namespace tilesim
