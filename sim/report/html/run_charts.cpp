#include "sim/report/html/run_charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "sim/base/text.hpp"

namespace tilesim {
namespace {

using Json = Page::Json;

// About 2.5 MB in the page.
constexpr std::size_t kMostTileParts = 70'000;
constexpr std::size_t kMostTileMaps = 4;

double with_decimals(double number, int decimals) {
  const double factor = std::pow(10, decimals);
  return std::round(number * factor) / factor;
}

// Slices are written as whole ticks, which are coarser in a long run to keep the numbers short.
Time tick_of(Time length) {
  return length < std::chrono::microseconds(20) ? Time(10) : Time(1000);
}

// In a row, each column has two digits: its longest state, and that one's share in tenths.
Json grid_fields(const StateGrid& grid) {
  const auto columns = static_cast<std::size_t>(grid.columns());
  std::vector<std::string> rows(grid.cells().size() / columns);
  std::vector<StateGrid::Cell> totals(columns);
  for (std::size_t index = 0; index < grid.cells().size(); ++index) {
    const StateGrid::Cell& cell = grid.cells()[index];
    const auto longest = std::ranges::max_element(cell.rbegin(), cell.rend());
    const auto tenths = std::lround(10 * ratio(*longest, std::reduce(cell.begin(), cell.end())));
    rows[index / columns] += fmt::format("{}{:x}", cell.rend() - longest - 1, tenths);
    StateGrid::Cell& total = totals[index % columns];
    std::ranges::transform(total, cell, total.begin(), std::plus());
  }
  Json shares = Json::array();
  for (const StateGrid::Cell& total : totals) {
    const Time whole = std::reduce(total.begin(), total.end());
    Json& column = shares.emplace_back(Json::array());
    for (const Time part : total) {
      column.push_back(with_decimals(100 * ratio(part, whole), 1));
    }
  }
  return {{"pes_per_row", grid.pes_per_row()},
          {"column_length", microseconds(grid.column_length())},
          {"rows", rows},
          {"shares", shares}};
}

void add_counters(Json& chart, const Machine& machine, const std::vector<Sample>& samples) {
  const auto add = [&](const char* name, const char* unit, auto value_of) {
    Json values = Json::array();
    for (const Sample& sample : samples) {
      values.push_back(with_decimals(value_of(sample), 1));
    }
    chart["counters"].push_back({{"name", name}, {"unit", unit}, {"values", values}});
  };
  add("memory", "GB/s", [](const Sample& sample) { return sample.memory_rate / kGiga; });
  if (machine.has_cache()) {
    add("L2 reads", "GB/s", [](const Sample& sample) { return sample.cache_rate / kGiga; });
  }
  add("clock", "MHz", [](const Sample& sample) { return sample.clock.real() / kMega; });
  Json& times = chart["sample_times"] = Json::array();
  for (const Sample& sample : samples) {
    if (times.empty()) {
      times.push_back(microseconds(sample.from));
    }
    times.push_back(microseconds(sample.to));
  }
}

Json track_fields(std::vector<Slice> slices, Time tick, Json& labels) {
  std::ranges::stable_sort(slices, {}, &Slice::from);
  std::vector<Count> triples;
  std::vector<Count> numbers;
  Count last_start = 0;
  for (const Slice& slice : slices) {
    const Count start = slice.from / tick;
    triples.insert(triples.end(), {start - std::exchange(last_start, start),
                                   slice.to / tick - start, slice.label->id});
    numbers.push_back(slice.number);
    if (Json& label = labels[static_cast<std::size_t>(slice.label->id)]; label.is_null()) {
      label = {{"name", slice.label->name}, {"state", static_cast<int>(slice.label->state)}};
    }
  }
  const Track& track = *slices.front().track;
  Json fields{{"name", track.name}, {"kind", name_of(track.kind)}, {"slices", triples}};
  if (std::ranges::max(numbers) >= 0) {
    fields["numbers"] = numbers;
  }
  return fields;
}

void add_detailed_pes(Json& chart, const SliceStore& store, Time tick) {
  Json labels = Json::array();
  Json detailed = Json::array();
  for (const std::vector<Slice>& slices : store.pes()) {
    std::map<std::pair<int, int>, std::vector<Slice>> by_track;
    for (const Slice& slice : slices) {
      by_track[{slice.track->order, slice.track->id}].push_back(slice);
    }
    Json tracks = Json::array();
    for (auto& [order, of_track] : by_track) {
      tracks.push_back(track_fields(std::move(of_track), tick, labels));
    }
    if (!slices.empty()) {
      detailed.push_back({{"pe", slices.front().track->member}, {"tracks", std::move(tracks)}});
    }
  }
  chart["tick"] = microseconds(tick);
  chart["labels"] = std::move(labels);
  chart["detailed"] = std::move(detailed);
}

Json moment_fields(const ArrowEnd& moment) {
  return {{"pe", moment.track->member},
          {"track", moment.track->name},
          {"time", microseconds(moment.time)}};
}

std::string timeline_caption(const SliceStore& store, Count detailed, Count pes) {
  std::string caption =
      "Each PE's main state at each moment, paler where others share it. Click or drag to choose "
      "what the pipeline below shows.";
  if (!store.arrows().empty()) {
    caption += " Arrows run from a lock's setter to its waiter.";
  }
  if (store.arrows_left_out() > 0) {
    caption += fmt::format(" Only the first {} are kept.", with_commas(std::ssize(store.arrows())));
  }
  if (detailed < pes) {
    caption +=
        fmt::format(" The pipelines of {} of the {} PEs are kept; --trace-pes chooses others.",
                    detailed, with_commas(pes));
  }
  if (store.cut_at()) {
    caption += fmt::format(" The pipeline stops near {} µs; --trace-window chooses another span.",
                           rounded_text(microseconds(*store.cut_at())));
  }
  return caption;
}

void add_tile_map(Page& page, const PeSet& pes, const ResultTiles& result, bool is_complete) {
  const Tensor& tensor = *result.tensor;
  Json tiles = Json::array();
  std::size_t parts = 0;
  Count split = 0;
  for (const WrittenTile& tile : result.tiles) {
    split += tile.parts.size() > 1 ? 1 : 0;
    parts += tile.parts.size();
    if (parts > kMostTileParts) {
      continue;
    }
    Json& fields =
        tiles.emplace_back(Json{tile.matrix, tile.offset.row, tile.offset.column, tile.extent.rows,
                                tile.extent.columns, with_decimals(microseconds(tile.written), 3)});
    for (const TilePart& part : tile.parts) {
      fields.push_back({part.member, part.block, part.mmas});
    }
  }
  std::string caption = counted(std::ssize(result.tiles), "tile");
  caption +=
      split == 0
          ? ", each from one block."
          : fmt::format(", {} of them split among blocks, with a stripe for each block's share.",
                        with_commas(split));
  if (!is_complete || tiles.size() < result.tiles.size()) {
    caption = fmt::format("There are too many to draw; these are the first {}.",
                          with_commas(std::ssize(tiles)));
  }
  page.add_section(fmt::format("Which PE computed which tile of {}", tensor.name),
                   caption + " Point at one to see all the work of its PE.", Page::Width::Half);
  page.add_chart({{"type", "tiles"},
                  {"tensor", tensor.name},
                  {"matrices", tensor.batch},
                  {"rows", tensor.extent.rows},
                  {"columns", tensor.extent.columns},
                  {"pes", pes.size()},
                  {"tiles", std::move(tiles)}});
}

}  // namespace

void add_timeline(Page& page, const Topology& topology, const PeSet& pes,
                  const Recording& recording) {
  const SliceStore& store = recording.slices;
  Json chart{{"type", "timeline"},
             {"length", microseconds(recording.length)},
             {"grid", grid_fields(recording.grid)},
             {"launches", Json::array()},
             {"arrows", Json::array()}};
  for (int member = 0; member < pes.size(); ++member) {
    chart["pes"].push_back(member_name(topology.floorplan, pes, member));
  }
  for (const Slice& launch : store.launches()) {
    chart["launches"].push_back({{"name", launch.label->name},
                                 {"from", microseconds(launch.from)},
                                 {"to", microseconds(launch.to)}});
  }
  for (const Arrow& arrow : store.arrows()) {
    chart["arrows"].push_back(
        {{"from", moment_fields(arrow.from)}, {"to", moment_fields(arrow.to)}});
  }
  add_counters(chart, topology.machine, store.samples());
  add_detailed_pes(chart, store, tick_of(recording.length));
  page.add_section("Timeline", timeline_caption(store, std::ssize(chart["detailed"]), pes.size()));
  page.add_chart(std::move(chart));
}

void add_tile_maps(Page& page, const PeSet& pes, const TileOrigins& origins) {
  const std::vector<ResultTiles> results = origins.results();
  for (std::size_t index = 0; index < std::min(results.size(), kMostTileMaps); ++index) {
    add_tile_map(page, pes, results[index], origins.is_complete());
  }
}

}  // namespace tilesim
