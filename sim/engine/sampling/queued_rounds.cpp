#include "sim/engine/sampling/queued_rounds.hpp"

#include <algorithm>

namespace tilesim {

QueuedRounds::QueuedRounds(SamplingContext& context, const std::function<const LaunchFlow&()>& flow,
                           const std::vector<Span<Count>>& groups)
    : QueuedItems(context), flow_(flow) {
  groups_.reserve(groups.size());
  for (const Span<Count> clusters : groups) {
    groups_.push_back({clusters});
  }
}

QueuedRounds::Group& QueuedRounds::group_of(Count cluster) {
  return *std::ranges::upper_bound(groups_, cluster, {},
                                   [](const Group& one) { return one.clusters.end; });
}

void QueuedRounds::enter(std::size_t role, const Cursor& cursor, const RoleCode::Loop& loop) {
  const Count cluster = cursor.at(RoleCode::kCluster);
  if (Group& group = group_of(cluster); cluster == group.clusters.begin) {
    group.heads.push_back({role, &loop, cursor});
  }
}

QueuedItems::Start QueuedRounds::next_for(Count cluster, Span<Count> left, bool are_all_resident) {
  Group& group = group_of(cluster);
  if (is_open_) {
    const auto queue = static_cast<std::size_t>(&group - groups_.data());
    retire(queue, static_cast<std::size_t>(cluster - group.clusters.begin));
    return next_of(queue);
  }
  group.left = {left.begin + 1, left.end};
  const auto is_known = [](const Group& one) { return one.left && !one.heads.empty(); };
  if (are_all_resident && std::ranges::all_of(groups_, is_known)) {
    open_queues();
  }
  return {left.begin};
}

// The rounds that are under way make the first wave, and so the lanes.
void QueuedRounds::open_queues() {
  for (std::size_t queue = 0; const Group& group : groups_) {
    const Span<Count> left = group.left.value();
    add_queue({left.begin - group.clusters.size(), left.end});
    for (Count lane = 0; lane < group.clusters.size(); ++lane) {
      next_of(queue);
    }
    ++queue;
  }
  is_open_ = true;
}

std::optional<Outline> QueuedRounds::outline(std::size_t strand, Count item) const {
  const std::vector<Head>& heads = groups_[strand].heads;
  return joint_outline(heads.size(), [&](std::size_t part) {
    Head head = heads[part];
    head.cursor.at(head.loop->counter) = item;
    return outline_of(flow_(), head.role, std::move(head.cursor), head.loop);
  });
}

bool QueuedRounds::any(bool BodyFlow::*property) const {
  return std::ranges::any_of(groups_.front().heads, [&](const Head& one) {
    return flow_().roles()[one.role].of(*one.loop).*property;
  });
}

}  // namespace tilesim
