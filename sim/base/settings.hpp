#pragma once

#include <functional>
#include <map>
#include <string>

namespace tilesim {

// One value as the user wrote it. A list is "[a, b]".
struct Setting {
  std::string text;
  // Where it stands, such as "gemm.yaml:9".
  std::string origin{};
  // Where the figure comes from: a datasheet, a probe or a fit.
  std::string source{};
};

// A file or a table row as dotted paths to values, not yet checked.
struct Settings {
  std::map<std::string, Setting, std::less<>> values;
  // The file or row itself, for messages about keys that it lacks.
  std::string origin{};

  const std::string& origin_of(std::string_view path) const {
    const auto found = values.find(path);
    return found == values.end() ? origin : found->second.origin;
  }
};

// One `--set PATH=VALUE`, without the leading "workload." or "topology.".
struct Override {
  std::string path;
  std::string text;
  std::string origin;
};

}  // namespace tilesim
