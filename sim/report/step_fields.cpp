#include "sim/report/step_fields.hpp"

#include <algorithm>
#include <numeric>

#include "sim/base/text.hpp"
#include "sim/ops/workload_parameters.hpp"

namespace tilesim {
namespace {

Json value_of(const std::string& key, const std::string& text) {
  if (key == "groups" || key == "epilogue") {
    Json list = Json::array();
    for (const std::string& item : split(text, "[], ")) {
      list.push_back(value_of("", item));
    }
    return list;
  }
  if (Count whole = 0; parse(text, whole)) {
    return whole;
  }
  if (double number = 0; parse(text, number)) {
    return number;
  }
  return text == "true" || text == "false" ? Json(text == "true") : Json(text);
}

std::vector<std::string> case_keys() {
  Workload workload;
  return parameters_of(workload).paths();
}

}  // namespace

Json step_fields(PassKind phase, const ModelStep& step, Count count) {
  Json object{{"phase", name_of(phase)}, {"name", step.name}, {"kind", name_of(step.kind)}};
  for (const std::string& key : case_keys()) {
    if (const auto found = step.keys.values.find(key); found != step.keys.values.end()) {
      object[key] = value_of(key, found->second.text);
    }
  }
  // A grouped GEMM may state the sum of its groups.
  if (object.contains("groups") && !object.contains("m")) {
    const std::vector<Count> groups = object["groups"];
    object["m"] = std::reduce(groups.begin(), groups.end());
  }
  object["count"] = count;
  return object;
}

Table ops_table(const Json& ops) {
  Table table{.file = "", .columns = {"phase", "name", "kind"}, .rows = {}};
  for (const std::string& key : case_keys()) {
    if (key != "name" &&
        std::ranges::any_of(ops, [&](const Json& op) { return op.contains(key); })) {
      table.columns.push_back(key);
    }
  }
  for (const auto& [key, value] : ops.front().items()) {
    if (std::ranges::count(table.columns, key) == 0) {
      table.columns.push_back(key);
    }
  }
  const auto text_of = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  for (const Json& op : ops) {
    TableRow& row = table.rows.emplace_back();
    for (const std::string& column : table.columns) {
      std::vector<std::string> items;
      // A plain value is a range of itself, and null an empty one.
      for (const Json& item : op.value(column, Json())) {
        items.push_back(text_of(item));
      }
      row.cells.push_back(joined(items, ";"));
    }
  }
  return table;
}

}  // namespace tilesim
