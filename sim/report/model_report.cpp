#include "sim/report/model_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/inference/model_figures.hpp"
#include "sim/ops/attention/attention_keys.hpp"
#include "sim/ops/recurrence/recurrence_problem.hpp"
#include "sim/ops/sparse/sparse_keys.hpp"
#include "sim/ops/workload_parameters.hpp"
#include "sim/report/estimates_report.hpp"
#include "sim/report/kernel_report.hpp"
#include "sim/report/spread_report.hpp"
#include "sim/report/step_fields.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kUnchecked = " has never been checked against hardware.";
constexpr std::string_view kStyle = "The style ";

// A model has many styles, whose caveats read better as one.
std::vector<std::string> notes_of(const ModelRun& run) {
  std::vector<std::string> notes;
  std::vector<std::string> styles;
  for (const std::string& note : run.notes) {
    if (note.starts_with(kStyle) && note.ends_with(kUnchecked)) {
      styles.push_back(note.substr(kStyle.size(), note.size() - kStyle.size() - kUnchecked.size()));
    } else {
      notes.push_back(note);
    }
  }
  if (!styles.empty()) {
    notes.push_back(
        fmt::format("These styles have never been checked against hardware: {}.", joined(styles)));
  }
  return notes;
}

Json op_fields(const ModelRun& run, const OpRun& op) {
  Json object = step_fields(op.phase, op.step, op.count);
  object.update(Json{{"time_us", op.time.count()},
                     {"gap_us", op.gaps.count()},
                     {"total_us", op.total().count()},
                     {"share", op.total() / run.time_of(op.phase)},
                     {"flops", op.flops},
                     {"bottleneck_kind", op.bottleneck},
                     {"bottleneck_key", op.bottleneck_key},
                     {"simulated_part", op.simulated_part},
                     {"sustained_part", op.sustained_part}});
  return object;
}

Json stage_fields(const ModelRun& run, const StageRun& stage) {
  Json ops = Json::array();
  for (const std::size_t index : stage.ops) {
    const OpRun& op = run.ops[index];
    ops.push_back({{"name", op.step.name},
                   {"kind", name_of(op.step.kind)},
                   {"time_us", (op.time + op.gaps).count()}});
  }
  return {{"phase", name_of(stage.phase)},
          {"name", stage.name},
          {"layers", stage.layers},
          {"count", std::reduce(stage.counts.begin(), stage.counts.end())},
          {"time_us", run.time_of(stage).count()},
          {"ops", std::move(ops)}};
}

std::string describe_time(double us) {
  return us >= kMega   ? fmt::format("{:.3f} s", us / kMega)
         : us >= kKilo ? fmt::format("{:.3f} ms", us / kKilo)
                       : fmt::format("{:.3f} us", us);
}

std::string describe_count(Count count) {
  const bool billions = real(count) >= kGiga;
  return real(count) < kMega ? with_commas(count)
                             : fmt::format("{:.4g} {}", real(count) / (billions ? kGiga : kMega),
                                           billions ? "billion" : "million");
}

std::string describe_shape(const Workload& workload) {
  if (const auto* keys = workload.parts.find<AttentionKeys>()) {
    return fmt::format("{} x {}/{} heads of {}, {} on {}{}", keys->batch_size(), *keys->q_heads,
                       *keys->kv_heads, *keys->head_dim, keys->seq_q.front(), keys->seq_kv.front(),
                       keys->window ? fmt::format(", window {}", *keys->window) : "");
  }
  if (const auto* keys = workload.parts.find<SparseKeys>()) {
    return fmt::format("{} x {} of {}, {} on {}{}", keys->batch, counted(*keys->q_heads, "head"),
                       *keys->head_dim, *keys->seq_q, keys->cached_keys(),
                       keys->top_k ? fmt::format(", top {}", *keys->top_k * keys->block_size) : "");
  }
  if (const auto* keys = workload.parts.find<SequenceKeys>()) {
    if (const auto* filter = workload.parts.find<Conv1dKeys>()) {
      return fmt::format("{} x {}x{}, window {}", keys->batch, *keys->seq_q, *filter->channels,
                         filter->window);
    }
    const Recurrence shape(workload);
    return fmt::format("{} x {} states of {}x{}, {} new", keys->batch, shape.heads / keys->batch,
                       shape.key_dim, shape.value_dim, shape.tokens);
  }
  std::string text = describe_operation(workload);
  return text.substr(0, text.rfind(", "));
}

