#include "validation/measurements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {
namespace {

constexpr std::array kShapeKeys{"m",        "n",     "k",      "batch",   "q_heads",
                                "kv_heads", "seq_q", "seq_kv", "head_dim"};
constexpr std::uint32_t kOneHeldOutIn = 3;

void add(Case one, TopologyPicker& picker, Measurements& measurements) {
  const auto skip = [&](const std::string& why) {
    measurements.skipped.push_back(one.origin() + ": " + why);
  };
  const std::string gpu(one.table->cell(*one.row, "gpu"));
  const Readings readings = readings_of(*one.table, *one.row);
  if (!one.row->defect.empty()) {
    skip(one.row->defect);
  } else if (!readings[Reading::Duration]) {
    skip(fmt::format("time_us is '{}', but must be a number above 0.",
                     printable(one.table->cell(*one.row, "time_us"))));
  } else if (one.topology = picker.pick(gpu, measurements.warnings); one.topology == nullptr) {
    skip(fmt::format("no bundled topology is for the gpu '{}'. Name one with -t.", printable(gpu)));
  } else {
    measurements.cases.push_back(one);
    measurements.readings.push_back(readings);
  }
}

}  // namespace

std::string shape_of(const Table& table, const TableRow& row) {
  std::vector<std::string> sizes;
  for (const char* key : kShapeKeys) {
    if (const std::string_view cell = table.cell(row, key); !cell.empty()) {
      sizes.emplace_back(cell);
    }
  }
  return joined(sizes, "x");
}

bool is_held_out(const Table& table, const TableRow& row) {
  // FNV-1a, which unlike std::hash is the same everywhere.
  std::uint32_t hash = 2166136261U;
  for (const char letter : shape_of(table, row)) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  }
  return hash % kOneHeldOutIn == 0;
}

Measurements select_measurements(const std::vector<Table>& tables, TopologyPicker& picker,
                                 Shapes shapes, Count stride) {
  Measurements measurements;
  std::map<std::string, Count> seen;
  for (const Table& table : tables) {
    if (!table.find_column("time_us")) {
      throw InputError(fmt::format(
          "{}:1: there is no time_us column. Use `tilesim predict` for cases without timings.",
          table.file));
    }
    std::ranges::copy(misspelt_columns(table), std::back_inserter(measurements.warnings));
    for (const TableRow& row : table.rows) {
      const bool wanted =
          shapes == Shapes::All || is_held_out(table, row) == (shapes == Shapes::HeldOut);
      if (wanted && seen[std::string(table.cell(row, "kernel"))]++ % stride == 0) {
        add({&table, &row}, picker, measurements);
      }
    }
  }
  return measurements;
}

}  // namespace tilesim
