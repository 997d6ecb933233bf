#pragma once

#include <string>
#include <vector>

#include "sim/base/settings.hpp"

namespace tilesim {

// Flattens a YAML mapping to dotted paths. `{value: V, source: S}` is a value with its source, and
// the mappings in a list are numbered from 0. Throws InputError.
Settings parse_yaml(const std::string& text, const std::string& file);

// The values of `paths` that are set, in that order, with their sources. The paths of a section
// must be next to each other.
std::string to_yaml(const Settings& settings, const std::vector<std::string>& paths);

// The numbered mappings under `key`, as a list with one a line. Empty if there are none.
std::string list_to_yaml(const Settings& settings, const std::string& key);

}  // namespace tilesim
