#pragma once

#include <cstdint>
#include <optional>

#include "sim/program/repeats/role_flow.hpp"

namespace tilesim {

// What a cluster, or one round of its loops, does. The digest is a sum with random weights: of its
// instructions, their addresses and sizes, the lengths of its loops, and which way each comparison
// goes. So where all those change evenly from one item to another, the digest does too.
struct Outline {
  std::uint64_t digest = 0;
  Count inner_rounds = 0;
  std::vector<Count> locks_set{};
  // How many instructions it took to find out.
  Count effort = 0;

  // `part` tells it from the others that are added.
  void add(const Outline& other, std::size_t part);
};

// Of one round of the loop at whose head the cursor is, or of the rest of the role if that is
// null. Absent for work that cannot be left out.
std::optional<Outline> outline_of(const LaunchFlow& flow, std::size_t role, Cursor cursor,
                                  const RoleCode::Loop* loop);
std::optional<Outline> outline_of(const LaunchFlow& flow, Count cluster);

}  // namespace tilesim
