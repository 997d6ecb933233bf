#include "sim/program/program_slice.hpp"

#include <algorithm>

namespace tilesim {

ProgramSlice::ProgramSlice(const std::vector<Statement>& body, Criterion criterion)
    : criterion_(std::move(criterion)) {
  std::size_t known = 0;
  do {
    known = needed_.size();
    for_each_statement(body, [&](const Statement& statement) {
      for (const Index& operand : operands_of(statement)) {
        for_each_storage(operand, [&](const auto& storage) { needed_.insert(storage.get()); });
      }
    });
  } while (needed_.size() > known);
}

bool ProgramSlice::matters(const Statement& statement) const {
  const auto any_matters = [&](const std::vector<Statement>& all) {
    return std::ranges::any_of(all, [&](const Statement& one) { return matters(one); });
  };
  return statement.verb == Verb::Return || criterion_(statement) ||
         (statement.verb == Verb::Assign && needs(statement.target.get())) ||
         (statement.verb > Verb::Assign &&
          (any_matters(statement.body) || any_matters(statement.otherwise)));
}

std::vector<Index> ProgramSlice::operands_of(const Statement& statement) const {
  if (statement.verb < Verb::Assign) {
    return criterion_(statement).value_or(std::vector<Index>());
  }
  return matters(statement) ? statement.operands : std::vector<Index>();
}

}  // namespace tilesim
