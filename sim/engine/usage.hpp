#pragma once

#include <array>
#include <map>

#include "sim/engine/statistics.hpp"
#include "sim/program/placement.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// How long each resource has been busy. One that is not listed has been idle.
struct Usage {
  // What a PE has after its time in each `PeState`, of which `Idle` is left at zero.
  enum OfPe : std::uint8_t {
    Matrix = kPeStateCount,
    Vector,
    Special,
    Scratchpad,
    FillPort,
    LoadPort,
    StorePort,
    AtTransferLimit,
    AtByteLimit,
  };
  using PeTimes = std::array<Time, AtByteLimit + 1>;

  enum OfMemory : std::uint8_t { Channels, Banks, Bridge };
  using MemoryTimes = std::array<Time, Bridge + 1>;

  // By member.
  std::map<int, PeTimes> pes;
  std::map<int, MemoryTimes> memories;
  // By PE in the floorplan: the two ports by which a tensor in its scratchpad is reached.
  std::map<int, std::array<Time, 2>> ports;
  std::map<int, std::array<Time, 1>> links;

  Usage& operator+=(const Usage& other);
};

// Fills in PE time, utilisation, fullness and links, as parts of `statistics.time`.
void tally(const Usage& usage, const Topology& topology, const PeSet& pes, Statistics& statistics);

}  // namespace tilesim
