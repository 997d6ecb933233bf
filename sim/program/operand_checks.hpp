#pragma once

#include <span>
#include <stdexcept>

#include "sim/program/program.hpp"

namespace tilesim {

// The operands of an instruction, where they lie among a role's registers.
struct Operands {
  const Count* registers;
  std::span<const std::int32_t> places;

  std::size_t size() const { return places.size(); }
  Count operator[](std::size_t index) const { return registers[places[index]]; }
  int slot(std::size_t index) const { return static_cast<int>((*this)[index]); }
  // A declaration takes two operands.
  template <class Declaration>
  Id<Declaration> id(std::size_t index) const {
    return {static_cast<std::uint16_t>((*this)[index] + (*this)[index + 1])};
  }
};

// What is wrong with an instruction's operands, as a sentence.
struct OutOfRange : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws OutOfRange. `runs` are those of a gathered copy.
void check_operands(const Program& program, const Launch& launch, Verb verb, Operands operands,
                    const std::vector<Run>* runs);

// Whether an instruction passes that check whenever it is reached.
bool is_always_in_range(const Program& program, const Launch& launch, const Statement& instruction);

}  // namespace tilesim
