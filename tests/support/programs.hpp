#pragma once

#include <functional>

#include "sim/program/program.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim::test {

// The ids of what `one_copy_program` declares.
inline constexpr CopyId kTheCopy{0};
inline constexpr BarrierId kTheBarrier{0};

// One launch whose blocks run `script`. Each block has a matrix of `bytes` in the one tensor, a
// copy of all of it, and one barrier.
inline Program one_copy_program(const Topology& topology, Count blocks, Count bytes, CopyKind kind,
                                std::function<Script(BlockIndex)> script) {
  const Extent extent{bytes / 1024, 1024};
  Program program{.pes = PeSet(topology.floorplan, {})};
  const TensorId tensor =
      program.tensors.add({"data", Dtype::I8, blocks, extent, Contents::Zeros, extent});
  Launch& launch = program.launches.emplace_back(Launch{.name = "test", .clusters = blocks});
  const BufferId buffer = launch.buffers.add({"data", Space::Registers, Dtype::I8, extent});
  launch.copies.add({kind, CopyMethod::Tma, tensor, buffer, extent});
  launch.barriers.add({"done"});
  launch.roles.push_back({"worker", 1, std::move(script)});
  return program;
}

inline Script copy_and_wait(BlockIndex block) {
  co_yield Copy{.spec = kTheCopy, .matrix = block.cluster, .barrier = kTheBarrier};
  co_yield Wait{kTheBarrier};
}

inline Script copy_and_leave(BlockIndex block) {
  co_yield Copy{kTheCopy, block.cluster};
}

}  // namespace tilesim::test
