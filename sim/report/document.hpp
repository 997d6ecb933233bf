#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <string>

#include "sim/base/names.hpp"
#include "sim/explore/magnitudes.hpp"
#include "sim/table/table.hpp"

namespace tilesim {

enum class Format { Text, Json, Csv };

using Json = nlohmann::ordered_json;

// One result, in each of the forms that `--format` offers.
struct Document {
  std::string text;
  Json json;
  Table table;
};

std::string render(const Document& document, Format format);

// Columns padded to line up, with numbers to the right.
std::string aligned(const Table& table);

// An object for each row. Cells that are numbers become numbers, and empty ones null.
Json rows_as_json(const Table& table);

// One row with a column for each value; nested keys are joined by dots.
Table flattened(const Json& object);

// Breaks text at spaces to fit a terminal. Lines after the first are indented.
std::string wrapped(std::string_view text, std::size_t indent);

}  // namespace tilesim
