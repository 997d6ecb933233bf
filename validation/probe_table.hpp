#pragma once

#include <map>
#include <optional>
#include <string>

#include "sim/table/table.hpp"

namespace tilesim {

// What `tilesim-gpu probe` measured on one card.
class ProbeTable {
 public:
  // Throws InputError for a table that is not one card's probes.
  explicit ProbeTable(const Table& table);

  const std::string& file() const { return file_; }
  const std::string& gpu() const { return gpu_; }

  // Absent if the card has no such probe. Throws InputError if its unit is another.
  std::optional<double> find(const std::string& name, std::string_view unit) const;
  // Such as "probes.csv:7".
  std::string origin_of(const std::string& name) const { return probes_.at(name).origin; }

 private:
  struct Probe {
    double value;
    std::string unit;
    std::string origin;
  };

  std::string file_;
  std::string gpu_;
  std::map<std::string, Probe> probes_;
};

}  // namespace tilesim
