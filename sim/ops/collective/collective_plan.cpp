#include "sim/ops/collective/collective_plan.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace tilesim {
namespace {

Peers only(const Index& condition, const Index& device) {
  return {condition, [=](const Index& /*position*/) { return device; }};
}

Peers either(const Index& condition, const Peers& then, const Peers& otherwise) {
  return {choose(condition, then.count, otherwise.count), [=](const Index& position) {
            return choose(condition, then.at(position), otherwise.at(position));
          }};
}

Peers followed_by(const Peers& first, const Peers& rest) {
  if (first.count.is(0)) {
    return rest;
  }
  return {first.count + rest.count, [=](const Index& position) {
            return choose(position < first.count, first.at(position),
                          rest.at(position - first.count));
          }};
}

// The others along a level, where `device` has that place and neighbours are `stride` apart.
Sequence others(const Index& device, const Index& place, Count stride) {
  return [=](const Index& position) {
    return device + (position + (position >= place) - place) * stride;
  };
}

}  // namespace

CollectivePlan::CollectivePlan(CollectiveOp op, Algorithm algorithm,
                               std::vector<DeviceLevel> levels, int sips)
    : op_(op), algorithm_(algorithm), levels_(std::move(levels)), sips_(sips) {
  for (const DeviceLevel& level : levels_) {
    devices_ *= level.size;
  }
  if (algorithm_ != Algorithm::Hierarchical) {
    levels_ = {{devices_}};
    sips_ = devices_;
  }
}

int CollectivePlan::longest_relay() const {
  return algorithm_ == Algorithm::Ring ? devices_ - 1 : static_cast<int>(levels_.size());
}

// SIPs double their sums pair by pair if their number allows, and otherwise all meet at once.
bool CollectivePlan::doubles() const {
  return algorithm_ != Algorithm::OneShot && std::has_single_bit(static_cast<unsigned>(sips_));
}

int CollectivePlan::exchanges() const {
  return doubles() ? std::countr_zero(static_cast<unsigned>(sips_)) : 1;
}

Count CollectivePlan::steps() const {
  const Count devices = devices_;
  if (is_tree_sum()) {
    return std::max(exchanges() + 1, 2);
  }
  if (op_ == CollectiveOp::AllToAll && algorithm_ != Algorithm::Switch) {
    return devices * (longest_relay() + 1);
  }
  return op_ == CollectiveOp::AllReduce || op_ == CollectiveOp::AllToAll ? 2 * devices - 1
                                                                         : devices;
}

int CollectivePlan::longest_lag() const {
  if (!is_tree_sum()) {
    return is_direct(algorithm_) ? 2 : 0;
  }
  int depth = 0;
  for (const DeviceLevel& level : levels_) {
    depth += level.chain ? level.size / 2 : 1;
  }
  return depth;
}

double CollectivePlan::messages() const {
  const double devices = devices_;
  if (is_tree_sum()) {
    return 2 * (devices - sips_) + sips_ * (doubles() ? exchanges() : sips_ - 1.0);
  }
  const double pairs = devices * (devices - 1);
  if (op_ == CollectiveOp::AllToAll) {
    return pairs * (algorithm_ == Algorithm::Ring ? devices / 2 : longest_relay());
  }
  return op_ == CollectiveOp::AllReduce ? 2 * pairs : pairs;
}

int CollectivePlan::widest_step() const {
  return adds() && algorithm_ != Algorithm::Ring ? most_queues() : 1;
}

int CollectivePlan::most_queues() const {
  if (algorithm_ == Algorithm::Ring) {
    return 1;
  }
  if (is_direct(algorithm_)) {
    return (op_ == CollectiveOp::AllReduce ? 2 : 1) * (devices_ - 1);
  }
  int queues = is_tree_sum() && doubles() ? exchanges() - (sips_ - 1) : 0;
  for (const DeviceLevel& level : levels_) {
    queues += level.chain && op_ != CollectiveOp::AllToAll ? 2 : level.size - 1;
  }
  return queues;
}

