#include "sim/model/expert_exchange.hpp"

#include <algorithm>
#include <cmath>

#include "sim/model/expert_steps.hpp"

namespace tilesim {
namespace {

// A token goes once to each device that has an expert of its choice. This is the more of what the
// fullest device receives, and of what one with most tokens sends.
Count dispatched_rows(const StageWriter& writer, const ExpertShare& fullest) {
  const Model& model = writer.model();
  const double devices_of_token =
      std::min(real(model.inference.ep) * real(fullest.tokens) / real(writer.all_tokens()),
               real(model.architecture.experts.chosen));
  return std::max<Count>(fullest.tokens, std::llround(real(writer.tokens()) * devices_of_token));
}

}  // namespace

Count routing_groups(const Inference& inference) {
  return inference.dispatch == Dispatch::AllToAll ? std::min(inference.tp, inference.ep) : 1;
}

Activations write_spread_experts(StageWriter& writer, const Activations& input,
                                 const Activations& routes,
                                 const std::vector<ExpertFormats>& formats,
                                 const Activations& addend) {
  const Model& model = writer.model();
  const Inference& inference = model.inference;
  const Count width = model.architecture.experts.input_width;
  const Count tokens = writer.tokens();
  ExpertWork work{
      expert_share(model, writer.all_tokens(), inference.ep),
      ceil_div(model.architecture.experts.width, stage_devices(inference) / inference.ep)};
  const bool is_all_to_all = inference.dispatch == Dispatch::AllToAll;
  if (!is_all_to_all) {
    work.share.tokens = writer.all_tokens();
  }
  const Count devices = is_all_to_all ? inference.ep : replicas_of(inference);
  if (devices == 1) {
    return write_experts(writer, input, routes, work, formats, addend);
  }
  const Count rows = is_all_to_all ? dispatched_rows(writer, work.share) : tokens * devices;
  const Count terms = is_all_to_all ? std::min(ceil_div(rows, tokens), devices) : 1;
  // Tokens travel in the type that the experts multiply.
  const Activations received =
      writer.exchange("dispatch", is_all_to_all ? "all_to_all" : "all_gather", devices, input,
                      rows * width, {work.share.tokens, width}, formats.front().formats.up.input);
  Activations returned =
      writer.exchange("combine", is_all_to_all ? "all_to_all" : "reduce_scatter", devices,
                      write_experts(writer, received, routes, work, formats), rows * width,
                      {tokens * terms, width});
  if (terms == 1 && addend.empty()) {
    return returned;
  }
  return writer.rowwise("combine_sum", RowFunction::WeightedSum,
                        {.a = both(returned, addend), .table = routes}, tokens, width,
                        {{"k", print(terms + (addend.empty() ? 0 : 1))}});
}

}  // namespace tilesim
