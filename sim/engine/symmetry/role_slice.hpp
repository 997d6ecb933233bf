#pragma once

#include <vector>

#include "sim/program/statement.hpp"

namespace tilesim {

// Whether an operand says which element, lock, word or block an instruction reaches.
bool is_address(Verb verb, std::size_t operand);

// A role cut down to what depends on the cluster's number, and to the addresses that it reaches.
// Operands that do neither become 0.
std::vector<Statement> slice_of(const std::vector<Statement>& body);

}  // namespace tilesim
