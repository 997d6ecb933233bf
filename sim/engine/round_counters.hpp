#pragma once

#include <map>

#include "sim/engine/pe/resident.hpp"
#include "sim/engine/sampling/launch_sampling.hpp"

namespace tilesim {

// Hands out the rounds of a launch's loops on demand, as a counter in memory does for each group of
// clusters. The first role of a cluster that asks takes the round for all its roles.
class RoundCounters final : public RoundDealer {
 public:
  // `groups` has the clusters of each. Without `sampling`, every round is handed out.
  RoundCounters(const std::vector<Span<Count>>& groups, std::map<Count, Cluster>& resident,
                LaunchSampling* sampling);

  // Throws InputError if the group's clusters do not go through one range in turn.
  Count next_round(const Cursor& cursor, const RoleCode::Loop& loop) override;

 private:
  struct Group {
    Span<Count> clusters;
    // Unknown until the first of them asks.
    std::optional<Span<Count>> rounds{};
    Count next = 0;
  };

  // To be called as each role ends its first round.
  static void check_range(Group& group, const Cursor& cursor, const RoleCode::Loop& loop);
  Count draw(Group& group, const Cursor& cursor);

  std::vector<Group> groups_;
  std::map<Count, Cluster>& resident_;
  LaunchSampling* sampling_;
};

}  // namespace tilesim
