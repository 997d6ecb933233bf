#pragma once

#include <fstream>
#include <ostream>
#include <string>
#include <vector>

namespace tilesim::gpu {

// A CSV table that is written a row at a time, so that an interrupted run keeps what it measured.
class OutputTable {
 public:
  // An empty path is stdout. Throws InputError at once if the file cannot be written, and leaves
  // what it holds alone until the first row comes.
  explicit OutputTable(std::string path);

  void write(const std::vector<std::string>& cells);

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::ofstream file_;
};

// With six significant digits, or as an exact integer.
std::string format_number(double value);

}  // namespace tilesim::gpu
