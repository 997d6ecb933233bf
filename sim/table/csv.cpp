#include "sim/table/csv.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

namespace tilesim {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[noreturn]] void fail(const std::string& file, std::size_t line, const std::string& problem) {
  throw TableError(file + ":" + std::to_string(line) + ": " + problem);
}

class CsvScanner {
 public:
  CsvScanner(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  bool done() const { return rest_.empty(); }

  TableRow next_row() {
    TableRow row{.cells = {}, .line = line_};
    row.cells.push_back(next_cell());
    while (take(',')) {
      row.cells.push_back(next_cell());
    }
    take('\r');
    take('\n');
    ++line_;
    return row;
  }

 private:
  bool take(char expected) {
    const bool found = rest_.starts_with(expected);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
  }

  std::string next_cell() {
    skip_blanks();
    if (take('"')) {
      return quoted_cell();
    }
    const std::string_view cell = rest_.substr(0, rest_.find_first_of(",\r\n"));
    rest_.remove_prefix(cell.size());
    return std::string(cell.substr(0, cell.find_last_not_of(" \t") + 1));
  }

  std::string quoted_cell() {
    std::string cell;
    while (true) {
      const std::size_t quote = rest_.find('"');
      if (quote == std::string_view::npos) {
        fail(file_, line_, "a quoted cell never ends. Add the closing quote.");
      }
      cell += rest_.substr(0, quote);
      rest_.remove_prefix(quote + 1);
      if (!take('"')) {
        break;
      }
      cell += '"';
    }
    line_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
    skip_blanks();
    if (!rest_.empty() && rest_.find_first_of(",\r\n") != 0) {
      fail(file_, line_, "text follows a closing quote. Separate cells with commas.");
    }
    return cell;
  }

  std::string_view rest_;
  const std::string& file_;
  std::size_t line_ = 1;
};

std::size_t size_without_trailing_blanks(const std::vector<std::string>& cells) {
  std::size_t size = cells.size();
  while (size > 0 && cells[size - 1].empty()) {
    --size;
  }
  return size;
}

void take_header(Table& table, TableRow header) {
  header.cells.resize(size_without_trailing_blanks(header.cells));
  if (header.cells.size() == 1 && header.cells[0].find_first_of(";\t") != std::string::npos) {
    fail(table.file, header.line, "columns are separated by semicolons or tabs. Use commas.");
  }
  std::set<std::string> seen;
  for (const std::string& name : header.cells) {
    if (!name.empty() && !seen.insert(column_key(name)).second) {
      fail(table.file, header.line, "the column '" + name + "' appears twice. Keep one.");
    }
  }
  table.columns = std::move(header.cells);
}

void take_row(Table& table, TableRow row) {
  const std::size_t width = table.columns.size();
  if (row.cells.size() < width || size_without_trailing_blanks(row.cells) > width) {
    row.defect = "the row has " + std::to_string(row.cells.size()) + " fields and the header has " +
                 std::to_string(width) + ". Give one field a column, empty if absent.";
  }
  row.cells.resize(width);
  table.rows.push_back(std::move(row));
}

bool is_formula(const std::string& cell) {
  if (cell.find_first_of("=+-@\t\r") != 0) {
    return false;
  }
  char* end = nullptr;
  std::strtod(cell.c_str(), &end);
  return *end != '\0';
}

std::string escaped(const std::string& cell) {
  std::string text = is_formula(cell) ? "'" + cell : cell;
  if (text.find_first_of(",\"\r\n") == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char letter : text) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

}  // namespace

Table parse_csv(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    fail(file, 1, "this is not UTF-8 text. Save it as CSV in UTF-8.");
  }
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  Table table{.file = file, .columns = {}};
  for (CsvScanner scanner(text, file); !scanner.done();) {
    TableRow row = scanner.next_row();
    if (size_without_trailing_blanks(row.cells) == 0) {
      continue;
    }
    if (table.columns.empty()) {
      take_header(table, std::move(row));
    } else {
      take_row(table, std::move(row));
    }
  }
  if (table.columns.empty()) {
    fail(file, 1, "the table is empty. It needs a header row, such as m,n,k.");
  }
  return table;
}

Table read_csv(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
    if (text.size() > kMaxFileBytes) {
      throw TableError(path + ": the table is over the limit of 256 MiB. Split it.");
    }
  }
  if (!stream.eof()) {
    throw TableError(path + ": cannot be read: " + std::strerror(errno) + ".");
  }
  return parse_csv(text, path);
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    line += index == 0 ? "" : ",";
    line += escaped(cells[index]);
  }
  return line + '\n';
}

std::string to_csv(const Table& table) {
  std::string text = csv_line(table.columns);
  for (const TableRow& row : table.rows) {
    text += csv_line(row.cells);
  }
  return text;
}

}  // namespace tilesim
