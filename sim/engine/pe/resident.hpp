#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "sim/engine/critical_path.hpp"
#include "sim/engine/pe/costs.hpp"
#include "sim/program/cursor.hpp"

// The state of the blocks that are on PEs now.
namespace tilesim {

class Pe;
struct Block;
struct Cluster;

// Why a role cannot go on.
enum class Parked { No, AtBarrier, AtLock, AtFence, AtPort, AtMulticast };

// NOLINTNEXTLINE(bugprone-exception-escape): moving a small_vector never allocates.
struct RoleRun {
  // The role's own time, which may be ahead of the simulation's. kNever while it is parked.
  Time time{};
  Trail trail = 0;
  // Of the instruction that its cursor is at.
  Verb verb = Verb::Return;
  Parked parked = Parked::No;
  Block* block = nullptr;
  // Copies in a row leave together; the role pays for issuing them before its next other work.
  Moment issuing_until{};
  double per_warp = 1;
  // How many roles the PE had started before it.
  Count seniority = 0;
  // If time is kept by statement: the sum for each operation, the one that is running, and since
  // when.
  double* clocks = nullptr;
  double* clocked = nullptr;
  Time clocked_until{};
  Cursor cursor;
  // When its latest asynchronous MMAs end, in order. All that are unfinished are among them.
  boost::container::small_vector<Moment, 4> mmas_done{};
  PeState parked_state = PeState::Idle;
  Time parked_at{};
  // At a fence, the sweeps that it has behind it.
  std::optional<int> sweeps{};
  // The word of its last updates, and how many of those in a row have changed nothing.
  Count polled_word = 0;
  int polls = 0;

  // How far it has come, also while it is parked.
  Time& clock() { return parked == Parked::No ? time : parked_at; }
};

struct BarrierState {
  Count phases = 0;
  Moment completed{};
  int arrivals = 0;
  Moment latest_arrival{};
};

struct Block {
  Pe* pe = nullptr;
  Cluster* cluster = nullptr;
  BlockIndex index;
  std::vector<RoleRun> roles;
  std::vector<BarrierState> barriers;
  // Those that could be multicast, so far.
  Count loads = 0;
  // Stores and atomics that wait for the port, and when those that have left will have landed.
  int queued_writes = 0;
  Moment writes_landed{};
};

// Blocks of a cluster reach into each other, so they come and go together.
struct Cluster {
  std::vector<Block> blocks;
  // Running roles and queued copies.
  int unfinished = 0;
  Time end{};
  // For sampling: its place, which it took over from an earlier cluster of its queue.
  std::size_t lane = 0;
  // Of its loops on demand, after the first.
  std::vector<Count> rounds_taken{};
};

}  // namespace tilesim
