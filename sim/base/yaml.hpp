#pragma once

#include <string>

#include "sim/base/settings.hpp"

namespace tilesim {

// Flattens a YAML mapping to dotted paths. `{value: V, source: S}` is a value with its source, and
// the mappings in a list are numbered from 0. Throws InputError.
Settings parse_yaml(const std::string& text, const std::string& file);

}  // namespace tilesim
