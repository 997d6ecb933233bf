#pragma once

#include <functional>

#include "sim/program/repeats/role_flow.hpp"

namespace tilesim {

// Of a loop whose round begins, counting that round.
inline Count rounds_left(const Cursor& cursor, const RoleCode::Loop& loop) {
  const auto distance = static_cast<std::uint64_t>(cursor.at(loop.end)) -
                        static_cast<std::uint64_t>(cursor.at(loop.counter));
  const std::uint64_t after = (distance - 1) / static_cast<std::uint64_t>(cursor.at(loop.stride));
  return static_cast<Count>(std::min<std::uint64_t>(after, kNoLimit - 1)) + 1;
}

// Takes a role through its instructions without timing them. Of a loop that it enters it runs only
// the first rounds and the last, unless tables steer it or it sets locks.
struct DryRun {
  // It ends after so many rounds of this loop, at whose head the cursor is; or with the role.
  const RoleCode::Loop* loop = nullptr;
  Count rounds = 1;
  Count first_inner_rounds = 1;

  std::function<void(const Instruction&, std::size_t position)> on_instruction;
  std::function<void(const RoleCode::Loop&, Count rounds)> on_inner_loop;
  std::function<void(const Cursor&)> on_end{};

  // False if the role fails, or deals with other blocks through words or messages.
  bool run(const RoleFlow& flow, Cursor cursor) const;
};

}  // namespace tilesim
