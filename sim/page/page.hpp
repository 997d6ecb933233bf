#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tilesim {

struct Drawing;

// A figure at the top of a page, such as {"Time", "66.04", "µs", "111,216 cycles"}.
struct Headline {
  std::string label;
  std::string value;
  std::string unit{};
  std::string detail{};
};

struct Column {
  std::string key;
  std::string label;
  std::string unit{};
  // Numbers are shown times this.
  double scale = 1;
  bool more_is_better = false;
  // Optional: its distinct values in order, where each lies on an axis, and the theme's name for
  // the colour of each.
  std::vector<nlohmann::ordered_json> levels{};
  std::vector<double> magnitudes{};
  std::vector<std::string> colours{};
};

// One HTML file that needs nothing else. All text that it is given stays text.
class Page {
 public:
  using Json = nlohmann::ordered_json;
  enum class Width { Full, Half };

  Page(std::string command, std::string title, std::string subtitle);

  void add_headline(const Headline& headline);
  void add_verdict(const std::string& label, const std::string& text);
  void add_note(const std::string& text);

  // `rows` is an array of objects. Returns the number by which charts name them as their `data`.
  int add_data(const Json& rows, const std::vector<Column>& columns);

  // What follows goes into the latest section.
  void add_section(const std::string& title, const std::string& caption, Width width = Width::Full);
  // Besides its `type` and `data`, a chart names columns by their keys; [] marks a list. Hovering
  // shows its `details[]`, or else all columns.
  //   bars     category, value; optionally colour, most (the axis's end), upright
  //   lines    inputs[], measures[]: menus choose; of rows at one point, the best is drawn
  //   heat     the same
  //   scatter  x[], y[]; optionally colour, front (joins the rows that none beats), ringed (a
  //            column of 0 or 1), labels[] (beside the rings, after the colour), joined (a line for
  //            each colour), agreement (a band around y = x)
  //   spread   category, value, band (shaded on both sides of 0)
  //   table    optionally columns[], rows (how many at first)
  // A roofline, a timeline and tiles carry their own data; see their scripts.
  void add_chart(Json chart);
  void add_drawings(const std::vector<Drawing>& drawings);
  void add_printout(const std::string& text);

  std::string html() const;

 private:
  std::string command_;
  std::string title_;
  std::string subtitle_;
  std::string headlines_;
  std::string remarks_;
  std::vector<std::string> sections_;
  Json content_{{"data", Json::array()}, {"charts", Json::array()}};
};

// Four significant digits, or a whole number with commas from 1,000 up.
std::string rounded_text(double number);

}  // namespace tilesim
