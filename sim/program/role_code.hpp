#pragma once

#include <cstdint>
#include <vector>

#include "sim/program/program.hpp"

namespace tilesim {

// A role as flat code over registers, in which what a loop does not change is worked out before it.
// It refers to the statements that it was compiled from.
struct RoleCode {
  using Register = std::int32_t;

  enum class Opcode : std::uint8_t {
    Move,
    Add,
    Multiply,
    // By a power of two: `b` holds the shift, or the mask.
    Shift,
    Mask,
    Less,
    // Any other operator of two operands, which `c` names.
    Binary,
    // `b` is among the storages.
    Load,
    Store,
    Search,
    // `a` is among the functions, and `b` is the first of its arguments in `operands`.
    Call,
    // These go on at `c`.
    Jump,
    JumpUnless,
    // Unless `target` is below `a`; `b` is the stride.
    EnterLoop,
    NextRound,
    // Counts a round of a `while` in `target`.
    CountRound,
    BeginRuns,
    // Of both: `a` is the first of the operands in `operands`, and `b` their number.
    AddRun,
    Issue,
    End,
  };

  struct Operation {
    Opcode opcode;
    Verb verb = Verb::Return;
    Register target = 0;
    Register a = 0;
    Register b = 0;
    Register c = 0;
    // Of `EnterLoop` and `NextRound`: its place in `loops`.
    std::int32_t loop = 0;
    // Of `Issue`: whether its operands may be out of range.
    bool is_checked = false;
    // Of `NextRound`: as its statement is.
    bool is_on_demand = false;
  };

  // A `For`.
  struct Loop {
    const Statement* statement;
    Register counter;
    Register end;
    Register stride;
    // How many others it stands in.
    int depth;
  };

  struct Stored {
    const Storage* storage;
    // Of an array, or of a variable.
    Register first;
  };

  // `for_values` is false for timing, which needs neither formulas' arguments nor where in its
  // buffers an MMA lies.
  RoleCode(const std::vector<Statement>& body, bool for_values);

  static constexpr Register kCluster = 0;
  static constexpr Register kRank = 1;

  std::vector<Operation> operations;
  // The statement of each operation.
  std::vector<const Statement*> statements;
  std::vector<Register> operands;
  std::vector<Loop> loops;
  std::vector<Stored> variables;
  // The arrays and tables.
  std::vector<Stored> storages;
  std::vector<const IndexFunction*> functions;
  // What they hold at the start: the constants, and zeros.
  std::vector<Count> registers;
};

}  // namespace tilesim
