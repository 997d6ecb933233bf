#include "sim/report/html/point_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "sim/explore/magnitudes.hpp"
#include "sim/report/document.hpp"
#include "sim/sweep/splits.hpp"

namespace tilesim {
namespace {

// A result's name ends in its unit.
Column result_column(const std::string& key) {
  struct Ending {
    std::string_view text;
    const char* unit;
    const char* word = "";
    double scale = 1;
  };
  constexpr std::array kEndings{Ending{"_us_per_token", "µs a token"},
                                Ending{"tokens_per_s", "tokens/s", "throughput"},
                                Ending{kUserRateColumn, "tokens/s", "decoding for each user"},
                                Ending{kDeviceRateColumn, "tokens/s", "decoding for each device"},
                                Ending{"_us", "µs", " time"},
                                Ending{"_j", "J"},
                                Ending{"_w", "W"},
                                Ending{"_mm2", "mm²"},
                                Ending{"_mhz", "MHz"},
                                Ending{"_percent", "%"},
                                Ending{"smem_bytes", "KiB", "scratchpad", 1.0 / 1024},
                                Ending{"_bytes", "MB", "", 1 / kMega},
                                Ending{"cycles", "cycles", "length"},
                                Ending{"cost", "as --cost counts", "cost"}};
  Column column{key, key};
  for (const Ending& ending : kEndings) {
    if (key.ends_with(ending.text)) {
      column = {key, key.substr(0, key.size() - ending.text.size()) + ending.word, ending.unit,
                ending.scale};
      break;
    }
  }
  std::ranges::replace(column.label, '_', ' ');
  if (column.label.starts_with("predicted ")) {
    column.label.erase(0, column.label.find(' ') + 1);
  }
  column.more_is_better =
      column.unit == "tokens/s" || key.ends_with("_per_s") || key == "speed_percent";
  return column;
}

std::string unit_of_number(const std::string& path) {
  const std::string key = path.substr(path.rfind('.') + 1);
  const std::set<std::string> elements{"m", "n", "k", "head_dim", "tile_m", "tile_n", "tile_k"};
  const std::set<std::string> tokens{"seq_q",     "seq_kv", "window",  "partition",
                                     "page_size", "prompt", "generate"};
  return elements.contains(key) ? "elements"
         : tokens.contains(key) ? "tokens"
         : key == "bytes"       ? "B"
         : key == "clock_mhz"   ? "MHz"
                                : "number";
}

// Its values in order: by size if all are amounts of one kind, and else as they come.
Column input_column(const std::string& path, const Json& rows) {
  Column column{path, path.substr(path.find('.') + 1)};
  std::set<Json> seen;
  std::multimap<double, Json> by_size;
  std::set<std::string_view> units;
  for (const Json& row : rows) {
    const Json& value = row.at(path);
    if (!seen.insert(value).second) {
      continue;
    }
    column.levels.push_back(value);
    if (const auto size =
            magnitude_of(value.is_string() ? value.get<std::string>() : value.dump())) {
      by_size.emplace(size->amount, value);
      units.insert(size->unit);
    }
  }
  if (by_size.size() == column.levels.size() && units.size() == 1) {
    column.levels.clear();
    for (const auto& [size, value] : by_size) {
      column.levels.push_back(value);
      column.magnitudes.push_back(size);
    }
    const std::string_view unit = *units.begin();
    column.unit = unit.empty() ? unit_of_number(path) : unit == "x" ? "times the file's" : unit;
  }
  return column;
}

void add_once(std::vector<std::string>& keys, const std::string& key) {
  if (std::ranges::count(keys, key) == 0) {
    keys.push_back(key);
  }
}

bool is_input(const Exploration& points, const std::string& key) {
  return std::ranges::any_of(points.varied, [&](const std::string& path) {
    return path == key || path == "workload." + key || path == "model." + key;
  });
}

// The time, the objectives, and what else is asked first of a point.
std::vector<std::string> leading_keys(const Exploration& points) {
  std::vector<std::string> keys{points.time_column};
  if (compares_splits(points)) {
    keys = {kSplitColumn, kUserRateColumn, kDeviceRateColumn,
            "devices",    "prefill_us",    points.time_column};
  }
  for (const Exploration::Objective& objective : points.objectives) {
    add_once(keys, objective.column);
  }
  for (const char* key : {"cost", "rank", "status", "bottleneck_kind", "tokens_per_s",
                          "predicted_energy_j", "energy_j", "area_mm2", "predicted_smem_bytes"}) {
    if (points.table.find_column(key)) {
      add_once(keys, key);
    }
  }
  // The key that fills a fixed area.
  for (const std::string& key : points.table.columns) {
    if (key.starts_with("topology.") && !is_input(points, key)) {
      add_once(keys, key);
    }
  }
  return keys;
}

void add_result(PointColumns& columns, const Exploration& points, const Json& rows,
                const std::string& key, bool leads) {
  const bool is_objective =
      key == points.time_column ||
      std::ranges::count(points.objectives, key, &Exploration::Objective::column) > 0;
  const Json& first = rows.front().at(key);
  if (!is_objective &&
      std::ranges::all_of(rows, [&](const Json& row) { return row.at(key) == first; })) {
    if (!first.is_null()) {
      columns.constants.push_back(
          fmt::format("{} {}", key, points.table.cell(points.table.rows.front(), key)));
    }
    return;
  }
  const Column& column = columns.all.emplace_back(result_column(key));
  const bool has_numbers =
      std::ranges::any_of(rows, [&](const Json& row) { return row.at(key).is_number(); });
  if (has_numbers && (is_objective || !column.unit.empty())) {
    columns.measures.push_back(key);
    if (leads && key != points.time_column) {
      columns.prices.push_back(key);
    }
  }
  if (leads) {
    columns.details.push_back(key);
  }
}

}  // namespace

PointColumns point_columns(const Exploration& points, const Json& rows) {
  PointColumns columns{.details = points.varied};
  for (const std::string& path : points.varied) {
    if (columns.all.emplace_back(input_column(path, rows)).levels.size() > 1) {
      columns.inputs.push_back(path);
    }
  }
  const std::vector<std::string> leading = leading_keys(points);
  for (const std::string& key : leading) {
    if (std::ranges::count(points.varied, key) > 0) {
      columns.prices.push_back(key);
    } else {
      add_result(columns, points, rows, key, true);
    }
  }
  for (const std::string& key : points.table.columns) {
    if (std::ranges::count(leading, key) == 0 && !is_input(points, key)) {
      add_result(columns, points, rows, key, false);
    }
  }
  for (Column& column : columns.all) {
    if (column.magnitudes.size() > 1) {
      add_once(columns.prices, column.key);
    }
    for (const Exploration::Objective& objective : points.objectives) {
      if (objective.column == column.key) {
        column.more_is_better = objective.maximise;
      }
    }
  }
  return columns;
}

}  // namespace tilesim
