#pragma once

#include <array>
#include <string>
#include <vector>

#include "sim/model/architecture.hpp"
#include "sim/schedule/shares.hpp"

// How a model and a batch are spread over devices.
namespace tilesim {

struct Inference;

enum class PassKind { Prefill, Decode };
constexpr auto names_of(PassKind) {
  return std::array{"prefill", "decode"};
}

// How tokens reach experts on other devices: each goes only to the devices of its experts, or all
// go to all.
enum class Dispatch { AllToAll, AllGather };
constexpr auto names_of(Dispatch) {
  return std::array{"all_to_all", "all_gather"};
}

// Those of one pipeline stage, which attention and the experts both use.
Count stage_devices(const Inference& inference);
Count all_devices(const Inference& inference);
// The groups of `tp` devices in a stage. Each runs attention for sequences of its own.
Count replicas_of(const Inference& inference);
// The sequences of the replica that has most.
Count held_sequences(const Inference& inference);

// The parts in which a batch goes through the pipeline. All are timed as the largest.
struct MicroBatches {
  Count count = 1;
  // Of one of them: in one replica, and in all.
  Count sequences = 1;
  Count all_sequences = 1;
};
MicroBatches micro_batches_of(const Inference& inference, PassKind phase);

// The layers of each pipeline stage.
std::vector<Span<Count>> pipeline_layers(const Architecture& model, Count stages);

// Such as "tp 2, pp 4". It names only what is above 1, or else tp.
std::string describe_split(const Inference& inference);

// Throws InputError if `ep` or `pp` cannot cut this model.
void check_spread(const Architecture& model, const Inference& inference);

}  // namespace tilesim
