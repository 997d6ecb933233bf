#include "sim/explore/cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "sim/explore/cells.hpp"
#include "sim/explore/simulate.hpp"
#include "sim/ops/operation.hpp"
#include "sim/ops/workload_parameters.hpp"
#include "sim/program/leading_launch.hpp"
#include "sim/table/imports.hpp"

namespace tilesim {
namespace {

using nlohmann::json;

const std::vector<std::string>& case_keys() {
  static const std::vector<std::string> keys = [] {
    Workload workload;
    return parameters_of(workload).paths();
  }();
  return keys;
}

bool has(const std::vector<std::string>& keys, std::string_view key) {
  return std::ranges::find(keys, key) != keys.end();
}

// The keys that state an operation's problem.
struct ProblemKeys {
  const Operation* operation;
  std::vector<std::string> all;
  std::vector<std::string> required{};

  bool is_stated_by(const std::vector<std::string>& keys) const {
    return std::ranges::all_of(required, [&](const std::string& key) { return has(keys, key); });
  }
};

const std::vector<ProblemKeys>& problem_keys() {
  static const std::vector<ProblemKeys> of_each = [] {
    std::vector<ProblemKeys> found;
    for (const Operation& operation : operations()) {
      Parts parts = operation.keys;
      Parameters keys;
      parts.declare(keys);
      found.push_back({&operation, keys.paths()});
      for (const Parameter& key : keys.all()) {
        if (key.required) {
          found.back().required.push_back(key.path);
        }
      }
    }
    return found;
  }();
  return of_each;
}

// A key of another problem is only a label, as `experts` is in a table of GEMMs. It is not if that
// problem has the same sizes, since the row may then have forgotten its `op`.
bool is_label(const std::string& key, const Operation* operation) {
  if (operation == nullptr || applies_to(*operation, key)) {
    return false;
  }
  const auto own = std::ranges::find(problem_keys(), operation, &ProblemKeys::operation);
  if (own == problem_keys().end()) {
    return false;
  }
  bool is_of_another = false;
  for (const ProblemKeys& other : problem_keys()) {
    if (has(other.all, key) && other.is_stated_by(own->required)) {
      return false;
    }
    is_of_another = is_of_another || has(other.all, key);
  }
  return is_of_another;
}

// Null if its name is unknown.
const Operation* operation_of(const Table& table, const TableRow& row,
                              const std::vector<Override>& overrides) {
  std::string_view name = trimmed(table.cell(row, "op"));
  for (const Override& change : overrides) {
    name = change.path == "op" ? change.text : name;
  }
  static const Operation* const usual = Workload().op;
  return name.empty() ? usual : find_operation(name);
}

bool sets_key(const Table& table, std::size_t column, const Operation* operation) {
  const std::string key = column_key(table.columns[column]);
  return has(case_keys(), key) && !describes_layer(table, column) && !is_label(key, operation);
}

// Labels, and what the importers, `predict` and tilesim-gpu record of a run.
bool is_record(const std::string& column) {
  constexpr auto kRecords = std::to_array<std::string_view>(
      {"layer", "layername", "note", "notes", "comment", "comments", "status", "reason", "driver",
       "method", "spreadpercent", "resulterror", "kernelname", "launchedblocks",
       "computecapability", "mincc", "maxcc"});
  const std::string name = squeezed(column);
  return name.starts_with("predicted") || std::ranges::count(kRecords, name) > 0;
}

bool is_unused(const Table& table, std::size_t column) {
  const std::string& header = table.columns[column];
  // Data frames write their index first, without a name.
  if (has(case_keys(), column_key(header)) || is_record(header) || describes_layer(table, column) ||
      (column == 0 && header.empty())) {
    return false;
  }
  const std::optional<ColumnMeaning> meaning = meaning_of(header);
  return !meaning || meaning->key == "probe" || meaning->key == "value" || meaning->key == "unit";
}

Settings settings_of(const Case& one, const std::vector<Override>& overrides) {
  Settings settings{.values = {}, .origin = one.origin()};
  if (!one.row->defect.empty()) {
    throw InputError(fmt::format("{}: {}", settings.origin, one.row->defect));
  }
  const Operation* operation = operation_of(*one.table, *one.row, overrides);
  for (std::size_t column = 0; column < one.table->columns.size(); ++column) {
    if (const std::string_view cell = trimmed(one.row->cells[column]);
        !cell.empty() && sets_key(*one.table, column, operation)) {
      settings.values.emplace(column_key(one.table->columns[column]),
                              Setting{std::string(cell), settings.origin});
    }
  }
  return settings;
}

Prediction predict_one(const Case& one, const std::vector<Override>& overrides,
                       StyleLibrary& styles) {
  Prediction prediction;
  try {
    const Workload workload = workload_of(one, overrides);
    prediction =
        prediction_of(one.topology->machine, workload, simulate(*one.topology, workload, styles));
    for (const Override& change : overrides) {
      const auto given = workload.settings.values.find(change.path);
      if (given != workload.settings.values.end()) {
        prediction.choices.emplace_back(change.path, given->second.text);
      }
    }
  } catch (const InputError& error) {
    prediction.status = Status::Refused;
    prediction.reason = error.what();
  } catch (const std::exception& error) {
    prediction.reason =
        fmt::format("{}: {}", one.origin(), joined(split(error.what(), "\n"), "; "));
  }
  return prediction;
}

// For each case, the first that states the same.
std::vector<std::size_t> first_twins(const std::vector<Case>& cases,
                                     const std::vector<Override>& overrides) {
  std::map<std::tuple<const Table*, const Topology*, std::string>, std::size_t> firsts;
  std::vector<std::size_t> twins;
  for (const Case& one : cases) {
    std::size_t twin = twins.size();
    if (one.row->defect.empty()) {
      Cells keys;
      for (auto& [key, setting] : settings_of(one, overrides).values) {
        keys.emplace(key, std::move(setting.text));
      }
      keys.erase("name");
      twin = firsts.try_emplace({one.table, one.topology, packed_cells(keys)}, twin).first->second;
    }
    twins.push_back(twin);
  }
  return twins;
}

// CBOR keeps every bit of a number, and any bytes of a text.
std::string packed(const Prediction& p) {
  std::string bytes;
  json::to_cbor(
      json{p.status, p.reason, p.choices, p.time.count(), p.cycles.count(), p.memory_read.count(),
           p.cache_read.count(), p.scratchpad.count(), p.caveats, p.power.real()},
      bytes);
  return bytes;
}

Prediction unpacked(const std::string& bytes) {
  const json fields = json::from_cbor(bytes);
  return {fields[0],
          fields[1],
          fields[2],
          Time(fields[3].get<Count>()),
          Cycles(fields[4].get<double>()),
          Bytes(fields[5].get<Count>()),
          Bytes(fields[6].get<Count>()),
          Bytes(fields[7].get<Count>()),
          fields[8],
          Power(fields[9].get<double>())};
}

}  // namespace

std::string Case::origin() const {
  return fmt::format("{}:{}", table->file, row->line);
}

Workload workload_of(const Case& one, const std::vector<Override>& overrides) {
  return make_workload(settings_of(one, overrides), overrides);
}

KeyValues choices_of(const Style& style, const Tiling& tiling) {
  KeyValues choices = chosen_keys(tiling);
  choices.emplace(choices.begin(), "kernel", style.name);
  return choices;
}

Prediction prediction_of(const Machine& machine, const Workload& workload, const Result& result) {
  return {.status = Status::Ok,
          .reason = "",
          .choices = choices_of(*result.kernel.style, result.kernel.tiling),
          .time = result.statistics.time,
          .cycles = result.statistics.cycles,
          .memory_read = result.statistics.traffic.memory_read,
          .cache_read = result.statistics.traffic.cache_read,
          .scratchpad = result.kernel.program.launches[leading_launch(result.kernel.program)]
                            .footprint.scratchpad,
          .caveats = caveats(machine, workload, result),
          .power = result.power.mean};
}

KeyValues result_columns(const Prediction& prediction) {
  constexpr double kLeastWithOneDecimal = 100;
  KeyValues columns{{"status", std::string(name_of(prediction.status))},
                    {"reason", prediction.reason}};
  const auto put = [&](const char* name, std::string value) {
    columns.emplace_back(name, prediction.status == Status::Ok ? std::move(value) : "");
  };
  put("predicted_us", fmt::format("{:.4f}", microseconds(prediction.time)));
  put("predicted_cycles", fmt::format("{:.0f}", prediction.cycles.real()));
  put("predicted_dram_read_bytes", print(prediction.memory_read.count()));
  put("predicted_smem_bytes", print(prediction.scratchpad.count()));
  put("predicted_notes", joined(prediction.caveats, " "));
  put("predicted_clock_mhz", fmt::format("{:.0f}", prediction.clock_mhz()));
  const double watts = prediction.power.real();
  put("predicted_power_w",
      watts < kLeastWithOneDecimal ? fmt::format("{:.4g}", watts) : fmt::format("{:.1f}", watts));
  put("predicted_energy_j", fmt::format("{:.5g}", watts * seconds(prediction.time)));
  return columns;
}

std::vector<Prediction> predict(const std::vector<Case>& cases,
                                const std::vector<Override>& overrides, const Workers& workers,
                                StyleLibrary styles) {
  std::vector<Prediction> predictions(cases.size());
  const auto simulate_rows = [&](const std::vector<std::size_t>& rows, const Workers& by) {
    run_jobs(
        by, rows.size(),
        [&](std::size_t job) { return packed(predict_one(cases[rows[job]], overrides, styles)); },
        [&](std::size_t job, const std::optional<std::string>& bytes) {
          if (bytes) {
            predictions[rows[job]] = unpacked(*bytes);
          } else {
            predictions[rows[job]].reason =
                cases[rows[job]].origin() + ": the worker process died.";
          }
        });
  };
  const std::vector<std::size_t> twins = first_twins(cases, overrides);
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    if (twins[row] == row) {
      rows.push_back(row);
    }
  }
  simulate_rows(rows, workers);
  // A failure is repeated, since its reason names its line.
  rows.clear();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    if (predictions[twins[row]].status == Status::Ok) {
      predictions[row] = predictions[twins[row]];
    } else if (twins[row] != row) {
      rows.push_back(row);
    }
  }
  simulate_rows(rows, {workers.processes, {}});
  return predictions;
}

