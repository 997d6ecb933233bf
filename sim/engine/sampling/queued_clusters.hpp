#pragma once

#include "sim/engine/sampling/queued_items.hpp"

namespace tilesim {

// The clusters of a launch that wait for room.
class QueuedClusters final : public QueuedItems {
 public:
  QueuedClusters(SamplingContext& context, const std::function<const LaunchFlow&()>& flow,
                 const std::vector<Span<Count>>& queues)
      : QueuedItems(context), flow_(flow) {
    for (const Span<Count> clusters : queues) {
      add_queue(clusters);
    }
  }

  std::optional<Outline> outline(std::size_t /*strand*/, Count item) const override {
    return outline_of(flow_(), item);
  }
  bool any(bool BodyFlow::*property) const override {
    return std::ranges::any_of(flow_().roles(),
                               [&](const RoleFlow& role) { return role.whole().*property; });
  }

 private:
  const std::function<const LaunchFlow&()>& flow_;
};

}  // namespace tilesim
