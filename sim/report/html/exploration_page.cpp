#include "sim/report/html/exploration_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/explore/cells.hpp"
#include "sim/page/page.hpp"
#include "sim/report/document.hpp"
#include "sim/report/html/point_columns.hpp"
#include "sim/sweep/splits.hpp"

namespace tilesim {
namespace {

// About 4 MB in the page.
constexpr Count kMostDrawnPoints = 10'000;
constexpr std::size_t kRankedBars = 10;

// Takes rows one at a time, and keeps a bounded number.
class PointSample {
 public:
  // `size` does not count the points that are left out.
  PointSample(Exploration outline, Count size) : kept_(std::move(outline)), size_(size) {
    kept_.table.rows.clear();
  }

  void offer(const TableRow& row) {
    // Steps of the golden ratio fall in with the period of no varied key.
    const double draw = std::fmod(real(offered_++) * std::numbers::phi, 1.0);
    // A tuning's best come first.
    const bool is_kept =
        std::cmp_less_equal(offered_, kRankedBars) || draw * real(size_) < real(kMostDrawnPoints) ||
        (kept_.table.cell(row, "pareto") == "1" && ++front_size_ <= kMostDrawnPoints);
    if (is_kept) {
      kept_.table.rows.push_back(row);
    }
    if (double time = 0; parse(kept_.table.cell(row, kept_.time_column), time)) {
      ++simulated_;
      slowest_ = std::max(slowest_, time);
      if (time < fastest_) {
        fastest_ = time;
        winner_ = row;
        has_winner_ = is_kept;
      }
    }
  }

  Exploration rows() const {
    Exploration all = kept_;
    if (simulated_ > 0 && !has_winner_) {
      all.table.rows.push_back(winner_);
    }
    return all;
  }

  void add_headlines(Page& page) const {
    if (size_ > kMostDrawnPoints) {
      page.add_note(fmt::format(
          "This page holds a sample of about {} points, with the fastest and the Pareto front.",
          with_commas(kMostDrawnPoints)));
    }
    // Splits have headlines of their own.
    if (compares_splits(kept_)) {
      return;
    }
    if (simulated_ > 0) {
      page.add_headline({"Fastest", rounded_text(fastest_), "µs"});
      page.add_headline({"Slowest simulated", rounded_text(slowest_), "µs",
                         fmt::format("{:.2f} times as long", slowest_ / fastest_)});
    }
    page.add_headline({"Points", with_commas(size_), "", with_commas(simulated_) + " simulated"});
  }

