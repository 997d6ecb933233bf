#include "sim/model/spread.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/text.hpp"
#include "sim/model/model.hpp"

namespace tilesim {
namespace {

// A layer that reads an earlier one's cache must be on its device. This is the first of the layers
// that are tied together so, up to the last; or the last layer.
Count last_cut(const std::vector<LayerKind>& layers) {
  const auto borrows = [](const LayerKind& layer) {
    return layer.kv_source == KvSource::EarlierLayer;
  };
  const auto first_borrower = std::ranges::find_if(layers, borrows);
  Count cut = std::ssize(layers) - 1;
  for (auto borrower = first_borrower; borrower != layers.end(); ++borrower) {
    const auto lender = std::ranges::find(std::make_reverse_iterator(first_borrower), layers.rend(),
                                          borrower->reach, &LayerKind::reach);
    cut = std::min(cut, std::max<Count>(layers.rend() - lender - 1, 0));
  }
  return cut;
}

void check_experts(const Architecture& model, const Inference& inference) {
  const Count ep = inference.ep;
  if (std::ranges::none_of(model.layers, &LayerKind::has_experts)) {
    refuse_option(inference, "ep",
                  fmt::format("is {}, but the model has no experts. Use tp or pp.", ep));
  }
  if (ep > model.experts.count) {
    refuse_option(inference, "ep",
                  fmt::format("is {}, and a layer has {}. Use at most {}, with tp or pp for more "
                              "devices.",
                              ep, counted(model.experts.count, "expert"), model.experts.count));
  }
  if (ep % inference.tp != 0 && inference.tp % ep != 0) {
    refuse_option(
        inference, "ep",
        fmt::format("is {} and tp is {}. Both use the same devices, so one must divide the other: "
                    "use ep {}, or another multiple or factor of tp.",
                    ep, inference.tp, round_up(ep, inference.tp)));
  }
}

}  // namespace

Count stage_devices(const Inference& inference) {
  return std::max(inference.tp, inference.ep);
}

Count all_devices(const Inference& inference) {
  return stage_devices(inference) * inference.pp;
}

Count replicas_of(const Inference& inference) {
  return stage_devices(inference) / inference.tp;
}

Count held_sequences(const Inference& inference) {
  return ceil_div(inference.batch, replicas_of(inference));
}

MicroBatches micro_batches_of(const Inference& inference, PassKind phase) {
  const Count held = held_sequences(inference);
  Count wanted = inference.micro_batches.value_or(inference.pp);
  if (phase == PassKind::Prefill && inference.prefill_batch) {
    wanted = std::max(wanted, ceil_div(held, *inference.prefill_batch));
  }
  const Count sequences = ceil_div(held, wanted);
  return {ceil_div(held, sequences), sequences,
          std::min(sequences * replicas_of(inference), inference.batch)};
}

// As vLLM cuts them: the spare layers go to the stages before the last, which has the head, from
// the back.
std::vector<Span<Count>> pipeline_layers(const Architecture& model, Count stages) {
  const Count layers = std::ssize(model.layers);
  const Count before_last =
      stages == 1 ? 0 : std::min(layers - layers / stages, last_cut(model.layers));
  std::vector<Span<Count>> spans;
  for (Count stage = stages - 2; stage >= 0; --stage) {
    const Span<Count> mirrored = EvenShares<Count>{before_last, stages - 1}.of(stage);
    spans.push_back({before_last - mirrored.end, before_last - mirrored.begin});
  }
  spans.push_back({before_last, layers});
  return spans;
}

std::string describe_split(const Inference& inference) {
  std::vector<std::string> parts;
  for (const auto& [key, size] :
       {std::pair{"tp", inference.tp}, {"ep", inference.ep}, {"pp", inference.pp}}) {
    if (size > 1) {
      parts.push_back(fmt::format("{} {}", key, size));
    }
  }
  return parts.empty() ? "tp 1" : joined(parts);
}

void check_spread(const Architecture& model, const Inference& inference) {
  if (inference.ep > 1) {
    check_experts(model, inference);
  }
  const Count layers = std::ssize(model.layers);
  if (const Count most = last_cut(model.layers) + 1; inference.pp > most) {
    refuse_option(
        inference, "pp",
        fmt::format("is {}, and the model has {}{}. Use at most {}.", inference.pp,
                    counted(layers, "layer"),
                    most < layers ? fmt::format(", of which the last {} share their caches",
                                                layers - most + 1)
                                  : "",
                    most));
  }
}

}  // namespace tilesim
