#include "sim/sweep/splits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/text.hpp"
#include "sim/base/values.hpp"
#include "sim/explore/cells.hpp"

namespace tilesim {

bool SplitTally::offer(const TableRow& row) {
  const Table& table = outline_.table;
  constexpr std::array kCauses = names_of(LeftOut{});
  if (const auto* why = std::ranges::find(kCauses, table.cell(row, kLeftOutColumn));
      why != kCauses.end()) {
    if (Cause& cause = causes_[static_cast<std::size_t>(why - kCauses.begin())];
        cause.points++ == 0) {
      cause.example = fmt::format("At {}: {}", describe_cells(table, row, outline_.varied),
                                  table.cell(row, "reason"));
    }
    return true;
  }
  for (Winner& winner : winners_) {
    if (double rate = 0; parse(table.cell(row, winner.column), rate) && rate > winner.rate) {
      winner.rate = rate;
      winner.row = row;
    }
  }
  return false;
}

std::vector<std::string> SplitTally::causes() const {
  constexpr std::array kWords{"the model cannot be cut so", "the machine has too few devices",
                              "memory is too small"};
  std::vector<std::string> sentences;
  for (std::size_t index = 0; index < causes_.size(); ++index) {
    if (const Cause& cause = causes_[index]; cause.points > 0) {
      sentences.push_back(fmt::format("Left out, since {}: {}. {}", kWords[index],
                                      counted(cause.points, "point"), cause.example));
    }
  }
  return sentences;
}

std::vector<std::string> SplitTally::winners() const {
  std::vector<std::string> sentences;
  for (const Winner& winner : winners_) {
    const auto rate = [&](const char* column) {
      double tokens = 0;
      return parse(outline_.table.cell(winner.row, column), tokens) ? tokens : 0;
    };
    if (winner.rate > 0) {
      sentences.push_back(fmt::format(
          "{}: {}, which decodes {:.1f} tokens/s for each user and {:.1f} for each device.",
          winner.title, describe_cells(outline_.table, winner.row, outline_.varied),
          rate(kUserRateColumn), rate(kDeviceRateColumn)));
    }
  }
  return sentences;
}

}  // namespace tilesim
