#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/base/units.hpp"

namespace tilesim {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
// Trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ");

// 245760 becomes "245,760".
std::string with_commas(Count number);
// "1 stage", "2 stages".
std::string counted(Count number, std::string_view noun);
// Users' text as it may stand in a message or on a terminal: no control characters.
std::string printable(std::string_view text);

// The choice that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> closest(std::string_view word, const std::vector<std::string>& choices);

}  // namespace tilesim
