#include "sim/report/html/model_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "sim/base/text.hpp"
#include "sim/page/page.hpp"
#include "sim/report/estimates_report.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostLayersDrawn = 256;

struct PhaseView {
  const char* key;
  const char* title;
};

Headline time_headline(const std::string& label, double us, const std::string& detail) {
  return us >= kMega ? Headline{label, rounded_text(us / kMega), "s", detail}
                     : Headline{label, rounded_text(us / kKilo), "ms", detail};
}

void add_model_headlines(Page& page, const Json& fields) {
  page.add_headline(
      time_headline("First token", fields.at("prefill_us"),
                    rounded_text(fields.at("prefill_tokens_per_s")) + " prompt tokens/s"));
  if (const Json& rate = fields.at("tokens_per_s"); !rate.is_null()) {
    page.add_headline(
        {"Decoding", rounded_text(rate), "tokens/s",
         rounded_text(fields.at("decode_us_per_token").get<double>() / kKilo) + " ms a step"});
  }
  page.add_headline(
      time_headline("In all", fields.at("total_us"), with_prefix(fields.at("energy_j"), "J")));
  const auto bytes = [&](const char* key) { return with_prefix(fields.at(key), "B"); };
  page.add_headline({"Memory", rounded_text(fields.at("memory_bytes").get<double>() / kGiga), "GB",
                     "of " + bytes("memory_capacity_bytes") +
                         (fields.at("pp") > 1 ? " on the fullest device" : " on each device")});
  page.add_headline({"Parameters", rounded_text(fields.at("parameters").get<double>() / kGiga),
                     "billion",
                     fields.at("parameters") == fields.at("active_parameters")
                         ? ""
                         : rounded_text(fields.at("active_parameters").get<double>() / kGiga) +
                               " billion for a token"});
  std::string parts;
  for (const auto& [key, name] :
       {std::pair{"index_cache_bytes", "Indexers' keys"}, {"state_bytes", "States"}}) {
    parts += fields.at(key) > 0 ? fmt::format(" {} are {} of the cache.", name, bytes(key)) : "";
  }
  page.add_verdict(
      fields.at("fits_in_memory") ? "It fits." : "It does not fit.",
      fmt::format("Weights take {}, the KV cache {}, and activations {}.{}", bytes("weight_bytes"),
                  bytes("kv_cache_bytes"), bytes("activation_bytes"), parts));
  for (const Json& note : fields.at("notes")) {
    page.add_note(note);
  }
}

// Every chart gives a kind the same colour.
Column kind_column(const Json& ops) {
  Column kind{"kind", "kind"};
  for (const Json& op : ops) {
    if (std::ranges::count(kind.levels, op.at("kind")) == 0) {
      kind.levels.push_back(op.at("kind"));
    }
  }
  return kind;
}

// The longest first.
Json ops_in_phase(const Json& ops, const PhaseView& phase) {
  std::vector<Json> chosen;
  std::ranges::copy_if(ops, std::back_inserter(chosen),
                       [&](const Json& op) { return op.at("phase") == phase.key; });
  std::map<Json, double> totals;
  for (const Json& op : chosen) {
    totals[op.at("name")] += op.at("total_us").get<double>();
  }
  std::ranges::stable_sort(chosen, std::greater(),
                           [&](const Json& op) { return totals.at(op.at("name")); });
  return chosen;
}

std::vector<Column> op_columns(const Json& ops) {
  return {{"phase", "phase"},
          {"name", "operation"},
          kind_column(ops),
          {"total_us", "time in a pass", "ms", 1 / kKilo},
          {"share", "share", "%", 100},
          {"count", "count"},
          {"time_us", "each", "µs"},
          {"gap_us", "launch gaps of each", "µs"},
          {"bottleneck_kind", "bottleneck"},
          {"m", "m"},
          {"n", "n"},
          {"k", "k"},
          {"kernel", "kernel"}};
}

