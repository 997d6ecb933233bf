#include "sim/report/sweep_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/report/table_spool.hpp"
#include "sim/sweep/splits.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kSweptRowsAtOnce = 64;

// One column of the text, surveyed over all the rows.
struct TextColumn {
  std::string heading;
  std::size_t place = 0;
  bool always = false;
  bool has_cells = false;
  // Among the rows that were simulated.
  std::optional<std::string> first{};
  bool differs = false;

  void survey(const std::string& cell, bool simulated) {
    has_cells = has_cells || !cell.empty();
    if (simulated) {
      differs = differs || first.value_or(cell) != cell;
      first = cell;
    }
  }
};

std::vector<TextColumn> text_columns(const Exploration& outline,
                                     const std::vector<std::string>& shown) {
  constexpr std::string_view kPredicted = "predicted_";
  std::vector<TextColumn> columns;
  const auto add = [&](const std::string& column, std::size_t skipped, bool always) {
    const std::optional<std::size_t> place = outline.table.find_column(column);
    const std::string heading = column.substr(skipped);
    if (place && std::ranges::count(columns, heading, &TextColumn::heading) == 0 &&
        std::ranges::count(columns, *place, &TextColumn::place) == 0) {
      columns.push_back({heading, *place, always});
    }
  };
  for (const std::string& column : outline.table.columns) {
    // The key that fills a fixed area is an input too.
    if (std::ranges::count(outline.varied, column) > 0 || column.starts_with("topology.")) {
      add(column, column.find('.') + 1, true);
    }
  }
  if (!compares_splits(outline)) {
    add(outline.time_column, 0, true);
  }
  for (const Exploration::Objective& objective : outline.objectives) {
    add(objective.column, 0, true);
  }
  add("cost", 0, true);
  add("pareto", 0, true);
  for (const std::string& column : shown) {
    add(column, 0, false);
  }
  add("reason", 0, true);
  for (TextColumn& column : columns) {
    column.heading.erase(0, column.heading.starts_with(kPredicted) ? kPredicted.size() : 0);
  }
  return columns;
}

TableRow cells_at(const SweepRows::Row& row, const std::vector<std::size_t>& places) {
  TableRow chosen;
  for (const std::size_t place : places) {
    chosen.cells.push_back(row[place]);
  }
  return chosen;
}

// The cells at `places`, under `headings`.
void write_swept_rows(const SweepRows& rows, const std::vector<std::string>& headings,
                      const std::vector<std::size_t>& places, Format format, const Sink& sink) {
  const Table empty{.file = "", .columns = headings};
  TableSpool spool;
  Table batch = empty;
  rows.for_each([&](const SweepRows::Row& row) {
    if (format == Format::Text && rows.is_left_out(row)) {
      return;
    }
    if (batch.rows.size() == kSweptRowsAtOnce) {
      spool.add(std::exchange(batch, empty));
    }
    batch.rows.push_back(cells_at(row, places));
  });
  spool.add(std::move(batch));
  spool.write(format, sink);
}

// The rows on the front once more, from the fastest for a user.
std::string describe_best_splits(const SweepRows& rows, const std::vector<std::string>& headings,
                                 const std::vector<std::size_t>& places) {
  const Table& all = rows.outline().table;
  std::multimap<double, TableRow, std::greater<>> front;
  rows.for_each([&](const SweepRows::Row& row) {
    if (double rate = 0;
        all.cell({row}, "pareto") == "1" && parse(all.cell({row}, kUserRateColumn), rate)) {
      front.emplace(rate, cells_at(row, places));
    }
  });
  Table table{.file = "", .columns = headings};
  for (auto& [rate, row] : front) {
    table.rows.push_back(std::move(row));
  }
  return front.empty() ? ""
                       : "The Pareto front, from the fastest for a user\n" + aligned(table) + "\n";
}

void write_sweep_text(const SweepRows& rows, const std::vector<std::string>& shown,
                      const Sink& sink) {
  const Exploration& outline = rows.outline();
  std::vector<TextColumn> columns = text_columns(
      outline,
      compares_splits(outline) ? std::vector<std::string>{"devices", "prefill_us"} : shown);
  const std::size_t reason = columns.back().place;
  rows.for_each([&](const SweepRows::Row& row) {
    for (TextColumn& column : columns) {
      column.survey(rows.is_left_out(row) ? "" : row[column.place], row[reason].empty());
    }
  });
  std::vector<std::string> headings;
  std::vector<std::size_t> places;
  std::vector<std::string> constants;
  for (const TextColumn& column : columns) {
    if (column.has_cells && (column.always || column.differs)) {
      headings.push_back(column.heading);
      places.push_back(column.place);
    } else if (column.first && !column.first->empty()) {
      constants.push_back(fmt::format("{} {}", column.heading, *column.first));
    }
  }
  sink(printable(outline.title) + "\n\n");
  write_swept_rows(rows, headings, places, Format::Text, sink);
  sink("\n");
  if (compares_splits(outline)) {
    sink(describe_best_splits(rows, headings, places));
  }
  if (!constants.empty()) {
    sink(wrapped(fmt::format("At every point: {}.", joined(constants)), 0) + '\n');
  }
  for (const std::string& note : outline.notes) {
    sink(wrapped(note, 0) + '\n');
  }
}

}  // namespace

void write_sweep(const SweepRows& rows, const std::vector<std::string>& shown, Format format,
                 const Sink& sink) {
  if (format == Format::Text) {
    write_sweep_text(rows, shown, sink);
    return;
  }
  const std::vector<std::string>& columns = rows.outline().table.columns;
  std::vector<std::size_t> places(columns.size());
  std::iota(places.begin(), places.end(), 0);
  write_swept_rows(rows, columns, places, format, sink);
}

}  // namespace tilesim
