#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tilesim {

// Where a table's header is, below any title or log, and what separates its cells.
struct TableLayout {
  std::size_t offset = 0;
  std::size_t line = 1;
  char separator = ',';
  // How many of its names are keys, or the columns of a tool that tilesim knows.
  std::size_t known_names = 0;
};

// Without two known names on a line, the header is the first line that is no comment.
TableLayout find_layout(std::string_view text);

// Tells a table from a YAML or JSON file.
bool is_table(std::string_view text);

// Excel's `sep=;`, or a line of a profiler's log.
bool is_noise(std::string_view line);

}  // namespace tilesim
