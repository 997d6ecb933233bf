#include "sim/report/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/base/text.hpp"
#include "sim/report/column_layout.hpp"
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
  ColumnLayout layout(table.columns);
  for (const TableRow& row : table.rows) {
    layout.measure(row.cells);
  }
  std::string text = layout.line(table.columns);
  for (const TableRow& row : table.rows) {
    text += layout.line(row.cells);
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
