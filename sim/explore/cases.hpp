#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/explore/kernels.hpp"
#include "sim/explore/workers.hpp"
#include "sim/table/table.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// One row of a case table, and the machine to run it on.
struct Case {
  const Table* table = nullptr;
  const TableRow* row = nullptr;
  const Topology* topology = nullptr;

  // Such as "cases.csv:7".
  std::string origin() const;
};

// Throws InputError.
Workload workload_of(const Case& one, const std::vector<Override>& overrides);

enum class Status { Ok, Refused, Error, Pruned };
constexpr auto names_of(Status) {
  return std::array{"ok", "refused", "error", "pruned"};
}

struct Result;

using KeyValues = std::vector<std::pair<std::string, std::string>>;

struct Prediction {
  Status status = Status::Error;
  std::string reason;
  // The style and the tiling that were simulated, as case keys and their values.
  KeyValues choices;
  Time time{};
  Cycles cycles;
  Bytes memory_read;
  Bytes cache_read;
  Bytes scratchpad;
  std::vector<std::string> caveats;
  Power power;

  double clock_mhz() const { return cycles.real() / microseconds(time); }
};

// The style's name, then each key of the tiling that has a value.
KeyValues choices_of(const Style& style, const Tiling& tiling);
Prediction prediction_of(const Machine& machine, const Workload& workload, const Result& result);
// `status`, `reason` and the `predicted_` columns, which are empty unless the status is ok.
KeyValues result_columns(const Prediction& prediction);

// One prediction for each case, in order. A case that fails does not stop the others.
std::vector<Prediction> predict(const std::vector<Case>& cases,
                                const std::vector<Override>& overrides, const Workers& workers,
                                StyleLibrary styles = {});

// Throws InputError if a table has no rows, or is of a kind that holds no cases.
void check_has_cases(const Table& table);
// The reader's warnings, and those of columns that do not act. Only a sum of rows uses `count`.
std::vector<std::string> warnings_of(const Table& table, bool sums_rows = false);

// Warnings that name the columns which hold something, and are neither keys nor records of a run.
std::vector<std::string> unused_columns(const Table& table);

// The table with the overrides and choices filled in, and the result columns added.
Table with_predictions(Table table, const std::vector<Prediction>& predictions,
                       const std::vector<Override>& overrides);

}  // namespace tilesim
