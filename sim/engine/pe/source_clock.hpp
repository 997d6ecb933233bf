#pragma once

#include <vector>

#include "sim/engine/pe/resident.hpp"

namespace tilesim {

// Adds up the time that roles spend at each statement.
class SourceClock {
 public:
  void begin_launch(const LaunchCode& code);

  void start(RoleRun& role) {
    const auto index = static_cast<std::size_t>(&role - role.block->roles.data());
    role.clocked = role.clocks = launches_.back()[index].times.data();
    role.clocked_until = role.time;
  }

  // The role is at an instruction, for the first time or again; or it has ended.
  static void reach(RoleRun& role, Count times) {
    *role.clocked += real((role.time - role.clocked_until).count()) * real(times);
    role.clocked_until = role.time;
    role.clocked = role.verb == Verb::Return ? nullptr : role.clocks + role.cursor.position();
  }

  std::vector<SourceTime> shares(const Program& program) const;

 private:
  // Both for each operation of its code.
  struct RoleTimes {
    std::vector<const Statement*> statements;
    std::vector<double> times;
  };

  std::vector<std::vector<RoleTimes>> launches_;
};

}  // namespace tilesim
