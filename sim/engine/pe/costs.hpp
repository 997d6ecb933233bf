#pragma once

#include <vector>

#include "sim/engine/critical_path.hpp"
#include "sim/engine/memory/update_pattern.hpp"
#include "sim/engine/statistics.hpp"
#include "sim/program/mma_cost.hpp"
#include "sim/program/program.hpp"
#include "sim/topology/machine.hpp"

// What a launch's declarations cost on one machine, in cycles of the PE clock.
namespace tilesim {

inline constexpr Count kSectorBytes = 32;

// Work on a PE's shared units. It ends when each has served it and the role has had `alone` cycles
// to issue it, plus `tail`.
struct UnitWork {
  Cycles matrix;
  Cycles vector;
  Cycles special;
  Cycles scratchpad;
  Cycles alone;
  Cycles tail;
  Cycles chain;
};

// An MMA that waits after each asynchronous instruction takes turns: the gaps are long and
// even, so other blocks' instructions fall into them.
enum class MmaTiming { InLine, InTurns, Async };

struct MmaCost {
  UnitWork work;
  MmaTiming timing = MmaTiming::InLine;
  // An asynchronous MMA lets its role go on this long before it ends.
  Cycles queued;
  // But not before it has issued the instructions.
  Cycles issue;
  double flops = 0;
};

struct VectorOpCost {
  UnitWork work;
  // Of all the role's warps together.
  double instructions = 0;
  Cycles stall;
  PeState state = PeState::Vector;
  bool uses_units = false;
};

// What the layout of a box's rows costs beyond the PE.
struct RowPattern {
  // Cubes do not share requests for part of a line, or multicast ones.
  bool shareable = true;
  // Factors on the time of the cache and the links, and on that of memory.
  double request_cost = 1;
  double memory_cost = 1;
  // A box waits for its slowest line, so a larger one feels more of the queues: those of the
  // cache, and those of memory.
  double queueing = 1;
  double memory_queueing = 1;
  // For the same reason a miss of few lines is back sooner: from 1 for one line to 0 for many.
  double fewness = 0;
};

// What follows from the extent of a piece of a copy.
struct PieceCost {
  Extent extent;
  Bytes bytes;
  Bytes row;
  // What it counts towards the limit of bytes in flight, and the part of the limit that this is.
  Bytes in_flight;
  double part_of_limit = 0;
  Cycles port;
  Cycles filling;
};

struct CopyCost {
  const CopySpec* spec = nullptr;
  const Tensor* tensor = nullptr;
  LoadTag tag = 0;
  Bits element;
  // What an element counts towards the limit of bytes in flight.
  Bits element_in_flight;
  // The port takes `request` for each `segment` of a row, or part of one.
  Bytes segment;
  Cycles request;
  // What a request for a row out of bounds asks for.
  Bytes padding;
  // The port's time for a row of the whole box.
  Cycles full_row;
  // For each byte; none if the buffer is in registers.
  Cycles scratchpad;
  Cycles padding_scratchpad;
  bool uses_fill_port = false;
  // Whether the role that issues it is held up until the port has taken it.
  bool holds_role = false;
  // What the issuing role spends: fixed, and shared among its warps.
  Cycles issue;
  Cycles issue_by_warps;
  Cycles vector;
  // How much of its port time the role does not wait for.
  Cycles queued;
  Cycles latency;
  Bytes in_flight;
  // Whether rows outside the tensor still take the port, and whether they reach the cache.
  bool requests_padding = false;
  bool fetches_padding = false;
  // A factor on the bytes that a store carries.
  double write_cost = 1;
  RowPattern rows{};
  UpdatePattern updates{};
  // A load of rows that are narrower than a sector brings in their whole sectors.
  bool loads_whole_sectors = false;
  // That of the latest piece, since the next is nearly always as large.
  mutable PieceCost latest{};

  Bytes bytes_of(Count elements) const { return whole_bytes(element * elements); }

  // Valid until the next call.
  const PieceCost& of_piece(Extent extent) const {
    if (extent != latest.extent) [[unlikely]] {
      price(extent);
    }
    return latest;
  }

  Count requests(Extent extent) const {
    return extent.rows * ceil_div(bytes_of(extent.columns).count(), segment.count());
  }
  void price(Extent extent) const;
};

struct WaitCost {
  // What a PE is doing meanwhile.
  PeState state = PeState::DataWait;
  Cycles latency;
};

struct LaunchCosts {
  LaunchCosts(const Machine& machine, const Program& program, const Launch& launch);

  // On a systolic array, in place of `mmas`: the time follows what is live of each instruction.
  MmaCost systolic(const Mma& mma, Accumulation from) const;

  std::vector<CopyCost> copies;
  std::vector<MmaCost> mmas;
  std::vector<VectorOpCost> vectors;
  std::vector<WaitCost> waits;
  // Of a block.
  Count roles;
  Cycles warp_interval;
  // What a load that the L1 cache serves takes: at least, and for each byte.
  Cycles l1_latency;
  Cycles l1_byte;
  Cycles local_arrival;
  Cycles cluster_arrival;

 private:
  const Machine& machine_;
  const Program& program_;
  const Launch& launch_;
};

}  // namespace tilesim