std::vector<std::string> unused_columns(const Table& table) {
  std::vector<std::string> warnings;
  std::vector<std::string> others;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& header = table.columns[column];
    const std::string key = column_key(header);
    const auto labels = [&](const TableRow& row) {
      return !row.cells[column].empty() && is_label(key, operation_of(table, row, {}));
    };
    if (!is_unused(table, column)) {
      if (!describes_layer(table, column) && std::ranges::any_of(table.rows, labels)) {
        others.push_back(in_quotes(header));
      }
      continue;
    }
    const auto is_filled = [&](const TableRow& row) { return !row.cells[column].empty(); };
    if (const auto guess = closest(header, case_keys())) {
      warnings.push_back(
          fmt::format("{}: the column {} is no key, and is passed through. Did you mean '{}'?",
                      table.file, in_quotes(header), *guess));
    } else if (std::ranges::any_of(table.rows, is_filled)) {
      others.push_back(header.empty() ? fmt::format("column {}", column + 1) : in_quotes(header));
    }
  }
  if (!others.empty()) {
    warnings.push_back(fmt::format(
        "{}: these columns are no keys, and do not change the result: {}. `tilesim list --keys "
        "workload` gives the keys.",
        table.file, joined(others)));
  }
  return warnings;
}

Table with_predictions(Table table, const std::vector<Prediction>& predictions,
                       const std::vector<Override>& overrides) {
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    for (const auto& [key, value] : predictions[row].choices) {
      const bool overridden = std::ranges::count(overrides, key, &Override::path) > 0;
      if (!value.empty() && (overridden || table.cell(table.rows[row], key).empty())) {
        const std::size_t column = table.ensure_column(key);
        table.rows[row].cells[column] = value;
      }
    }
  }
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    for (auto& [name, value] : result_columns(predictions[row])) {
      const std::size_t column = table.ensure_column(name);
      table.rows[row].cells[column] = std::move(value);
    }
  }
  return table;
}

void check_has_cases(const Table& table) {
  if (table.kind == TableKind::Nsight) {
    throw InputError(table.file +
                     ": Nsight Compute does not record shapes. Give a table of the cases that it "
                     "timed, and then this file, to `tilesim compare`.");
  }
  if (table.rows.empty()) {
    throw InputError(table.file + ": the table has a header and no rows. Add a case.");
  }
}

std::vector<std::string> warnings_of(const Table& table, bool sums_rows) {
  std::vector<std::string> warnings = unused_columns(table);
  warnings.insert(warnings.end(), table.warnings.begin(), table.warnings.end());
  const auto repeats = [&](const TableRow& row) {
    const std::string_view count = table.cell(row, "count");
    return !count.empty() && count != "1";
  };
  if (!sums_rows && std::ranges::any_of(table.rows, repeats)) {
    warnings.push_back(table.file +
                       ": the column 'count' acts only in `tilesim run`. Each time here is for one "
                       "run of its row.");
  }
  return warnings;
}

}  // namespace tilesim