// "row/column, in TCM": the cuts across cubes and PEs. The other formats have the keys themselves.
std::string describe_mapping(const ModelStep& step) {
  const auto& keys = step.keys.values;
  const auto cuts = [&](const std::string& key) {
    std::vector<std::string> levels = split(keys.at(key).text, "[], ");
    for (std::string& level : levels) {
      level = level.substr(0, level.find("_wise"));
    }
    return joined({levels.begin() + (levels.size() > 1 ? 1 : 0), levels.end()}, "/");
  };
  std::vector<std::string> words;
  if (step.kind == OpKind::Reshard) {
    words.push_back(cuts("placement_a") + " to " + cuts("placement_c"));
  }
  if (step.kind == OpKind::Recurrence && keys.contains("placement_o")) {
    words.push_back(cuts("placement_o"));
  }
  for (const auto& [key, word] :
       {std::pair{"split", "split "}, {"placement_kv", "KV "}, {"placement_c", ""}}) {
    if (words.empty() && keys.contains(key)) {
      words.push_back(word + cuts(key));
    }
  }
  for (const auto& [key, home] : {std::pair{"in_scratchpad", "TCM"}, {"in_sram", "SRAM"}}) {
    if (keys.contains(key)) {
      words.emplace_back(home);
    }
  }
  return joined(words);
}

std::string describe_phase(const Inference& inference, const ModelRun& run, PassKind phase) {
  Table table{.file = "",
              .columns = {"operation", "shape", "count", "each_us", "share", "bottleneck"},
              .rows = {}};
  const LongTime pass = run.time_of(phase);
  LongTime gaps{};
  const auto percent = [&](LongTime time) { return fmt::format("{:.1f}%", 100 * (time / pass)); };
  for (const OpRun& op : run.ops) {
    if (op.phase == phase) {
      gaps += op.gaps * real(op.count);
      table.rows.emplace_back().cells = {op.step.name,
                                         describe_shape(make_workload(op.step.keys)),
                                         print(op.count),
                                         fmt::format("{:.2f}", op.time.count()),
                                         percent(op.time * real(op.count)),
                                         op.bottleneck};
      if (run.placed) {
        table.rows.back().cells.push_back(describe_mapping(op.step));
      }
    }
  }
  if (run.placed) {
    table.columns.emplace_back("cubes/PEs");
  }
  table.rows.emplace_back().cells = {"launch gaps", "", "", "", percent(gaps), ""};
  table.rows.back().cells.resize(table.columns.size());
  std::string title =
      phase == PassKind::Prefill ? "Prefill" : "One step of decoding, at the mean context";
  if (const PassTime all = pass_time(inference, run, phase); all.micro_batches > 1) {
    title +=
        fmt::format(": one of {} micro-batches, in {}. The last waits {} more", all.micro_batches,
                    describe_time(pass.count()), describe_time(all.wait.count()));
  }
  return "\n" + title + "\n" + aligned(table);
}

std::string describe_holdings(const Holdings& held) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : {std::pair{"weights", held.weights},
                                   {"KV cache", held.cache - held.index_cache - held.state},
                                   {"indexers' keys", held.index_cache},
                                   {"states", held.state},
                                   {"activations", held.activations}}) {
    if (size > Bytes(0)) {
      parts.push_back(fmt::format("{} {}", name, with_prefix(size.real(), "B")));
    }
  }
  return joined(parts);
}

