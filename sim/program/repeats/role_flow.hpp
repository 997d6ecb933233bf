#pragma once

#include <array>
#include <vector>

#include "sim/program/cursor.hpp"

namespace tilesim {

// What decides the work of a role, or of one round of a loop: which instructions run, and where
// they read and write. The counts that only pick slots and phases of barriers are no part of it.
struct BodyFlow {
  // The registers, other than the loop's counter, that take it from one round to the next.
  std::vector<RoleCode::Register> carried;
  // The pairs of registers that it compares.
  std::vector<std::array<RoleCode::Register, 2>> compared;
  // The remainders that its variables and conditions take.
  std::vector<RoleCode::Register> remainders;
  bool reads_tables = false;
  bool sets_locks = false;
  bool has_instructions = false;
  bool has_loops = false;
};

class RoleFlow {
 public:
  RoleFlow(const Role& role, const RoleCode& code);

  const BodyFlow& whole() const { return whole_; }
  const BodyFlow& of(const RoleCode::Loop& loop) const { return loops_[place_of(loop)]; }
  std::size_t place_of(const RoleCode::Loop& loop) const {
    return static_cast<std::size_t>(&loop - code_.loops.data());
  }

 private:
  const RoleCode& code_;
  BodyFlow whole_;
  std::vector<BodyFlow> loops_;
};

// A launch's code, with the flow of each role. It refers to the code.
class LaunchFlow {
 public:
  explicit LaunchFlow(const LaunchCode& code);

  const LaunchCode& code() const { return code_; }
  const std::vector<RoleFlow>& roles() const { return roles_; }

 private:
  const LaunchCode& code_;
  std::vector<RoleFlow> roles_;
};

}  // namespace tilesim
