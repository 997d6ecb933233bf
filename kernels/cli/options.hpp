#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim::gpu {

enum class Command { Help, Measure, Check, Probe, Tilings };

struct Options {
  Command command = Command::Help;
  std::string cases;
  // Empty for stdout.
  std::string output;
  std::optional<int> launches;
};

// Takes the arguments after the program's name. Throws InputError.
Options parse_options(const std::vector<std::string>& arguments);

std::string_view usage();

}  // namespace tilesim::gpu
