#pragma once

#include <optional>
#include <string>

#include "sim/cli/commands.hpp"

namespace tilesim {

struct Invocation {
  Reply (*command)(const Arguments&) = nullptr;
  Arguments arguments;
  Format format = Format::Text;
  std::string output;
};

// Absent when help or the version was asked for, and has been printed. Throws InputError.
std::optional<Invocation> parse_command_line(int argc, const char* const* argv);

}  // namespace tilesim
