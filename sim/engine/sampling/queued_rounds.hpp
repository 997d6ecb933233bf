#pragma once

#include "sim/engine/sampling/queued_items.hpp"

namespace tilesim {

// The rounds of a launch's loops on demand. Each group of clusters has a queue of them.
class QueuedRounds final : public QueuedItems {
 public:
  QueuedRounds(SamplingContext& context, const std::function<const LaunchFlow&()>& flow,
               const std::vector<Span<Count>>& groups);

  // To be called as a role begins its first round.
  void enter(std::size_t role, const Cursor& cursor, const RoleCode::Loop& loop);
  // Which of the rounds that its group has `left` a cluster takes. Nothing is sampled until all
  // clusters are resident.
  Start next_for(Count cluster, Span<Count> left, bool are_all_resident);

  std::optional<Outline> outline(std::size_t strand, Count item) const override;
  bool any(bool BodyFlow::*property) const override;

 private:
  struct Head {
    std::size_t role;
    const RoleCode::Loop* loop;
    Cursor cursor;
  };

  struct Group {
    Span<Count> clusters;
    // Of the roles of its first cluster.
    std::vector<Head> heads{};
    // Followed only until the queues open.
    std::optional<Span<Count>> left{};
  };

  Group& group_of(Count cluster);
  void open_queues();

  const std::function<const LaunchFlow&()>& flow_;
  std::vector<Group> groups_;
  bool is_open_ = false;
};

}  // namespace tilesim
