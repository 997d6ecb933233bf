#pragma once

#include <vector>

#include "sim/ops/collective/collective_keys.hpp"
#include "sim/program/role_builder.hpp"
#include "sim/program/sequence.hpp"

namespace tilesim {

// The devices that a step receives from, or sends to.
struct Peers {
  Index count{};
  Sequence at = [](const Index& /*position*/) { return Index(); };
  // Partial sums travel inward to a shard's owner, and results outward. Each has its own queues.
  Index outward{};
};

// What a device does with one slice of one shard: it adds up what it loads, keeps and receives, and
// then sends and stores the sum. A step that neither loads nor receives is idle.
struct CollectiveStep {
  Index shard{};
  Index loads{};
  // Whether it goes on from the sum of its previous step.
  Index keeps{};
  Peers from{};
  Peers to{};
  Index stores{};
  // It works on the slices of this many rounds ago, so that what it waits for is already there.
  Index lag{};
};

// One axis of the devices' grid. Along a chain data goes from neighbour to neighbour.
struct DeviceLevel {
  int size = 1;
  bool chain = false;

  bool operator==(const DeviceLevel&) const = default;
};

// Who sends what to whom. All devices' steps fit one order in which every send comes before its
// receive, so no queue, however short, can deadlock them.
class CollectivePlan {
 public:
  // Levels go from the innermost out. `sips` is the size of the last, or 1 if it is no level of
  // SIPs.
  CollectivePlan(CollectiveOp op, Algorithm algorithm, std::vector<DeviceLevel> levels, int sips);

  bool operator==(const CollectivePlan&) const = default;

  bool adds() const { return adds_up(op_); }
  // Whether a step sends to one device at most.
  bool is_relay() const { return algorithm_ == Algorithm::Ring || op_ == CollectiveOp::AllToAll; }
  int devices() const { return devices_; }
  int shards() const { return is_tree_sum() ? 1 : devices_; }
  // For each round, on each device; some may be idle.
  Count steps() const;
  int longest_lag() const;
  // For one slice of every shard, of all devices together.
  double messages() const;
  // The most that one step receives, and the most queues that lead to one device.
  int widest_step() const;
  int most_queues() const;

  // Writes the lines that work out a device's step.
  CollectiveStep step(RoleBuilder& role, const Index& device, const Index& index) const;

 private:
  struct Neighbours {
    Peers parent;
    Peers children;
    Index depth;
  };

  bool is_tree_sum() const {
    return op_ == CollectiveOp::AllReduce &&
           (algorithm_ == Algorithm::Hierarchical || algorithm_ == Algorithm::OneShot);
  }
  bool doubles() const;
  int longest_relay() const;
  int exchanges() const;

  CollectiveStep ring(const Index& device, const Index& past_owner) const;
  CollectiveStep direct(RoleBuilder& role, const Index& device, const Index& past_owner) const;
  CollectiveStep relay(RoleBuilder& role, const Index& device, const Index& index) const;
  CollectiveStep tree(RoleBuilder& role, const Index& device, const Index& index) const;
  CollectiveStep tree_sum(RoleBuilder& role, const Index& device, const Index& index) const;
  // In the tree that leads to `root` over the first `levels` levels.
  Neighbours neighbours(RoleBuilder& role, const Index& device, const Index& root,
                        std::size_t levels) const;
  // The roots of the other SIPs that one meets in an exchange.
  Peers partners(const Index& root, const Index& sip, const Index& exchange) const;

  CollectiveOp op_;
  Algorithm algorithm_;
  std::vector<DeviceLevel> levels_;
  int sips_;
  int devices_ = 1;
};

}  // namespace tilesim