std::string describe_memory(const Model& model, const ModelRun& run) {
  const ModelFigures figures = figures_of(model.inference, run);
  const auto bytes = [](Bytes size) { return with_prefix(size.real(), "B"); };
  std::string placed;
  if (run.placed && run.placed->copied_weights > Bytes(0)) {
    placed = fmt::format(". Of the weights, {} are copies", bytes(run.placed->copied_weights));
  }
  if (run.placed && run.one_memory < run.capacity) {
    placed += fmt::format(". The fullest memory holds {} of {}", bytes(run.placed->fullest_memory),
                          bytes(run.one_memory));
  }
  return fmt::format("{}: {} of {}{} ({}){}", figures.fits ? "fits" : "DOES NOT FIT",
                     bytes(figures.memory), bytes(run.capacity),
                     model.inference.pp > 1             ? " on the fullest device"
                     : all_devices(model.inference) > 1 ? " on each device"
                                                        : "",
                     describe_holdings(run.on_device), placed);
}

std::string describe_model(const Model& model, const Holdings& whole) {
  return fmt::format("{}, {}, {} parameters{}", model.family,
                     counted(std::ssize(model.architecture.layers), "layer"),
                     describe_count(whole.parameters),
                     whole.idle_parameters > 0
                         ? fmt::format(" ({} for a token)",
                                       describe_count(whole.parameters - whole.idle_parameters))
                         : "");
}

std::string describe(const Model& model, const ModelRun& run, const Json& fields) {
  const Inference& inference = model.inference;
  const auto rate = [&](const char* key) {
    const double tokens = fields[key];
    return tokens < kKilo ? fmt::format("{:.4g}", tokens) : with_commas(std::llround(tokens));
  };
  std::string text =
      printable(fmt::format("{} on {}: batch {}, {} in the prompt, {} generated, {}{}", model.name,
                            fields["topology"].get<std::string>(), inference.batch,
                            counted(inference.prompt, "token"), with_commas(inference.generate),
                            name_of(model.precision.dtype),
                            all_devices(inference) > 1 ? ", " + describe_split(inference) : "")) +
      "\n\n";
  text += labelled("first token",
                   fmt::format("{}; prefill takes {} tokens/s", describe_time(fields["prefill_us"]),
                               rate("prefill_tokens_per_s")));
  if (inference.generate > 0) {
    text += labelled("decoding",
                     fmt::format("{} a token; {} tokens/s{}",
                                 describe_time(fields["decode_us_per_token"]), rate("tokens_per_s"),
                                 all_devices(inference) > 1
                                     ? fmt::format(": {} for each user, {} for each device",
                                                   rate("tokens_per_s_per_user"),
                                                   rate("tokens_per_s_per_device"))
                                     : ""));
  }
  text += labelled("in all",
                   describe_time(fields["total_us"]) + ", " + with_prefix(fields["energy_j"], "J"));
  text += labelled("memory", describe_memory(model, run));
  text += labelled("model", describe_model(model, run.whole));
  if (all_devices(inference) > 1) {
    text += labelled("devices", describe_devices(model));
  }
  for (const std::string& note : notes_of(run)) {
    text += labelled("note", note);
  }
  text += describe_pipeline(fields) + describe_phase(inference, run, PassKind::Prefill);
  if (inference.generate > 0) {
    text += describe_phase(inference, run, PassKind::Decode);
  }
  return text + describe_estimates(fields);
}

}  // namespace

