#pragma once

#include <vector>

#include "sim/engine/costs.hpp"
#include "sim/program/program.hpp"

// The state of the blocks that are on PEs now.
namespace tilesim {

class Pe;
struct Block;
struct Cluster;

// Why a role cannot go on.
enum class Parked { No, AtBarrier, AtLock, AtFence, AtPort };

struct RoleRun {
  // The role's own time, which may be ahead of the simulation's. kNever while it is parked.
  Time time{};
  const Instruction* instruction = nullptr;
  Block* block = nullptr;
  // Copies in a row leave together; the role pays for issuing them before its next other work.
  Time issuing_until{};
  // When its last two asynchronous products end, the latest first.
  std::array<Time, 2> products_done{};
  double per_warp = 1;
  Parked parked = Parked::No;
  PeState parked_state = PeState::Idle;
  Time parked_at{};
  Script script;
};

struct BarrierState {
  Count phases = 0;
  Time completed{};
  int arrivals = 0;
  Time latest_arrival{};
};

struct Block {
  Pe* pe = nullptr;
  Cluster* cluster = nullptr;
  BlockIndex index;
  std::vector<RoleRun> roles;
  std::vector<BarrierState> barriers;
  // Stores and atomics that wait for the port, and when those that have left will have landed.
  int queued_writes = 0;
  Time writes_landed{};
};

// Blocks of a cluster reach into each other, so they come and go together.
struct Cluster {
  std::vector<Block> blocks;
  // Running roles and queued copies.
  int unfinished = 0;
  Time end{};
};

}  // namespace tilesim
