#pragma once

#include "sim/model/stage_writer.hpp"

// How tokens reach the devices of their experts, and how the results come back.
namespace tilesim {

// The groups of the `tp` devices, each of which routes its own part of the tokens.
Count routing_groups(const Inference& inference);

// `write_experts`, between the exchanges that `ep` needs. `writer` is that of one routing group.
Activations write_spread_experts(StageWriter& writer, const Activations& input,
                                 const Activations& routes,
                                 const std::vector<ExpertFormats>& formats,
                                 const Activations& addend);

}  // namespace tilesim