// A row for each operation of each layer, between those of the stages that are no layers.
Json layer_rows(const Json& stages, const PhaseView& phase, bool& is_cut) {
  Json before = Json::array();
  Json after = Json::array();
  std::map<Count, const Json*> layers;
  const auto add = [](Json& rows, const std::string& label, const Json& stage) {
    for (Json op : stage.at("ops")) {
      op["layer"] = label;
      op["layer_us"] = stage.at("time_us");
      rows.push_back(std::move(op));
    }
  };
  for (const Json& stage : stages) {
    if (stage.at("phase") != phase.key) {
      continue;
    }
    if (stage.at("layers").empty()) {
      add(layers.empty() ? before : after, stage.at("name"), stage);
    }
    for (const Json& layer : stage.at("layers")) {
      layers[layer] = &stage;
    }
  }
  is_cut = layers.size() > kMostLayersDrawn;
  for (const auto& [number, stage] : layers) {
    if (std::cmp_less(number, kMostLayersDrawn)) {
      add(before, std::to_string(number), *stage);
    }
  }
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

void add_layer_chart(Page& page, const Json& fields, const PhaseView& phase) {
  bool is_cut = false;
  const int data = page.add_data(layer_rows(fields.at("layers"), phase, is_cut),
                                 {{"layer", "layer", "number"},
                                  {"name", "operation"},
                                  kind_column(fields.at("ops")),
                                  {"time_us", "time", "µs"},
                                  {"layer_us", "the whole layer", "µs"}});
  page.add_section(
      fmt::format("{}, by layer", phase.title),
      "Operations stack up in the order that they run." +
          (is_cut ? fmt::format(" Only the first {} layers are drawn.", kMostLayersDrawn) : ""),
      Page::Width::Half);
  page.add_chart({{"type", "bars"},
                  {"data", data},
                  {"category", "layer"},
                  {"value", "time_us"},
                  {"colour", "kind"},
                  {"upright", true}});
}

void add_pipeline_chart(Page& page, const Json& fields, const PhaseView& phase) {
  const std::string key = phase.key;
  Json stages = fields.at("pipeline");
  for (std::size_t index = 0; index < stages.size(); ++index) {
    stages[index]["stage"] = fmt::format("stage {}", index + 1);
  }
  page.add_section(
      fmt::format("{}, by stage", phase.title),
      fmt::format("For one micro-batch of {}. The mean stage is idle for {:.1f}% of the time.",
                  fields.at(key + "_micro_batches").get<Count>(),
                  100 * fields.at(key + "_bubble").get<double>()),
      Page::Width::Half);
  page.add_chart({{"type", "bars"},
                  {"data", page.add_data(stages, {{"stage", "stage"},
                                                  {"layers", "layers"},
                                                  {key + "_us", "time", "ms", 1 / kKilo},
                                                  {"memory_bytes", "memory", "GB", 1 / kGiga}})},
                  {"category", "stage"},
                  {"value", key + "_us"}});
}

}  // namespace

std::string model_page(const Document& document) {
  const Json& fields = document.json;
  const auto text = [&](const char* key) { return fields.at(key).get<std::string>(); };
  Page page("model", text("model") + " on " + text("topology"),
            fmt::format("batch {} · {} in the prompt · {} generated · {} · {}",
                        with_commas(fields.at("batch")), counted(fields.at("prompt"), "token"),
                        with_commas(fields.at("generate")), text("dtype"),
                        counted(fields.at("devices"), "device") +
                            (fields.at("devices") > 1 ? ": " + text("split") : "")));
  add_model_headlines(page, fields);

  std::vector<PhaseView> phases{{"prefill", "Prefill"}};
  if (fields.at("generate") > 0) {
    phases.push_back({"decode", "One step of decoding"});
  }
  const Json& ops = fields.at("ops");
  for (const PhaseView& phase : phases) {
    page.add_section(fmt::format("{}, by operation", phase.title),
                     "Over all layers, with the gaps before their launches.", Page::Width::Half);
    page.add_chart({{"type", "bars"},
                    {"data", page.add_data(ops_in_phase(ops, phase), op_columns(ops))},
                    {"category", "name"},
                    {"value", "total_us"},
                    {"colour", "kind"}});
  }
  for (const PhaseView& phase : phases) {
    add_layer_chart(page, fields, phase);
  }
  if (fields.at("pp") > 1) {
    for (const PhaseView& phase : phases) {
      add_pipeline_chart(page, fields, phase);
    }
  }
  add_estimates(page, fields);
  page.add_section("Operations", "A click on a heading sorts by it.");
  page.add_chart({{"type", "table"}, {"data", page.add_data(ops, op_columns(ops))}, {"rows", 40}});
  return page.html();
}

}  // namespace tilesim
