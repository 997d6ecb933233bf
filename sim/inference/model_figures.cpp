#include "sim/inference/model_figures.hpp"

#include <algorithm>
#include <numeric>

namespace tilesim {
namespace {

// A device that waits for work still leaks.
EnergyBreakdown energy_of_devices(const Inference& inference, const ModelRun& run, PassKind phase,
                                  const PassTime& pass) {
  EnergyBreakdown energy =
      run.energy_of(phase).times(real(pass.micro_batches * stage_devices(inference)));
  energy[EnergyPart::Leakage] = Energy(energy[EnergyPart::Leakage].real() / (1 - pass.bubble));
  return energy;
}

}  // namespace

// In prefill the pipeline fills and drains. In decoding the micro-batches go round and round, so a
// token takes its own way through the stages, or the slowest stage's time for all if that is more.
PassTime pass_time(const Inference& inference, const ModelRun& run, PassKind phase) {
  PassTime pass{micro_batches_of(inference, phase).count,
                std::vector<LongTime>(run.pipeline.size())};
  for (const StageRun& stage : run.stages) {
    if (stage.phase == phase) {
      const LongTime once = run.time_of(stage);
      for (std::size_t index = 0; index < pass.stages.size(); ++index) {
        pass.stages[index] += once * real(stage.counts[index]);
      }
    }
  }
  const LongTime through = std::reduce(pass.stages.begin(), pass.stages.end());
  const LongTime slowest = std::ranges::max(pass.stages);
  pass.busiest = slowest * real(pass.micro_batches);
  pass.wait = phase == PassKind::Prefill ? pass.busiest - slowest
                                         : std::max(pass.busiest - through, LongTime{});
  pass.total = run.time_of(phase) + pass.wait;
  if (inference.pp > 1) {
    pass.bubble = 1 - real(pass.micro_batches) / real(inference.pp) * (through / pass.total);
  }
  return pass;
}

ModelFigures figures_of(const Inference& inference, const ModelRun& run) {
  const PassTime prefill = pass_time(inference, run, PassKind::Prefill);
  ModelFigures figures{.prefill = prefill.total,
                       .total = prefill.total,
                       .prefill_tokens_per_second =
                           real(inference.batch * inference.prompt) / as_seconds(prefill.total),
                       .energy = energy_of_devices(inference, run, PassKind::Prefill, prefill),
                       .memory = run.on_device.memory()};
  figures.fits = figures.memory <= run.capacity &&
                 (!run.placed || run.placed->fullest_memory <= run.one_memory);
  if (inference.generate > 0) {
    const PassTime decode = pass_time(inference, run, PassKind::Decode);
    const double in_all = real(inference.batch) / as_seconds(decode.total);
    figures.decode = decode.total;
    figures.total += decode.total * real(inference.generate);
    figures.tokens_per_second = {in_all, 1 / as_seconds(decode.total),
                                 in_all / real(all_devices(inference))};
    figures.energy +=
        energy_of_devices(inference, run, PassKind::Decode, decode).times(real(inference.generate));
  }
  return figures;
}

}  // namespace tilesim
