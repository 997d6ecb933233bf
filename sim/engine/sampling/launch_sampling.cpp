#include "sim/engine/sampling/launch_sampling.hpp"

#include <ranges>
#include <utility>

#include "sim/engine/pe/pe.hpp"
#include "sim/program/repeats/dry_run.hpp"

namespace tilesim {
namespace {

// Shorter loops end before they could be sampled.
constexpr Count kFewestOuterRounds = 16;
constexpr Count kFewestInnerRounds = 128;

}  // namespace

class LaunchSampling::RoleWatcher final : public LoopWatcher {
 public:
  RoleWatcher(LaunchSampling& launch, RoleRun& role, std::size_t index)
      : launch_(launch), role_(role), index_(index) {}

  bool at_round(Cursor& cursor, const RoleCode::Loop& loop, bool is_first) override {
    if (is_first && !launch_.is_long(cursor, index_, loop)) {
      return false;
    }
    const auto depth = static_cast<std::size_t>(loop.depth);
    if (is_first) {
      launch_.loops_[depth].enter(
          loops_[depth].emplace(role_, RunningLoop(launch_.flow_(), index_, cursor, loop)));
      return true;
    }
    LoopingRole& looping = loops_[depth].value();
    looping.loop.begin_round(cursor);
    if (looping.loop.round() + 1 == looping.loop.rounds()) {
      leave(depth);
      return false;
    }
    launch_.loops_[depth].begin_round(looping);
    return true;
  }

  // A role may return from within its loops.
  void leave_all() {
    for (std::size_t depth = kDepths; depth-- > 0;) {
      leave(depth);
    }
  }

 private:
  void leave(std::size_t depth) {
    if (std::optional<LoopingRole>& looping = loops_[depth]) {
      launch_.loops_[depth].leave(*looping);
      looping.reset();
    }
  }

  LaunchSampling& launch_;
  RoleRun& role_;
  std::size_t index_;
  std::array<std::optional<LoopingRole>, kDepths> loops_;
};

LaunchSampling::LaunchSampling(SamplingContext& context, const LaunchCode& code,
                               const std::vector<Span<Count>>& queues,
                               std::map<Count, Cluster>& resident)
    : estimates_(context.estimates),
      code_(code),
      resident_(resident),
      flow_([this]() -> const LaunchFlow& {
        return known_flow_ ? *known_flow_ : known_flow_.emplace(code_);
      }),
      clusters_(context, flow_, queues),
      rounds_(context, flow_, queues) {
  context.activations_before_launch = context.timeline.activations();
  for (std::size_t depth = 0; depth < kDepths; ++depth) {
    loops_.emplace_back(context, resident, depth == 0, [this] { return sequel(); });
  }
}

LaunchSampling::~LaunchSampling() = default;

QueuedItems::Start LaunchSampling::next_of(std::size_t queue) {
  std::ranges::for_each(loops_.rbegin(), loops_.rend(), &ResidentLoops::interrupt);
  return clusters_.next_of(queue);
}

void LaunchSampling::retire(std::size_t queue, Count cluster, std::size_t lane) {
  const auto [first, end] = watchers_.equal_range(cluster);
  for (auto watcher = first; watcher != end; ++watcher) {
    watcher->second->leave_all();
  }
  watchers_.erase(first, end);
  clusters_.retire(queue, lane);
}

Count LaunchSampling::next_round(const Cursor& cursor, Span<Count> left) {
  std::ranges::for_each(loops_.rbegin(), loops_.rend(), &ResidentLoops::interrupt);
  const QueuedItems::Start start =
      rounds_.next_for(cursor.at(RoleCode::kCluster), left, clusters_.have_all_started());
  role_of(cursor).clock() += start.delay;
  return start.item;
}

void LaunchSampling::finish() {
  rounds_.finish();
  clusters_.finish();
  estimates_.end_launch();
}

Sequel LaunchSampling::sequel() const {
  if (clusters_.have_all_started() && rounds_.have_all_started()) {
    return Sequel::None;
  }
  const bool ends_unevenly = std::ranges::any_of(clusters_.strands(), [](const Strand& strand) {
    return strand.items.size() % static_cast<Count>(strand.lanes.size()) != 0;
  });
  const bool share_pes =
      std::ranges::any_of(resident_ | std::views::values, [](const Cluster& one) {
        const Block& block = one.blocks.front();
        return block.pe->running_roles() > std::ssize(block.roles);
      });
  return ends_unevenly && share_pes ? Sequel::Paces : Sequel::Items;
}

RoleRun& LaunchSampling::role_of(const Cursor& cursor) const {
  Cluster& cluster = resident_.at(cursor.at(RoleCode::kCluster));
  return cluster.blocks[static_cast<std::size_t>(cursor.at(RoleCode::kRank))]
      .roles[index_of(cursor)];
}

bool LaunchSampling::is_long(const Cursor& cursor, std::size_t role,
                             const RoleCode::Loop& loop) const {
  const Count rounds = rounds_left(cursor, loop);
  if (loop.statement->is_on_demand || rounds < kFewestOuterRounds ||
      std::cmp_greater_equal(loop.depth, kDepths)) {
    return false;
  }
  const BodyFlow& flow = flow_().roles()[role].of(loop);
  return flow.has_instructions && (flow.has_loops || rounds >= kFewestInnerRounds);
}

bool LaunchSampling::at_round(Cursor& cursor, const RoleCode::Loop& loop, bool is_first) {
  const std::size_t index = index_of(cursor);
  if (loop.statement->is_on_demand) {
    rounds_.enter(index, cursor, loop);
  }
  if (!is_long(cursor, index, loop)) {
    return false;
  }
  RoleWatcher& watcher = *watchers_
                              .emplace(cursor.at(RoleCode::kCluster),
                                       std::make_unique<RoleWatcher>(*this, role_of(cursor), index))
                              ->second;
  cursor.watch(&watcher);
  return watcher.at_round(cursor, loop, is_first);
}

}  // namespace tilesim
