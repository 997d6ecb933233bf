#include "sim/engine/sampling/queued_items.hpp"

#include <algorithm>
#include <utility>

namespace tilesim {

QueuedItems::Start QueuedItems::next_of(std::size_t queue) {
  Queue& own = queues_[queue];
  Start start{own.left.begin++};
  if (own.free.empty()) {
    // The first wave makes the lanes. Later, places in different cubes may not add up to one.
    start.lane = sampler_ ? 0 : own.delays.size();
    own.delays.resize(std::max(own.delays.size(), start.lane + 1));
    return start;
  }
  if (!sampler_) {
    std::size_t lanes = 0;
    for (Queue& each : queues_) {
      each.first_lane = std::exchange(lanes, lanes + each.delays.size());
    }
    sampler_.emplace(context_, *this, lanes);
  }
  start.lane = own.free.front();
  own.free.pop_front();
  start.delay = std::exchange(own.delays[start.lane], Time());
  sampler_->begin_item(own.first_lane + start.lane);
  return start;
}

bool QueuedItems::have_all_started() const {
  return std::ranges::all_of(queues_, [](const Queue& queue) { return queue.left.size() == 0; });
}

void QueuedItems::finish() {
  if (sampler_) {
    sampler_->finish();
  }
}

std::vector<Strand> QueuedItems::strands() const {
  std::vector<Strand> strands;
  strands.reserve(queues_.size());
  for (const Queue& queue : queues_) {
    strands.push_back({queue.left, {queue.first_lane, queue.first_lane + queue.delays.size()}});
  }
  return strands;
}

std::optional<Count> QueuedItems::plan_gap(std::size_t strand, Count most) {
  Queue& queue = queues_[strand];
  queue.planned = most;
  return most < queue.left.size() ? std::optional(most) : std::nullopt;
}

void QueuedItems::open_gap(std::size_t strand, std::span<const Time> delays) {
  Queue& queue = queues_[strand];
  queue.left.begin += queue.planned;
  queue.delays.assign(delays.begin(), delays.end());
}

}  // namespace tilesim
