#include "sim/engine/sampling/resident_loops.hpp"

#include <algorithm>

namespace tilesim {
namespace {

// Roles that are further apart than any pipeline is deep do not go in step.
constexpr Count kMostRoundsApart = 32;

Count cluster_of(const LoopingRole& one) {
  return one.role.block->index.cluster;
}

}  // namespace

ResidentLoops::ResidentLoops(SamplingContext& context, const std::map<Count, Cluster>& resident,
                             bool outermost, std::function<Sequel()> sequel)
    : context_(context), resident_(resident), outermost_(outermost), sequel_(std::move(sequel)) {}

void ResidentLoops::enter(LoopingRole& role) {
  interrupt();
  Roles& roles = clusters_[cluster_of(role)];
  const auto order = [](const LoopingRole* one) {
    return std::pair(one->role.block->index.rank, &one->role);
  };
  roles.insert(std::ranges::upper_bound(roles, order(&role), {}, order), &role);
}

void ResidentLoops::leave(LoopingRole& role) {
  interrupt();
  const auto roles = clusters_.find(cluster_of(role));
  std::erase(roles->second, &role);
  if (roles->second.empty()) {
    clusters_.erase(roles);
  }
}

void ResidentLoops::interrupt() {
  if (sampler_) {
    sampler_->finish();
    sampler_.reset();
  }
}

void ResidentLoops::begin_round(LoopingRole& role) {
  if (role.loop.round() == role.leaps_at) {
    role.loop.take(role.planned.value(), role.role.cursor);
    role.leaps_at = kNoLimit;
    role.role.clock() += role.delay;
  }
  if (!sampler_ && clusters_.size() == resident_.size()) {
    lanes_.clear();
    for (const auto& [cluster, roles] : clusters_) {
      for (LoopingRole* one : roles) {
        one->lane = one == roles.front() ? std::optional(lanes_.size()) : std::nullopt;
      }
      lanes_.push_back(&roles);
    }
    sampler_.emplace(context_, *this, lanes_.size());
  }
  if (sampler_ && role.lane) {
    sampler_->begin_item(*role.lane);
  }
}

Span<Count> ResidentLoops::rounds_ahead(const Roles& roles) {
  Span<Count> ahead{0, kNoLimit};
  for (const LoopingRole* one : roles) {
    ahead = {std::max(ahead.begin, one->loop.round() + 1),
             std::min(ahead.end, one->loop.rounds() - 1)};
  }
  return {ahead.begin, std::max(ahead.begin, ahead.end)};
}

std::vector<Strand> ResidentLoops::strands() const {
  std::vector<Strand> strands;
  strands.reserve(lanes_.size());
  for (const Roles* roles : lanes_) {
    strands.push_back({rounds_ahead(*roles), {strands.size(), strands.size() + 1}});
  }
  return strands;
}

std::optional<Outline> ResidentLoops::outline(std::size_t strand, Count item) const {
  const Roles& roles = *lanes_[strand];
  return joint_outline(roles.size(),
                       [&](std::size_t role) { return roles[role]->loop.outline(item); });
}

bool ResidentLoops::any(bool BodyFlow::*property) const {
  return std::ranges::any_of(lanes_, [&](const Roles* roles) {
    return std::ranges::any_of(*roles,
                               [&](const LoopingRole* one) { return one->loop.flow().*property; });
  });
}

bool ResidentLoops::is_alone_since(Time since) const {
  for (const Roles* roles : lanes_) {
    for (Block& block : roles->front()->role.block->cluster->blocks) {
      for (RoleRun& role : block.roles) {
        const auto is_it = [&](const LoopingRole* one) { return &one->role == &role; };
        if (role.clock() > since && std::ranges::none_of(*roles, is_it)) {
          return false;
        }
      }
    }
  }
  return true;
}

std::optional<Count> ResidentLoops::plan_gap(std::size_t strand, Count most) {
  const Roles& roles = *lanes_[strand];
  const Span<Count> ahead = rounds_ahead(roles);
  const auto is_out_of_step = [&](const LoopingRole* one) {
    return one->leaps_at != kNoLimit || ahead.begin - one->loop.round() > kMostRoundsApart ||
           one->loop.rounds() - ahead.end > kMostRoundsApart;
  };
  if (most >= ahead.size() || std::ranges::any_of(roles, is_out_of_step)) {
    return std::nullopt;
  }
  // A role that can only leap less far makes all plan again.
  for (auto role = roles.begin(); role != roles.end();) {
    const std::optional<Leap>& leap = (*role)->planned = (*role)->loop.plan_leap(most);
    if (!leap) {
      return std::nullopt;
    }
    role = leap->rounds < most && role != roles.begin() ? roles.begin() : role + 1;
    most = leap->rounds;
  }
  return most;
}

void ResidentLoops::open_gap(std::size_t strand, std::span<const Time> delays) {
  const Count round = rounds_ahead(*lanes_[strand]).begin;
  for (LoopingRole* one : *lanes_[strand]) {
    one->leaps_at = round;
    one->delay = delays.front();
  }
}

}  // namespace tilesim
