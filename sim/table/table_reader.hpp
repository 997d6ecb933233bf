#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "sim/table/csv_scanner.hpp"
#include "sim/table/layout.hpp"
#include "sim/table/numbers.hpp"
#include "sim/table/table.hpp"

namespace tilesim {

inline constexpr std::size_t kMaxTableBytes = std::size_t{256} << 20;

// Reads a table as people and tools save it, some rows at a time, so that only its text is held.
class TableReader {
 public:
  // `text` is UTF-8. Throws InputError for any fault that is not just one row's.
  TableReader(std::string text, const std::string& file);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  // Of the whole file.
  std::size_t row_count() const { return row_count_; }
  bool done() const { return rows_read_ == row_count_; }

  // The next rows in tilesim's terms. A column that is derived may be missing where it is empty.
  // Headings and totals are left out, so the last part may have no rows.
  Table read(std::size_t most_rows);

 private:
  void read_header();
  void check_header(std::size_t line);
  void read_units();
  void survey();
  std::optional<TableRow> next_row(CsvScanner& scanner) const;
  void fit_to_header(TableRow& row) const;

  std::string text_;
  TableLayout layout_;
  CsvScanner scanner_;
  NumberMarks marks_;
  Table header_;
  // As written, with any trailing empty cells.
  std::vector<std::string> written_header_;
  // From a row below the header, if there is one.
  std::vector<std::string> units_;
  std::size_t row_count_ = 0;
  std::size_t rows_read_ = 0;
};

}  // namespace tilesim
