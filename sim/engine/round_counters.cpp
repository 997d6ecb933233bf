#include "sim/engine/round_counters.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {

RoundCounters::RoundCounters(const std::vector<Span<Count>>& groups,
                             std::map<Count, Cluster>& resident, LaunchSampling* sampling)
    : resident_(resident), sampling_(sampling) {
  groups_.reserve(groups.size());
  for (const Span<Count> clusters : groups) {
    groups_.push_back({clusters});
  }
}

Count RoundCounters::next_round(const Cursor& cursor, const RoleCode::Loop& loop) {
  const Count cluster = cursor.at(RoleCode::kCluster);
  Group& group = *std::ranges::upper_bound(groups_, cluster, {},
                                           [](const Group& one) { return one.clusters.end; });
  std::vector<Count>& taken = resident_.at(cluster).rounds_taken;
  const Count last = cursor.at(loop.counter);
  if (!std::ranges::binary_search(taken, last)) {
    check_range(group, cursor, loop);
  }
  const auto later = std::ranges::upper_bound(taken, last);
  return later != taken.end() ? *later : taken.emplace_back(draw(group, cursor));
}

void RoundCounters::check_range(Group& group, const Cursor& cursor, const RoleCode::Loop& loop) {
  const Count cluster = cursor.at(RoleCode::kCluster);
  const Span<Count> rounds{cursor.at(loop.counter) - (cluster - group.clusters.begin),
                           cursor.at(loop.end)};
  if (!group.rounds) {
    group.rounds = rounds;
    group.next = rounds.begin + std::min(group.clusters.size(), rounds.size());
  }
  if (rounds.begin != group.rounds->begin || rounds.end != group.rounds->end ||
      cursor.at(loop.stride) != group.clusters.size()) {
    throw InputError(fmt::format(
        "{0}: in cluster {1}, this is on_demand({2}, {3}, {4}). Clusters {5} to {6} share its "
        "rounds, so it must be on_demand({7}, {8}, {9}). Use that, or range.",
        printable(loop.statement->place()), cluster, cursor.at(loop.counter), rounds.end,
        cursor.at(loop.stride), group.clusters.begin, group.clusters.end - 1,
        group.rounds->begin + cluster - group.clusters.begin, group.rounds->end,
        group.clusters.size()));
  }
}

Count RoundCounters::draw(Group& group, const Cursor& cursor) {
  const Count end = group.rounds.value().end;
  if (sampling_ != nullptr && group.next < end) {
    group.next = sampling_->next_round(cursor, {group.next, end});
  }
  return group.next < end ? group.next++ : end;
}

}  // namespace tilesim
