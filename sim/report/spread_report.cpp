#include "sim/report/spread_report.hpp"

#include <fmt/core.h>

#include "sim/inference/model_figures.hpp"

namespace tilesim {

std::string describe_devices(const Model& model) {
  const Inference& inference = model.inference;
  const Count replicas = replicas_of(inference);
  std::string text = print(all_devices(inference));
  if (inference.pp > 1) {
    text += fmt::format(", in {} stages of {}", inference.pp, stage_devices(inference));
  }
  if (replicas > 1) {
    text += fmt::format(". Attention has {} replicas, each with up to {} on {}", replicas,
                        counted(held_sequences(inference), "sequence"),
                        counted(inference.tp, "device"));
  } else if (inference.tp > 1) {
    text += fmt::format(". {} share the heads", inference.tp);
  }
  if (inference.ep > 1) {
    const Count experts = model.architecture.experts.count;
    const Count slices = stage_devices(inference) / inference.ep;
    text +=
        fmt::format(". A device holds {}{} of a layer's {} experts, and tokens reach them by {}",
                    slices > 1 ? fmt::format("1/{} of ", slices) : "",
                    ceil_div(experts, inference.ep), experts, name_of(inference.dispatch));
  }
  return text;
}

void add_pipeline_fields(Json& fields, const Inference& inference, const ModelRun& run) {
  Json stages = Json::array();
  for (const PipelineStage& stage : run.pipeline) {
    stages.push_back({{"first_layer", stage.layers.begin},
                      {"layers", stage.layers.size()},
                      {"weight_bytes", stage.held.weights.count()},
                      {"kv_cache_bytes", stage.held.cache.count()},
                      {"memory_bytes", stage.held.memory().count()}});
  }
  for (const PassKind phase : {PassKind::Prefill, PassKind::Decode}) {
    const PassTime pass = pass_time(inference, run, phase);
    const auto add = [&](Json& object, const char* ending, Json value) {
      const bool runs = phase == PassKind::Prefill || inference.generate > 0;
      object[print_value(phase) + ending] = runs ? std::move(value) : Json();
    };
    add(fields, "_micro_batches", pass.micro_batches);
    add(fields, "_wait_us", pass.wait.count());
    add(fields, "_bubble", pass.bubble);
    for (std::size_t index = 0; index < stages.size(); ++index) {
      add(stages[index], "_us", pass.stages[index].count());
    }
  }
  fields["pipeline"] = std::move(stages);
}

std::string describe_pipeline(const Json& fields) {
  const Json& stages = fields.at("pipeline");
  if (stages.size() == 1) {
    return "";
  }
  Table table{.file = "", .columns = {"stage", "layers", "memory"}, .rows = {}};
  for (const Json& stage : stages) {
    const Count first = stage.at("first_layer");
    table.rows.push_back(
        {{print(std::ssize(table.rows) + 1),
          fmt::format("{} to {}", first, first + stage.at("layers").get<Count>() - 1),
          with_prefix(stage.at("memory_bytes"), "B")}});
  }
  table.rows.emplace_back().cells = {"idle", "", ""};
  for (const std::string phase : names_of(PassKind{})) {
    if (const Json& bubble = fields.at(phase + "_bubble"); !bubble.is_null()) {
      table.columns.push_back(phase + "_us");
      for (std::size_t index = 0; index < stages.size(); ++index) {
        table.rows[index].cells.push_back(
            fmt::format("{:.2f}", stages[index].at(phase + "_us").get<double>()));
      }
      table.rows.back().cells.push_back(fmt::format("{:.1f}%", 100 * bubble.get<double>()));
    }
  }
  return "\nThe pipeline, with its times for one micro-batch\n" + aligned(table);
}

}  // namespace tilesim
