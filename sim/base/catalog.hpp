#pragma once

#include <array>
#include <string>
#include <vector>

#include "sim/base/names.hpp"
#include "sim/base/settings.hpp"

namespace tilesim {

enum class FileKind { Topology, Workload, Style };

constexpr auto names_of(FileKind) {
  return std::array{"topology", "workload", "style"};
}

// The newest version of the three YAML formats. A file without `format` is version 1.
inline constexpr int kFormatVersion = 1;

std::vector<std::string> bundled_names(FileKind kind);

// Reads a bundled file by name, or a file by path, with everything that it `extends` beneath it.
// `named_in` is the "file:line" that gave the name; paths are tried beside that file first.
Settings load_settings(FileKind kind, const std::string& name_or_path,
                       const std::string& named_in = "");

// What a bundled name is, or what a file holds, judged by its keys. Throws InputError if neither.
FileKind kind_of(const std::string& name_or_path);

}  // namespace tilesim