CollectiveStep CollectivePlan::step(RoleBuilder& role, const Index& device,
                                    const Index& index) const {
  const auto past_owner = [&] {
    return op_ == CollectiveOp::AllGather ? index : role.let("past_owner", index - (devices_ - 1));
  };
  CollectiveStep step;
  if (is_direct(algorithm_)) {
    step = direct(role, device, past_owner());
  } else if (op_ == CollectiveOp::AllToAll) {
    step = relay(role, device, index);
  } else if (algorithm_ == Algorithm::Ring) {
    step = ring(device, past_owner());
  } else {
    step = is_tree_sum() ? tree_sum(role, device, index) : tree(role, device, index);
  }
  step.loads = role.let("loads", step.loads);
  step.keeps = role.let("keeps", step.keeps);
  step.stores = role.let("stores", step.stores);
  step.from.count = role.let("senders", step.from.count);
  step.to.count = role.let("receivers", step.to.count);
  return step;
}

// A shard goes round once to be summed, ending at its owner, and once more to be stored.
CollectiveStep CollectivePlan::ring(const Index& device, const Index& past_owner) const {
  const Count first = op_ == CollectiveOp::AllGather ? 0 : 1 - devices_;
  return {.shard = (device - past_owner) % devices_,
          .loads = past_owner <= 0,
          .from = only(past_owner > first, (device - 1) % devices_),
          .to = only(past_owner < first + steps() - 1, (device + 1) % devices_),
          .stores = past_owner >= 0};
}

// Each shard goes straight to its owner, and from there straight to all the others.
CollectiveStep CollectivePlan::direct(RoleBuilder& role, const Index& device,
                                      const Index& past_owner) const {
  const Index owner = role.let("owner", (device - max(past_owner, 0 - past_owner)) % devices_);
  const Index owns = role.let("owns", past_owner == 0);
  const auto everyone = [&](bool needed, Count direction) {
    return Peers{devices_ - 1, [=, devices = devices_](const Index& position) {
                   return needed ? (device + (position + 1) * direction) % devices : owner;
                 }};
  };
  const bool spreads = op_ == CollectiveOp::AllReduce || op_ == CollectiveOp::AllGather;
  CollectiveStep step{
      .shard = owner,
      .loads = past_owner <= 0,
      .from = either(owns && adds(), everyone(adds(), -1), only(past_owner > 0, owner)),
      .to = either(owns && spreads, everyone(spreads, 1), only(past_owner < 0, owner)),
      .stores = past_owner >= 0,
      .lag = (past_owner >= 0 && adds()) + (past_owner > 0)};
  step.from.outward = past_owner > 0 && op_ != CollectiveOp::AllToAll;
  step.to.outward = past_owner >= 0;
  return step;
}

// All devices shift a shard by the same distance together: a neighbour at a time round a ring, or a
// level at a time.
CollectiveStep CollectivePlan::relay(RoleBuilder& role, const Index& device,
                                     const Index& index) const {
  const Index distance = role.let("distance", index / (longest_relay() + 1));
  const Index made = role.let("moves_made", index % (longest_relay() + 1));
  Index moves;
  Index origin;
  Index destination;
  Index previous;
  Index next;
  Count stride = 1;
  for (const DeviceLevel& level : levels_) {
    const Index place = role.let("place", device / stride % level.size);
    const Index shift = role.let("shift", distance / stride % level.size);
    const auto shifted = [&](const Index& to) { return to % level.size * stride; };
    const Index length = algorithm_ == Algorithm::Ring ? 1 : shift;
    const Index base = device - place * stride;
    const bool is_first = moves.is(0);
    previous = choose(is_first || made > moves, base + shifted(place - length), previous);
    next = choose(is_first || made >= moves, base + shifted(place + length), next);
    origin = origin + shifted(place - shift);
    destination = destination + shifted(place + shift);
    moves = role.let("moves", moves + (algorithm_ == Algorithm::Ring ? shift : min(shift, 1)));
    stride *= level.size;
  }
  return {.shard = choose(made == 0, destination, origin),
          .loads = made == 0,
          .from = only(made > 0 && made <= moves, previous),
          .to = only(made < moves, next),
          .stores = made == moves};
}

