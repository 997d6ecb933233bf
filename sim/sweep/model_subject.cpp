#include "sim/sweep/model_subject.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/catalog.hpp"
#include "sim/base/text.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/inference/model_figures.hpp"
#include "sim/model/idle_options.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostKnownCases = 1024;

std::string figure_text(double figure) {
  return fmt::format("{:.4f}", figure);
}

Cells inference_cells(const Inference& inference) {
  return {{"batch", print(inference.batch)},
          {"prompt", print(inference.prompt)},
          {"generate", print(inference.generate)},
          {"tp", print(inference.tp)}};
}

Cells model_cells(const Inference& inference, const ModelRun& run) {
  const ModelFigures figures = figures_of(inference, run);
  Cells cells{{"prefill_us", figure_text(figures.prefill.count())},
              {"total_us", figure_text(figures.total.count())},
              {"memory_bytes", print(figures.memory.count())},
              {"fits_in_memory", print(figures.fits)},
              {"notes", joined(run.notes, " ")}};
  cells.merge(inference_cells(inference));
  if (figures.decode) {
    cells["decode_us_per_token"] = figure_text(figures.decode->count());
    cells["tokens_per_s"] = figure_text(figures.tokens_per_second->in_all);
  }
  cells["energy_j"] = print(figures.energy.total().real());
  return cells;
}

}  // namespace

ModelSubject::ModelSubject(const std::string& name_or_path, std::vector<Override> fixed)
    : file_(read_config(name_or_path)), fixed_(std::move(fixed)) {
  // A fault that every point would have stops the sweep before it starts.
  make_model(file_, fixed_);
}

std::vector<std::string> ModelSubject::columns(const std::vector<std::string>& /*varied*/) const {
  return {"batch",          "prompt",       "generate",   "tp",
          "status",         "reason",       "prefill_us", "decode_us_per_token",
          "total_us",       "tokens_per_s", "energy_j",   "memory_bytes",
          "fits_in_memory", "notes"};
}

std::vector<std::string> ModelSubject::shown_columns() const {
  return {"prefill_us", "decode_us_per_token", "tokens_per_s", "energy_j", "fits_in_memory"};
}

std::string ModelSubject::identity() const {
  std::string identity = packed_settings(file_.settings);
  for (const Override& change : fixed_) {
    identity += packed_line({change.path, change.text, packed_settings(named_styles(change))});
  }
  return identity;
}

std::vector<Override> ModelSubject::with(const std::vector<Override>& changes) const {
  std::vector<Override> all = fixed_;
  std::ranges::copy(changes, std::back_inserter(all));
  return all;
}

Cells ModelSubject::foresee(const Topology& /*topology*/, const std::vector<Override>& changes) {
  return inference_cells(make_model(file_, with(changes)).inference);
}

void ModelSubject::add_case(InertKeys& keys, const Topology& topology,
                            const std::vector<Override>& changes) const {
  keys.add(topology, make_model(file_, with(changes)));
}

Cells ModelSubject::evaluate(const Topology& topology, const std::vector<Override>& changes) {
  Model model = make_model(file_, with(changes));
  std::ranges::copy(idle_options(file_, with(changes), &topology.machine),
                    std::back_inserter(model.notes));
  std::string machine = packed_settings(topology.machine.settings);
  if (machine != known_machine_ || known_.size() > kMostKnownCases) {
    known_machine_ = std::move(machine);
    known_.clear();
  }
  return model_cells(model.inference, simulate_model(topology, model, styles_, {}, &known_));
}

}  // namespace tilesim
