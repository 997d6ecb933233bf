#include "sim/table/layout.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "sim/base/spellings.hpp"

namespace tilesim {
namespace {

// A profiler's log can stand above its table.
constexpr std::size_t kSearchedBytes = std::size_t{2} << 20;
// A title such as "Sweep of m, n, k" looks like a header until a better one follows.
constexpr std::size_t kLinesOfDoubt = 10;
constexpr std::size_t kFewestKnownNames = 2;

// Bars are looked for only so that they can be refused by name.
constexpr std::string_view kSeparators = ",;\t|";

constexpr auto kToolsColumns = std::to_array<std::string_view>(
    {"layer", "layername", "ifmapheight", "ifmapwidth", "filterheight", "filterwidth", "provider",
     "operationkind", "processid", "kernelname", "metricname", "probe", "value", "unit", "case"});

std::size_t count_known_names(std::string_view line, char separator) {
  constexpr std::size_t kLongestName = 64;
  std::set<std::string> known;
  while (!line.empty()) {
    const std::string_view cell = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
    if (cell.empty() || cell.size() > kLongestName) {
      continue;
    }
    // Units such as ms are known names too, and fill whole rows.
    const std::string name = squeezed(cell);
    if (const std::optional<ColumnMeaning> meaning = meaning_of(name)) {
      known.emplace(meaning->key);
    } else if (std::ranges::count(kToolsColumns, name) > 0) {
      known.insert(name);
    }
  }
  return known.size();
}

std::string_view line_at(std::string_view text, std::size_t offset) {
  return text.substr(offset, text.find_first_of("\r\n", offset) - offset);
}

std::size_t after_line(std::string_view text, std::size_t offset) {
  const std::size_t end = offset + line_at(text, offset).size();
  return std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
}

bool is_comment(std::string_view line) {
  return line.starts_with('#') || line.starts_with("\"#");
}

TableLayout layout_of_line(std::string_view line, std::size_t offset, std::size_t number) {
  TableLayout best{offset, number};
  std::ptrdiff_t most_cells = 0;
  for (const char separator : kSeparators) {
    const std::ptrdiff_t cells = std::ranges::count(line, separator);
    const std::size_t known = cells == 0 ? 0 : count_known_names(line, separator);
    if (known > best.known_names || (known == best.known_names && cells > most_cells)) {
      best = {offset, number, separator, known};
      most_cells = cells;
    }
  }
  return best;
}

}  // namespace

bool is_noise(std::string_view line) {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"sep=", "\"sep=", "==PROF==", "==WARNING==", "==ERROR=="});
  return std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return line.starts_with(start); });
}

TableLayout find_layout(std::string_view text) {
  text = text.substr(0, kSearchedBytes);
  std::optional<TableLayout> first;
  std::optional<TableLayout> best;
  std::size_t number = 1;
  for (std::size_t offset = 0;
       offset < text.size() && (!best || number <= best->line + kLinesOfDoubt);
       offset = after_line(text, offset), ++number) {
    const std::string_view line = line_at(text, offset);
    if (line.find_first_not_of(",; \t") == std::string_view::npos || is_noise(line)) {
      continue;
    }
    const TableLayout layout = layout_of_line(line, offset, number);
    if (!first && !is_comment(line)) {
      first = layout;
    }
    // NumPy writes its header as a comment, but a comment can also describe the header below it.
    const bool beats_best = !best || layout.known_names > best->known_names ||
                            (layout.known_names == best->known_names &&
                             is_comment(line_at(text, best->offset)) && !is_comment(line));
    const bool follows_header = best && is_comment(line) && first && first->line <= best->line;
    if (layout.known_names >= kFewestKnownNames && beats_best && !follows_header) {
      best = layout;
    }
  }
  return best.value_or(first.value_or(TableLayout{}));
}

bool is_table(std::string_view text) {
  const TableLayout layout = find_layout(text);
  const auto is_row = [&](std::size_t offset) {
    const std::string_view line = line_at(text, offset);
    return line.find(": ") == std::string_view::npos && !line.ends_with(':') &&
           line.find_first_of(" -{[") != 0;
  };
  const std::size_t below = after_line(text, layout.offset);
  const std::string_view next = line_at(text, below);
  const bool is_remark =
      is_comment(line_at(text, layout.offset)) &&
      (is_comment(next) || next.find(layout.separator) == std::string::npos || !is_row(below));
  return layout.known_names >= kFewestKnownNames && is_row(layout.offset) && !is_remark;
}

}  // namespace tilesim
