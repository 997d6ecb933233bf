#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sim/base/hash.hpp"
#include "sim/topology/machine.hpp"

namespace tilesim {

// A cache answers several requests of one cube for a line with one response, if they arrive while
// the first is still being served. That is a short time for a hit, and a long one for a miss.
class RequestMerger {
 public:
  // The requests for one tile that are answered together.
  struct Group {
    std::uint64_t key = 0;
    Time opened = -kNever / 4;
    Time closes = -kNever / 4;
    Time answered{};
    // Not whole, since a request may merge with only some of its lines.
    double members = 0;
  };

  RequestMerger() = default;
  RequestMerger(const Machine& machine, std::size_t cubes)
      : window_(machine.cube.share_window.time(machine.pe.clock)),
        most_members_(1 / std::max(1 - machine.cube.share_saving, kLeastUnshared)),
        backlog_part_(machine.cube.share_backlog),
        groups_(cubes << kGroupBits) {}

  // It may be another tile's, which then has no room for this one.
  Group& latest_group(std::size_t cube, std::uint64_t key) {
    Group& group = groups_[(cube << kGroupBits) + hashed(key, kGroupBits)];
    // The host fetches it while the tile is looked up.
    __builtin_prefetch(&group.key);
    __builtin_prefetch(&group.members);
    return group;
  }

  // The part of a request's lines that merge. They jitter, so it fades over half the window.
  double merged_part(const Group& group, std::uint64_t key, Time at) const {
    const Time to_spare = group.closes - group.opened - std::chrono::abs(at - group.opened);
    if (group.key != key || to_spare <= Time::zero()) {
      return 0;
    }
    const double in_time = 2 * to_spare >= window_ ? 1 : ratio(2 * to_spare, window_);
    return in_time * std::min(std::max(most_members_ - group.members, 0.0), 1.0);
  }

  struct Service {
    Time asked;
    // When the data was in the cache, when it had passed the queues, and when it was at the PE.
    Time present;
    Time sent;
    Time answered;
  };

  // A request that mostly merged joins the group; any other starts the next one.
  void record(Group& group, std::uint64_t key, double merged, const Service& service) const {
    if (merged > 0.5) {
      group.members += merged;
      return;
    }
    const Time backlog = scaled(std::max(service.sent - service.asked, Time{}), backlog_part_);
    group = {key, service.asked, std::max(service.asked + backlog, service.present) + window_,
             service.answered, 1 + merged};
  }

 private:
  static constexpr int kGroupBits = 9;
  static constexpr double kLeastUnshared = 1e-6;

  Time window_{};
  double most_members_ = 1;
  double backlog_part_ = 0;
  std::vector<Group> groups_;
};

}  // namespace tilesim
