#include "sim/report/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/base/text.hpp"
#include "sim/table/csv.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kTerminalWidth = 100;

// Only JSON's own spelling counts, so that a label such as "007" stays text.
Json typed(const std::string& cell) {
  if (cell.empty()) {
    return nullptr;
  }
  Json number = Json::parse(cell.find_first_of("-0123456789") == 0 ? cell : "", nullptr, false);
  return number.is_number() ? std::move(number) : Json(cell);
}

bool looks_numeric(const std::string& cell) {
  return cell.find_first_not_of("0123456789+-.,%") == std::string::npos;
}

void flatten(const Json& value, const std::string& path, Table& table) {
  if (value.is_structured() && !(value.is_array() && (value.empty() || value[0].is_string()))) {
    for (const auto& [key, item] : value.items()) {
      flatten(item, path.empty() ? key : fmt::format("{}.{}", path, key), table);
    }
    return;
  }
  table.columns.push_back(path);
  std::string& cell = table.rows[0].cells.emplace_back();
  if (value.is_array()) {
    cell = joined(value.get<std::vector<std::string>>(), " ");
  } else if (!value.is_null()) {
    cell = value.is_string() ? value.get<std::string>() : value.dump();
  }
}

}  // namespace

std::string render(const Document& document, Format format) {
  if (format == Format::Json) {
    return document.json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return format == Format::Csv ? to_csv(document.table) : document.text;
}

std::string aligned(const Table& table) {
  std::vector<std::size_t> widths;
  std::vector<bool> numeric;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    widths.push_back(table.columns[column].size());
    numeric.push_back(true);
    for (const TableRow& row : table.rows) {
      widths.back() = std::max(widths.back(), row.cells[column].size());
      numeric.back() = numeric.back() && looks_numeric(row.cells[column]);
    }
  }
  std::string text;
  const auto add_line = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths[column] - cells[column].size(), ' ');
      const std::string cell = printable(cells[column]);
      line += numeric[column] ? padding + cell : cell + padding;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  add_line(table.columns);
  for (const TableRow& row : table.rows) {
    add_line(row.cells);
  }
  return text;
}

Json rows_as_json(const Table& table) {
  Json rows = Json::array();
  for (const TableRow& row : table.rows) {
    Json& object = rows.emplace_back(Json::object());
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      object[table.columns[column]] = typed(row.cells[column]);
    }
  }
  return rows;
}

Table flattened(const Json& object) {
  Table table{.file = "", .columns = {}, .rows = {TableRow{}}};
  flatten(object, "", table);
  return table;
}

std::string with_prefix(double amount, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  constexpr double kRoundsToThousand = 999.5;
  std::size_t power = 0;
  for (; amount >= kRoundsToThousand && power + 1 < kPrefixes.size(); ++power) {
    amount /= 1000;
  }
  return fmt::format("{:.3g} {}{}", amount, kPrefixes[power], unit);
}

std::string wrapped(std::string_view text, std::size_t indent) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string& word : split(text, " ")) {
    if (column > indent && column + 1 + word.size() > kTerminalWidth) {
      lines += '\n' + std::string(indent, ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += printable(word);
    column += word.size();
  }
  return lines;
}

}  // namespace tilesim
