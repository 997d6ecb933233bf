#pragma once

#include "sim/inference/model_run.hpp"

// What the times of a model's operations add up to.
namespace tilesim {

// A pass of the whole batch: prefill, or one token of every sequence.
struct PassTime {
  Count micro_batches = 1;
  // What each stage of the pipeline takes for one of them.
  std::vector<LongTime> stages{};
  // What the slowest stage takes for all.
  LongTime busiest{};
  // How long the last micro-batch waits for stages that are busy with others.
  LongTime wait{};
  LongTime total{};
  // The part of that time in which the mean stage is idle.
  double bubble = 0;
};

PassTime pass_time(const Inference& inference, const ModelRun& run, PassKind phase);

// The rates of decoding.
struct TokenRates {
  double in_all = 0;
  double for_user = 0;
  double for_device = 0;
};

// What people ask of a model. The figures of decoding are absent if nothing is generated.
struct ModelFigures {
  LongTime prefill{};
  std::optional<LongTime> decode{};
  LongTime total{};
  double prefill_tokens_per_second = 0;
  std::optional<TokenRates> tokens_per_second{};
  // Of all devices.
  EnergyBreakdown energy{};
  // Of the fullest device.
  Bytes memory{};
  bool fits = false;
};

ModelFigures figures_of(const Inference& inference, const ModelRun& run);

}  // namespace tilesim
