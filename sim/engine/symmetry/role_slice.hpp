#pragma once

#include <vector>

#include "sim/program/statement.hpp"

namespace tilesim {

// Whether an operand says which element, lock, word or block an instruction reaches.
constexpr bool is_address(Verb verb, std::size_t operand) {
  switch (verb) {
    case Verb::Copy:
      // The matrix, the corner and the limit.
      return (operand >= 2 && operand <= 4) || operand >= 11;
    case Verb::SetLock:
    case Verb::WaitLock:
      return true;
    case Verb::Update:
      return operand == 1;
    case Verb::Send:
    case Verb::Receive:
      return operand == 2;
    default:
      return false;
  }
}

// A role cut down to what depends on the cluster's number, and to the addresses that it reaches.
// Operands that do neither become 0.
std::vector<Statement> slice_of(const std::vector<Statement>& body);

}  // namespace tilesim
