#include "sim/ops/footprint.hpp"

#include <algorithm>
#include <cmath>

#include "sim/ops/kernel_parts.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

constexpr Bytes kWord{4};
constexpr Bytes kBarrierSize{8};
// What a producer warp keeps when it hands registers to the consumers.
constexpr Count kProducerRegisters = 32;

}  // namespace

Bytes scratchpad_of(const Style& style, const Launch& launch) {
  Bytes own;
  for (const Buffer& buffer : launch.buffers) {
    own += buffer.space == Space::Scratchpad && !buffer.overlays ? buffer.size() : Bytes(0);
  }
  // TMA reads a whole staging tile at once; threads pass theirs through in as many rounds as
  // needed.
  Bytes staged;
  Count barriers = 0;
  for (const CopySpec& copy : launch.copies) {
    const Buffer& buffer = launch.buffers[copy.buffer];
    if (copy.method == CopyMethod::Tma) {
      staged = std::max(staged, buffer.overlays ? buffer.size() : Bytes(0));
      barriers = std::ranges::count(launch.barriers, true, &Barrier::in_ring);
    }
  }
  return std::max(own, staged) + style.bookkeeping.value_or(kBarrierSize * barriers);
}

double load_registers(const KernelRequest& request, CopyMethod method, Bytes step, int slots) {
  if (method == CopyMethod::Tma) {
    return 0;
  }
  const double bytes_each = step.real() / static_cast<double>(request.threads());
  // Without a step of prefetch, loaded words pass through a few at a time.
  const double held = method == CopyMethod::Plain ? (slots > 1 ? 1.0 : 0.5) : 0.0;
  return bytes_each *
         (request.style.registers.per_copy / kWidestAccess.real() + held / kWord.real());
}

void settle_footprint(const KernelRequest& request, Launch& launch, double tile_words) {
  const Workload& workload = request.workload;
  const PeSpec& pe = request.machine().pe;
  Footprint& footprint = launch.footprint;
  footprint.scratchpad =
      workload.smem_bytes ? Bytes(*workload.smem_bytes) : scratchpad_of(request.style, launch);
  if (!workload.smem_bytes && footprint.scratchpad > pe.scratchpad.capacity) {
    throw ScratchpadOverflow(footprint.scratchpad);
  }
  const Count consumers = *request.tiling.warps;
  const Count producers = request.style.loads.producer_warps;
  footprint.warps = consumers + producers;
  if (!pe.registers) {
    return;
  }
  const Count wanted = request.style.registers.base + std::llround(tile_words);
  const Count pool = register_limit(pe, footprint.warps) * footprint.warps;
  const Count granted = std::clamp((pool - producers * kProducerRegisters) / consumers, Count{1},
                                   std::min(wanted, pe.thread_registers));
  const Count average =
      ceil_div(granted * consumers + producers * kProducerRegisters, footprint.warps);
  footprint.registers = workload.registers.value_or(average);
  // A compiler that stopped short of the limit had no need to spill.
  const bool had_room =
      workload.registers && *workload.registers < register_limit(pe, footprint.warps);
  footprint.spills = workload.spills.value_or(had_room ? 0 : wanted - granted);
}

Footprint small_footprint(const Machine& machine, Count warps, Count registers) {
  const PeSpec& pe = machine.pe;
  const Count allowed =
      std::min(warps, ceil_div(std::min(pe.block_threads, pe.threads), pe.warp_size));
  return {Bytes(0), allowed, pe.registers ? std::min(registers, register_limit(pe, allowed)) : 0};
}

}  // namespace tilesim
