#include "sim/sweep/sweep_rows.hpp"

#include <fmt/core.h>

#include <cmath>

#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/explore/cases.hpp"
#include "sim/explore/cells.hpp"
#include "sim/sweep/splits.hpp"

namespace tilesim {
namespace {

constexpr Count kReasonsShown = 3;

Exploration with_usual_objectives(Exploration outline) {
  if (outline.objectives.empty() && compares_splits(outline)) {
    outline.objectives = {{kUserRateColumn, true}, {kDeviceRateColumn, true}};
  }
  return outline;
}

}  // namespace

SweepRows::SweepRows(const Sweep& sweep, const Journal& journal)
    : journal_(journal),
      outline_(with_usual_objectives(sweep.outline())),
      status_(outline_.table.find_column("status").value()),
      front_(outline_.objectives, outline_.table.columns) {
  take_stock();
  if (!outline_.objectives.empty()) {
    outline_.table.columns.emplace_back("pareto");
    describe_front();
  }
  outline_.notes.emplace_back(kEstimatesNote);
  if (sweep.is_shard()) {
    outline_.table.columns.emplace_back(kLabelColumn);
    label_ = sweep.label();
  }
}

bool SweepRows::is_ok(const Row& row) const {
  return row[status_] == name_of(Status::Ok);
}

bool SweepRows::is_left_out(const Row& row) const {
  const std::optional<std::size_t> cause = outline_.table.find_column(kLeftOutColumn);
  return cause && !row[*cause].empty();
}

void SweepRows::take_stock() {
  const Table& table = outline_.table;
  TableRow fastest;
  double least = HUGE_VAL;
  SplitTally splits(outline_);
  Count failed = 0;
  for (Count place = 0; place < size(); ++place) {
    const TableRow row{journal_.row(place)};
    if (splits.offer(row)) {
      ++left_out_;
      continue;
    }
    if (!is_ok(row.cells)) {
      if (++failed <= kReasonsShown) {
        warnings_.push_back(fmt::format("at {}: {}", describe_cells(table, row, outline_.varied),
                                        table.cell(row, "reason")));
      }
      continue;
    }
    ++simulated_;
    front_.offer(row.cells);
    if (double time = 0; parse(table.cell(row, outline_.time_column), time) && time < least) {
      least = time;
      fastest = row;
    }
  }
  if (failed > kReasonsShown) {
    warnings_.push_back(
        fmt::format("{} cannot run; each row has its reason.", counted(failed, "point")));
  }
  std::vector<std::string>& notes = outline_.notes;
  notes.push_back(
      fmt::format("{}: {} simulated{}{}.", counted(size(), "point"), with_commas(simulated_),
                  left_out_ > 0 ? fmt::format(", {} left out", with_commas(left_out_)) : "",
                  failed > 0 ? fmt::format(", {} cannot run", with_commas(failed)) : ""));
  if (compares_splits(outline_)) {
    std::ranges::copy(splits.winners(), std::back_inserter(notes));
  }
  if (notes.size() == 1 && !fastest.cells.empty()) {
    notes.push_back(fmt::format("Fastest: {}, in {:.3f} us.",
                                describe_cells(table, fastest, outline_.varied), least));
  }
  std::ranges::copy(splits.causes(), std::back_inserter(simulated_ > 0 ? notes : warnings_));
  if (fastest.cells.empty()) {
    return;
  }
  // The fastest split has one sequence, so some options cannot act on it.
  const TableRow& typical = compares_splits(outline_) && !splits.best_for_device().cells.empty()
                                ? splits.best_for_device()
                                : fastest;
  for (const char* column : {"predicted_notes", "notes"}) {
    if (const std::string_view own = table.cell(typical, column); !own.empty()) {
      notes.emplace_back(own);
    }
  }
}

void SweepRows::describe_front() {
  Count marked = 0;
  for_each([&](const Row& row) { marked += row.back() == "1" ? 1 : 0; });
  std::vector<std::string> names;
  names.reserve(outline_.objectives.size());
  for (const Exploration::Objective& objective : outline_.objectives) {
    names.push_back((objective.maximise ? "most " : "least ") + objective.column);
  }
  if (marked > 0) {
    outline_.notes.insert(
        outline_.notes.begin() + 1,
        fmt::format("The Pareto front of {} has {}.", joined(names), counted(marked, "point")));
  } else if (simulated_ > 0) {
    warnings_.push_back(fmt::format(
        "--pareto: no row has a number for each of {}, so none is marked.", joined(names)));
  }
}

void SweepRows::for_each(const std::function<void(const Row&)>& visit) const {
  for (Count place = 0; place < size(); ++place) {
    Row row = journal_.row(place);
    if (!outline_.objectives.empty()) {
      row.emplace_back(is_ok(row) && front_.holds(row) ? "1" : "0");
    }
    if (!label_.empty()) {
      row.push_back(label_);
    }
    visit(row);
  }
}

Exploration SweepRows::whole() const {
  Exploration all = outline_;
  for_each([&](const Row& row) { all.table.rows.push_back({row}); });
  return all;
}

}  // namespace tilesim
