#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "sim/program/statement.hpp"

namespace tilesim {

// The part of a role that some of its statements depend on.
class ProgramSlice {
 public:
  // For a statement that is of interest, those of its operands that are; otherwise nothing.
  using Criterion = std::function<std::optional<std::vector<Index>>(const Statement&)>;

  ProgramSlice(const std::vector<Statement>& body, Criterion criterion);

  bool matters(const Statement& statement) const;
  bool needs(const Storage* storage) const { return needed_.contains(storage); }
  // The operands that the slice works out. None if the statement does not matter.
  std::vector<Index> operands_of(const Statement& statement) const;

 private:
  Criterion criterion_;
  std::set<const Storage*> needed_;
};

}  // namespace tilesim
