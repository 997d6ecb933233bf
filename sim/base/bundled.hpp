#pragma once

#include <span>
#include <string_view>

namespace tilesim {

struct BundledFile {
  // As in the source tree, such as "topologies/h100.yaml".
  std::string_view path;
  std::string_view text;
};

// The topologies, workloads and styles that the build compiles in, sorted by path.
std::span<const BundledFile> bundled_files();

}  // namespace tilesim
