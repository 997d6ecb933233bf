#include "sim/ops/spills.hpp"

#include <cmath>

#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// A compiler first spills values that the loop does not touch.
constexpr Count kFreeSpills = 20;

}  // namespace

SpillTraffic::SpillTraffic(const KernelRequest& request, Program& program, Launch& launch,
                           Count warps) {
  const Count words = std::llround(static_cast<double>(launch.footprint.spills - kFreeSpills) *
                                   request.style.registers.hot_spills);
  if (words <= 0) {
    return;
  }
  const Machine& machine = request.machine();
  frames_ = occupancy_of(machine, program.pes, launch.footprint, 1).resident_clusters;
  const Extent frame{words, warps * machine.pe.warp_size};
  const TensorId tensor =
      program.tensors.add({"spills", Dtype::F32, frames_, frame, Contents::Zeros, frame});
  const BufferId buffer = launch.buffers.add({"spilled", Space::Registers, Dtype::F32, frame});
  store_ = launch.copies.add({CopyKind::Store, CopyMethod::Plain, tensor, buffer, frame});
  load_ = launch.copies.add({CopyKind::Load, CopyMethod::Plain, tensor, buffer, frame});
  loaded_ = launch.barriers.add({"spills loaded"});
}

Script SpillTraffic::round_trip(Count block, Count& trips) const {
  // The reload is issued a step before its words are needed.
  co_yield Wait{loaded_, trips++};
  co_yield Copy{.spec = store_, .matrix = block % frames_};
  co_yield Copy{.spec = load_, .matrix = block % frames_, .barrier = loaded_};
}

}  // namespace tilesim
