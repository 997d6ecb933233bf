#pragma once

#include <filesystem>
#include <string>

namespace tilesim {

// Where a result goes: a file, or stdout. An existing file stays whole until the new one is.
class Output {
 public:
  // An empty path or "-" is stdout. Throws InputError at once if the file could not be written.
  explicit Output(const std::string& path);

  void write(const std::string& text) const;

 private:
  std::filesystem::path draft() const;
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  // Devices and pipes are written in place.
  bool replaces_ = false;
};

}  // namespace tilesim
