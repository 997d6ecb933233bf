#include "sim/sweep/model_subject.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/catalog.hpp"
#include "sim/base/text.hpp"
#include "sim/explore/cases.hpp"
#include "sim/explore/magnitudes.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/inference/model_figures.hpp"
#include "sim/model/idle_options.hpp"
#include "sim/sweep/splits.hpp"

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

Cells request_cells(const Inference& inference) {
  Cells cells = inference_cells(inference);
  cells.insert({{"ep", print(inference.ep)},
                {"pp", print(inference.pp)},
                {"devices", print(all_devices(inference))},
                {kSplitColumn, describe_split(inference)}});
  return cells;
}

Cells left_out(LeftOut cause, const std::string& reason, Cells known = {}) {
  known.insert({{"status", std::string(name_of(Status::Refused))},
                {"reason", reason},
                {kLeftOutColumn, std::string(name_of(cause))}});
  return known;
}

Cells too_large(const Inference& inference, const Holdings& held, Bytes needed, Bytes capacity,
                const char* holder) {
  const auto text = [](Bytes size) { return with_prefix(size.real(), "B"); };
  const bool only_prefill = held.memory() > capacity && held.weights + held.cache < capacity &&
                            micro_batches_of(inference, PassKind::Prefill).sequences > 1;
  Cells known = request_cells(inference);
  known.insert({{"memory_bytes", print(held.memory().count())}, {"fits_in_memory", print(false)}});
  return left_out(
      LeftOut::Memory,
      fmt::format("the fullest {} needs {} of {}. A device has weights of {}, a cache of {} "
                  "and activations of {}.{}",
                  holder, text(needed), text(capacity), text(held.weights), text(held.cache),
                  text(held.activations), only_prefill ? " Try --set model.prefill_batch=1." : ""),
      std::move(known));
}

Cells model_cells(const Inference& inference, const ModelRun& run) {
  const ModelFigures figures = figures_of(inference, run);
  Cells cells{{"prefill_us", figure_text(figures.prefill.count())},
              {"total_us", figure_text(figures.total.count())},
              {"memory_bytes", print(figures.memory.count())},
              {"fits_in_memory", print(figures.fits)},
              {"notes", joined(run.notes, " ")}};
  cells.merge(request_cells(inference));
  if (figures.decode) {
    cells["decode_us_per_token"] = figure_text(figures.decode->count());
    cells["tokens_per_s"] = figure_text(figures.tokens_per_second->in_all);
    cells[kUserRateColumn] = figure_text(figures.tokens_per_second->for_user);
    cells[kDeviceRateColumn] = figure_text(figures.tokens_per_second->for_device);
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

std::vector<std::string> ModelSubject::columns(const std::vector<std::string>& varied) const {
  std::vector<std::string> columns{"batch",
                                   "prompt",
                                   "generate",
                                   "tp",
                                   "status",
                                   "reason",
                                   "prefill_us",
                                   "decode_us_per_token",
                                   "total_us",
                                   "tokens_per_s",
                                   "energy_j",
                                   "memory_bytes",
                                   "fits_in_memory",
                                   "notes",
                                   "ep",
                                   "pp",
                                   "devices",
                                   kUserRateColumn,
                                   kDeviceRateColumn};
  if (std::ranges::any_of(varied, is_key_of_split)) {
    columns.insert(columns.end(), {kSplitColumn, kLeftOutColumn});
  }
  return columns;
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

ModelRun ModelSubject::run(const Topology& topology, Model model,
                           const std::vector<Override>& changes) {
  std::ranges::copy(idle_options(file_, with(changes), &topology.machine),
                    std::back_inserter(model.notes));
  std::string machine = packed_settings(topology.machine.settings);
  if (machine != known_machine_ || known_.size() > kMostKnownCases) {
    known_machine_ = std::move(machine);
    known_.clear();
  }
  return simulate_model(topology, model, styles_, {}, &known_);
}

Cells ModelSubject::evaluate_split(const Topology& topology, const std::vector<Override>& changes) {
  std::optional<Model> model;
  try {
    model = make_model(file_, with(changes));
    check_devices(topology.machine, model->inference);
  } catch (const InputError& error) {
    if (model) {
      return left_out(LeftOut::Devices, error.what(), request_cells(model->inference));
    }
    // This throws if the fault is not the split's.
    std::vector<Override> whole = with(changes);
    std::erase_if(whole, [](const Override& change) { return is_key_of_split(change.path); });
    make_model(file_, whole);
    return left_out(LeftOut::Split, error.what());
  }
  const Inference& inference = model->inference;
  const Bytes capacity = capacity_of_sip(topology);
  if (const Holdings held = fullest_device(*model); held.memory() > capacity) {
    return too_large(inference, held, held.memory(), capacity, "device");
  }
  // Where tensors are placed, one of a device's memories may overflow before the rest.
  const ModelRun timed = run(topology, *model, changes);
  if (timed.placed && !figures_of(inference, timed).fits) {
    return too_large(inference, timed.on_device, timed.placed->fullest_memory, timed.one_memory,
                     "memory");
  }
  return model_cells(inference, timed);
}

Cells ModelSubject::evaluate(const Topology& topology, const std::vector<Override>& changes) {
  if (std::ranges::any_of(changes, is_key_of_split, &Override::path)) {
    return evaluate_split(topology, changes);
  }
  const Model model = make_model(file_, with(changes));
  return model_cells(model.inference, run(topology, model, changes));
}

}  // namespace tilesim