CollectivePlan::Neighbours CollectivePlan::neighbours(RoleBuilder& role, const Index& device,
                                                      const Index& root, std::size_t levels) const {
  Peers children;
  Index parent;
  Index depth;
  Count stride = 1;
  for (std::size_t index = 0; index < levels; stride *= levels_[index++].size) {
    const DeviceLevel& level = levels_[index];
    const Index place = role.let("place", device / stride % level.size);
    const Index goal = role.let("goal", root / stride % level.size);
    // Only the roots of the inner levels take part.
    const Index takes_part = depth == 0;
    Peers here{(place == goal) * (level.size - 1), others(device, place, stride)};
    Index onward = goal - place;
    Index hops = place != goal;
    if (level.chain) {
      const Index has_left = role.let("has_left", place > 0 && place <= goal);
      here = followed_by(only(has_left, device - stride),
                         only(place >= goal && place < level.size - 1, device + stride));
      onward = choose(place < goal, 1, -1);
      hops = max(place - goal, goal - place);
    }
    here.count = role.let("children", choose(takes_part, here.count, 0));
    children = followed_by(children, here);
    parent = role.let("parent", choose(takes_part, device + onward * stride, parent));
    depth = role.let("depth", depth + hops);
  }
  return {only(depth > 0, parent), children, depth};
}

// Each shard has a tree with its owner at the root. Owners in turn lie far apart, so that the
// slowest links are busy both ways.
CollectiveStep CollectivePlan::tree(RoleBuilder& role, const Index& device,
                                    const Index& index) const {
  Index owner;
  Count stride = devices_;
  for (const auto& level : std::views::reverse(levels_)) {
    owner = owner + index / (devices_ / stride) % level.size * (stride / level.size);
    stride /= level.size;
  }
  owner = role.let("owner", owner);
  const bool gathers = op_ == CollectiveOp::AllGather;
  const Neighbours near = neighbours(role, device, owner, levels_.size());
  return {.shard = owner,
          .loads = !gathers || device == owner,
          .from = gathers ? near.parent : near.children,
          .to = gathers ? near.children : near.parent,
          .stores = gathers || device == owner};
}

Peers CollectivePlan::partners(const Index& root, const Index& sip, const Index& exchange) const {
  const Count per_sip = devices_ / sips_;
  if (!doubles()) {
    return {sips_ - 1, others(root, sip, per_sip)};
  }
  const Index bit = tabulated("distances", std::max(exchanges(), 1),
                              [](int power) { return Count{1} << power; })(exchange);
  return only(sips_ > 1, root + (1 - sip / bit % 2 * 2) * bit * per_sip);
}

// Sums go along the rows and a column to the middle of each SIP, between the SIPs, and back.
CollectiveStep CollectivePlan::tree_sum(RoleBuilder& role, const Index& device,
                                        const Index& index) const {
  const std::size_t inner = levels_.size() - (sips_ > 1 ? 1 : 0);
  Count middle = 0;
  Count stride = 1;
  for (std::size_t level = 0; level < inner; stride *= levels_[level++].size) {
    middle += levels_[level].chain ? levels_[level].size / 2 * stride : 0;
  }
  const Neighbours near = neighbours(role, device, middle, inner);
  const Index sip = role.let("sip", device / (devices_ / sips_));
  const Index is_root = role.let("is_root", near.depth == 0);
  const Index last = role.let("last_step", choose(is_root, exchanges(), 1));
  CollectiveStep step{
      .loads = index == 0,
      .keeps = sips_ > 1 && is_root && index > 0,
      .from = either(index == 0, near.children,
                     either(is_root, partners(device, sip, index - 1), near.parent)),
      .to = either(index == last, near.children,
                   either(is_root, partners(device, sip, index), near.parent)),
      .stores = index == last,
      .lag = choose(index == 1, near.depth, 0)};
  step.from.count = choose(index <= last, step.from.count, 0);
  step.from.outward = !is_root && index == 1;
  step.to.outward = step.stores;
  return step;
}

}  // namespace tilesim
