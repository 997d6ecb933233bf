#pragma once

#include <cstdint>
#include <functional>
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
};

// Of so many parts that run side by side. Absent if that of any part is.
std::optional<Outline> joint_outline(
    std::size_t parts, const std::function<std::optional<Outline>(std::size_t)>& of_part);

// Of one round of the loop at whose head the cursor is, or of the rest of the role if that is
// null. Absent for work that cannot be left out.
std::optional<Outline> outline_of(const LaunchFlow& flow, std::size_t role, Cursor cursor,
                                  const RoleCode::Loop* loop);
std::optional<Outline> outline_of(const LaunchFlow& flow, Count cluster);

}  // namespace tilesim