Json model_summary(const Machine& machine, const Model& model, const ModelRun& run) {
  const Inference& inference = model.inference;
  const ModelFigures figures = figures_of(inference, run);
  const auto rate = [&](double TokenRates::*one) {
    return figures.tokens_per_second ? Json(*figures.tokens_per_second.*one) : Json();
  };
  Json fields{
      {"model", model.name},
      {"topology", machine.name},
      {"family", model.family},
      {"parameters", run.whole.parameters},
      {"active_parameters", run.whole.parameters - run.whole.idle_parameters},
      {"batch", inference.batch},
      {"prompt", inference.prompt},
      {"generate", inference.generate},
      {"tp", inference.tp},
      {"ep", inference.ep},
      {"pp", inference.pp},
      {"split", describe_split(inference)},
      {"devices", all_devices(inference)},
      {"dtype", name_of(model.precision.dtype)},
      {"prefill_us", figures.prefill.count()},
      {"decode_us_per_token", figures.decode ? Json(figures.decode->count()) : Json()},
      {"total_us", figures.total.count()},
      {"tokens_per_s", rate(&TokenRates::in_all)},
      {"tokens_per_s_per_user", rate(&TokenRates::for_user)},
      {"tokens_per_s_per_device", rate(&TokenRates::for_device)},
      {"prefill_tokens_per_s", figures.prefill_tokens_per_second},
      {"weight_bytes", run.on_device.weights.count()},
      {"kv_cache_bytes", run.on_device.cache.count()},
      {"index_cache_bytes", run.on_device.index_cache.count()},
      {"state_bytes", run.on_device.state.count()},
      {"activation_bytes", run.on_device.activations.count()},
      {"memory_bytes", figures.memory.count()},
      {"memory_capacity_bytes", run.capacity.count()},
      {"copied_weight_bytes", run.placed.value_or(Placed{}).copied_weights.count()},
      {"fullest_memory_bytes", run.placed ? Json(run.placed->fullest_memory.count()) : Json()},
      {"fits_in_memory", figures.fits},
      {"simulations", run.simulations},
      {"notes", notes_of(run)}};
  add_energy_fields(fields, figures.energy);
  add_area_fields(fields, run.area);
  return fields;
}

Document model_outline(const Model& model) {
  const Inference& inference = model.inference;
  const Holdings whole = whole_model(model);
  const Holdings held = fullest_device(model);
  Json fields{{"kind", "model"},
              {"name", model.name},
              {"family", model.family},
              {"parameters", whole.parameters},
              {"active_parameters", whole.parameters - whole.idle_parameters},
              {"weight_bytes", held.weights.count()},
              {"kv_cache_bytes", held.cache.count()},
              {"index_cache_bytes", held.index_cache.count()},
              {"state_bytes", held.state.count()},
              {"activation_bytes", held.activations.count()},
              {"notes", model.notes}};
  std::string text = printable(model.name) + ": " + describe_model(model, whole) + "\n\n";
  text +=
      labelled("request", fmt::format("batch {}, {} in the prompt, {} generated, {}",
                                      inference.batch, counted(inference.prompt, "token"),
                                      with_commas(inference.generate), describe_split(inference)));
  if (all_devices(inference) > 1) {
    text += labelled("devices", describe_devices(model));
  }
  text += labelled("memory", describe_holdings(held));
  for (const std::string& note : model.notes) {
    text += labelled("note", note);
  }
  Table steps{.file = "", .columns = {"phase", "operation", "shape", "count"}, .rows = {}};
  for (const PassKind phase : {PassKind::Prefill, PassKind::Decode}) {
    for (const Stage& stage : plan_pass(model, phase).stages) {
      for (const ModelStep& step : stage.steps) {
        fields["ops"].push_back(step_fields(phase, step, stage.repeats()));
        steps.rows.emplace_back().cells = {print_value(phase), step.name,
                                           describe_shape(make_workload(step.keys)),
                                           print(stage.repeats())};
      }
    }
  }
  Table table = ops_table(fields["ops"]);
  return {text + "\n" + aligned(steps), std::move(fields), std::move(table)};
}

Document model_report(const Machine& machine, const Model& model, const ModelRun& run) {
  Json fields = model_summary(machine, model, run);
  add_pipeline_fields(fields, model.inference, run);
  for (const OpRun& op : run.ops) {
    fields["ops"].push_back(op_fields(run, op));
  }
  for (const StageRun& stage : run.stages) {
    fields["layers"].push_back(stage_fields(run, stage));
  }
  std::string text = describe(model, run, fields);
  Table table = ops_table(fields["ops"]);
  return {std::move(text), std::move(fields), std::move(table)};
}

}  // namespace tilesim
