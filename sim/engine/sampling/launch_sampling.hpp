#pragma once

#include <memory>

#include "sim/engine/sampling/queued_clusters.hpp"
#include "sim/engine/sampling/queued_rounds.hpp"
#include "sim/engine/sampling/resident_loops.hpp"

namespace tilesim {

// Samples one launch: its clusters, its rounds on demand, and the rounds of its other loops at each
// depth. The samplers nest, since each sees the totals with all that the others have left out.
class LaunchSampling final : public LoopWatcher {
 public:
  LaunchSampling(SamplingContext& context, const LaunchCode& code,
                 const std::vector<Span<Count>>& queues, std::map<Count, Cluster>& resident);
  LaunchSampling(const LaunchSampling&) = delete;
  LaunchSampling& operator=(const LaunchSampling&) = delete;
  ~LaunchSampling();

  QueuedItems::Start next_of(std::size_t queue);
  void retire(std::size_t queue, Count cluster, std::size_t lane);
  // Which of the rounds on demand that are `left` in its group the cursor's cluster takes.
  Count next_round(const Cursor& cursor, Span<Count> left);
  void finish();

  // Watches every role until it enters a long loop.
  bool at_round(Cursor& cursor, const RoleCode::Loop& loop, bool is_first) override;

 private:
  static constexpr std::size_t kDepths = 4;
  class RoleWatcher;

  // Of the resident clusters' loops.
  Sequel sequel() const;
  RoleRun& role_of(const Cursor& cursor) const;
  std::size_t index_of(const Cursor& cursor) const {
    return static_cast<std::size_t>(&cursor.code() - &code_.of(0));
  }
  bool is_long(const Cursor& cursor, std::size_t role, const RoleCode::Loop& loop) const;

  Estimates& estimates_;
  const LaunchCode& code_;
  std::map<Count, Cluster>& resident_;
  // Most launches never need it.
  std::optional<LaunchFlow> known_flow_;
  std::function<const LaunchFlow&()> flow_;
  QueuedClusters clusters_;
  QueuedRounds rounds_;
  std::deque<ResidentLoops> loops_;
  // By cluster.
  std::multimap<Count, std::unique_ptr<RoleWatcher>> watchers_;
};

}  // namespace tilesim
