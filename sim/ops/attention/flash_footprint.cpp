#include "sim/ops/attention/flash_footprint.hpp"

#include <algorithm>
#include <cmath>

#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/attention/attention_style.hpp"
#include "sim/ops/footprint.hpp"
#include "sim/program/occupancy.hpp"
#include "sim/program/tensor_memory.hpp"

namespace tilesim {
namespace {

constexpr Count kAddressWords = 2;
constexpr Count kCopyWords = 4;
// What a producer warp keeps when it hands registers to the consumers.
constexpr Count kFlashProducerRegisters = 24;

}  // namespace

FlashFootprint::FlashFootprint(const KernelRequest& request, const FlashLayout& layout,
                               CopyMethod loads)
    : request_(request),
      layout_(layout),
      accumulators_(
          in_tensor_memory(request.machine().pe, layout.mmas) ? 0 : layout.thread_accumulators) {
  const Workload& workload = request.workload;
  const RegisterStyle& style = request.style.registers;
  const AttentionStyle& own = attention_style(request.style);
  needed_ = style.base + accumulators_ + layout.thread_scores + layout.thread_step_sums;
  if (loads == CopyMethod::Tma || request.style.loads.producer_warps > 0) {
    wanted_ = needed_;
    return;
  }
  const auto each = [&](double words) { return std::llround(words * real(layout.thread_copies)); };
  addresses_ = each(std::min<double>(style.per_copy, kAddressWords));
  // A lone query is the last token, and sees every key.
  const bool masks = attention_keys(workload).causal && !attention_keys(workload).is_decoding();
  needed_ += addresses_ + layout.thread_rows * own.row_words +
             (masks ? layout.thread_rows * own.masked_row_words : 0) +
             (layout.mmas == MmaMethod::Warp ? own.fragment_words : 0) +
             (loads == CopyMethod::Plain ? each(kCopyWords * style.loaded_at_once) : 0) +
             (layout.own_keys ? accumulators_ / 2 : 0);
  // Probabilities beside the scores, and sums that are rescaled early.
  wanted_ =
      needed_ - addresses_ + each(style.per_copy) + layout.thread_scores / 2 + accumulators_ / 6;
}

Count FlashFootprint::limit() const {
  const PeSpec& pe = request_.machine().pe;
  const Count consumers = *request_.tiling.warps;
  const Count producers = request_.style.loads.producer_warps;
  if (layout_.bands == 1) {
    return register_limit(pe, consumers + producers);
  }
  const Count givers = round_up(producers, kWarpsPerGroup);
  const Count pool = register_limit(pe, consumers + givers) * (consumers + givers);
  return std::clamp((pool - givers * kFlashProducerRegisters) / consumers, Count{1},
                    pe.thread_registers);
}

bool FlashFootprint::serialises() const {
  return request_.machine().pe.registers && layout_.mmas == MmaMethod::Async &&
         accumulators_ + layout_.thread_scores + layout_.thread_step_sums >= limit();
}

// ptxas recomputes a few values, rather than hold them, if one more warp then fits.
Count FlashFootprint::trimmed(Count registers) const {
  const PeSpec& pe = request_.machine().pe;
  for (Count warps = pe.partitions; warps * pe.warp_size <= pe.threads; warps += pe.partitions) {
    if (const Count step = register_limit(pe, warps); step <= registers) {
      return real(step) >= (1 - request_.style.registers.squeeze) * real(registers) ? step
                                                                                    : registers;
    }
  }
  return registers;
}

void FlashFootprint::settle(Launch& launch) const {
  const Workload& workload = request_.workload;
  const PeSpec& pe = request_.machine().pe;
  settle_footprint(request_, launch, 0);
  if (!pe.registers) {
    return;
  }
  Footprint& footprint = launch.footprint;
  const Count most = register_limit(pe, footprint.warps);
  // Warpgroups that take registers from their producer are launched with all that there are.
  const Count estimate = layout_.bands > 1 ? most : std::min(trimmed(wanted_), most);
  footprint.registers = workload.registers.value_or(estimate);
  footprint.spills = spills();
}

Count FlashFootprint::spills() const {
  const Workload& workload = request_.workload;
  const PeSpec& pe = request_.machine().pe;
  if (!pe.registers) {
    return 0;
  }
  // A compiler that stopped short of the limit had no need to spill.
  const Count warps = *request_.tiling.warps + request_.style.loads.producer_warps;
  const bool had_room = workload.registers && *workload.registers < register_limit(pe, warps);
  // Sums that do not fit by themselves go out and back whole.
  const Count excess = needed_ - (accumulators_ > limit() ? layout_.thread_scores : limit());
  return workload.spills.value_or(had_room ? 0 : std::max<Count>(excess, 0));
}

bool FlashFootprint::is_tight() const {
  return request_.machine().pe.registers &&
         (spills() > 0 || request_.workload.registers.value_or(wanted_) >= limit());
}

// Addresses are spilled before data, and never change, so they are only read back.
SpillWords FlashFootprint::hot_spills() const {
  const Count past_cold = std::max<Count>(spills() - request_.style.registers.cold_spills, 0);
  // Where ptxas finds no allocation at the limit, it keeps next to nothing in registers.
  if (2 * request_.workload.registers.value_or(limit()) < limit()) {
    return {.loaded = past_cold, .stored = past_cold};
  }
  const Count stored =
      std::clamp<Count>(past_cold - addresses_, 0, request_.machine().pe.thread_registers);
  // Every step reads all of them back. Serialised MMAs leave gaps in which the words move.
  return {.loaded = std::min(past_cold, stored + addresses_),
          .stored = std::llround(real(stored) * request_.style.registers.hot_spills),
          .ahead = serialises()};
}

VectorCost FlashFootprint::spill_instructions() const {
  const SpillWords words = hot_spills();
  const Count moves =
      (words.loaded + words.stored) * layout_.warps * request_.machine().pe.warp_size;
  // Data is read back well ahead, but an address only for the load that needs it.
  const Count awaited = words.ahead ? 0 : std::min(addresses_, words.loaded);
  return {.operations = real(moves),
          .stall = request_.cycles(attention_style(request_.style).reload) * real(awaited)};
}

SpillWords FlashFootprint::spilled_each_step(const Launch& launch, const PeSet& pes,
                                             Count blocks) const {
  SpillWords words = hot_spills();
  const ScratchpadSpec& scratchpad = request_.machine().pe.scratchpad;
  if (words.loaded == 0 || !scratchpad.with_cache) {
    return words;
  }
  // The driver sets shared memory aside for as many blocks as fit, and L1 is what is left.
  const Count most = occupancy_of(request_.machine(), pes, launch.footprint, 1).blocks_per_pe;
  const Bytes room =
      *scratchpad.with_cache - (launch.footprint.scratchpad + scratchpad.reserved) * most;
  // A block's spills share it with a tile of K or V on its way.
  const Bytes each = size_of(Dtype::F32) * (words.loaded * request_.threads()) +
                     Bytes(layout_.step_bytes.count() / 2);
  // Every step goes through them in the same order, so L1 keeps all of them or none.
  if (each * std::min(most, ceil_div<Count>(blocks, pes.size())) <= room) {
    words.loaded = 0;
  }
  return words;
}

}  // namespace tilesim