 private:
  Exploration kept_;
  Count size_;
  Count offered_ = 0;
  Count simulated_ = 0;
  Count front_size_ = 0;
  double fastest_ = HUGE_VAL;
  double slowest_ = 0;
  TableRow winner_;
  bool has_winner_ = false;
};

void add_split_chart(Page& page, const Json& rows, const PointColumns& columns, int data) {
  if (std::ranges::count(columns.measures, kUserRateColumn) == 0 ||
      std::ranges::count(columns.measures, kDeviceRateColumn) == 0) {
    return;
  }
  for (const auto& [title, column] : {std::pair{"Fastest for a user", kUserRateColumn},
                                      {"Most from a device", kDeviceRateColumn}}) {
    // Null is less than any number.
    const auto rate = [key = column](const Json& row) { return row.at(key); };
    const Json& best = *std::ranges::max_element(rows, {}, rate);
    page.add_headline({title, rounded_text(best.at(column)), "tokens/s",
                       fmt::format("{}; batch {}", best.at(kSplitColumn).get<std::string>(),
                                   best.at("batch").dump())});
  }
  std::vector<std::string> others = columns.inputs;
  std::erase_if(others, [](const std::string& path) {
    return is_key_of_split(path.substr(path.find('.') + 1));
  });
  page.add_section("Which split serves it best",
                   "Up and to the right is better, and rings mark the Pareto front. These are "
                   "device times of a fixed batch, without queueing or host work.");
  page.add_chart({{"type", "scatter"},
                  {"data", data},
                  {"x", Json::array({kUserRateColumn})},
                  {"y", Json::array({kDeviceRateColumn})},
                  {"front", true},
                  {"ringed", "pareto"},
                  {"colour", kSplitColumn},
                  {"joined", others.size() == 1},
                  {"labels", others},
                  {"details", columns.details}});
}

void add_point_charts(Page& page, const Exploration& points, const PointColumns& columns,
                      int data) {
  const auto add = [&](const char* title, const std::string& caption, Json chart) {
    page.add_section(title, caption, Page::Width::Half);
    chart["data"] = data;
    chart["details"] = columns.details;
    page.add_chart(std::move(chart));
  };
  if (!columns.inputs.empty()) {
    const std::string caption =
        columns.inputs.size() > 2 ? "Each is the best over the keys that are not shown." : "";
    add("Trends", caption,
        {{"type", "lines"}, {"inputs", columns.inputs}, {"measures", columns.measures}});
    if (columns.inputs.size() > 1) {
      add("Heat map", caption,
          {{"type", "heat"}, {"inputs", columns.inputs}, {"measures", columns.measures}});
    }
  }
  if (columns.prices.empty() ||
      (compares_splits(points) && points.objectives.front().column == kUserRateColumn)) {
    return;
  }
  Json chart{{"type", "scatter"}, {"x", columns.prices}, {"y", columns.measures}, {"front", true}};
  std::string caption = "The line joins the points that no other beats on both axes.";
  if (std::ranges::count(columns.all, "pareto", &Column::key) > 0) {
    chart["ringed"] = "pareto";
    caption += " Rings mark the front over all the objectives.";
  }
  if (!columns.inputs.empty() && points.varied.size() > 1) {
    chart["colour"] = columns.inputs.back();
  }
  add("Pareto front", caption, std::move(chart));
}

// `rows` are in the order of their ranks.
void add_ranking(Page& page, const Exploration& points, const Json& rows) {
  Json best = Json::array();
  for (std::size_t index = 0; index < std::min(rows.size(), kRankedBars); ++index) {
    if (const Json& time = rows[index].at(points.time_column); time.is_number()) {
      std::vector<std::string> values;
      for (const std::string& key : points.varied) {
        const std::string_view value = points.table.cell(points.table.rows[index], key);
        values.emplace_back(value.empty() ? "–" : value);
      }
      best.push_back(
          {{"name", fmt::format("{}. {}", index + 1, joined(values))},
           {"point", describe_cells(points.table, points.table.rows[index], points.varied)},
           {"time", time}});
    }
  }
  page.add_section("The fastest", joined(points.varied), Page::Width::Half);
  page.add_chart(
      {{"type", "bars"},
       {"data",
        page.add_data(best, {{"name", "rank"}, {"point", "point"}, {"time", "time", "µs"}})},
       {"details", {"point", "time"}},
       {"category", "name"},
       {"value", "time"}});
}

// That a varied key is absent is one of its values.
Json point_rows(const Exploration& points) {
  Json rows = rows_as_json(points.table);
  for (Json& row : rows) {
    for (const std::string& key : points.varied) {
      if (row[key].is_null()) {
        row[key] = "none";
      }
    }
  }
  return rows;
}

std::string exploration_page(const std::string& command, const PointSample& sample) {
  const Exploration points = sample.rows();
  Page page(command, points.title, points.varied.empty() ? "" : "over " + joined(points.varied));
  if (!points.notes.empty()) {
    page.add_verdict("",
                     compares_splits(points) ? points.notes.front() : joined(points.notes, " "));
  }
  sample.add_headlines(page);
  const Json rows = point_rows(points);
  if (rows.empty()) {
    return page.html();
  }
  if (std::ranges::any_of(rows, [](const Json& row) { return row.at("status") == "pruned"; })) {
    page.add_note(
        "Pruned points have only a least time. With --no-prune, all have a time to draw.");
  }
  const PointColumns columns = point_columns(points, rows);
  const int data = page.add_data(rows, columns.all);
  if (std::ranges::count(columns.measures, points.time_column) > 0) {
    if (compares_splits(points)) {
      add_split_chart(page, rows, columns, data);
      page.add_section("Notes", joined({points.notes.begin() + 1, points.notes.end()}, " "));
    }
    if (points.table.find_column("rank")) {
      add_ranking(page, points, rows);
    }
    add_point_charts(page, points, columns, data);
  }
  page.add_section(
      "Every point",
      "A click on a heading sorts by it." +
          (columns.constants.empty() ? ""
                                     : " The same at all: " + joined(columns.constants, "; ")));
  page.add_chart({{"type", "table"}, {"data", data}});
  return page.html();
}

}  // namespace

std::string sweep_page(const SweepRows& rows) {
  PointSample sample(rows.outline(), rows.size() - rows.left_out());
  rows.for_each([&](const SweepRows::Row& row) {
    if (!rows.is_left_out(row)) {
      sample.offer({row});
    }
  });
  return exploration_page("sweep", sample);
}

std::string tune_page(const Exploration& tuning) {
  PointSample sample(tuning, std::ssize(tuning.table.rows));
  for (const TableRow& row : tuning.table.rows) {
    sample.offer(row);
  }
  return exploration_page("tune", sample);
}

}  // namespace tilesim
