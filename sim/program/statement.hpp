#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/program/index.hpp"

namespace tilesim {

// The instructions of instruction.hpp, then what steers between them.
enum class Verb : std::uint8_t {
  Copy,
  Mma,
  WaitMmas,
  Vector,
  Arrive,
  Wait,
  Fence,
  SetLock,
  WaitLock,
  Send,
  Receive,
  Update,
  // One run of the gathered copy that it stands in.
  Run,
  Assign,
  For,
  While,
  If,
  Return,
};

// One line of a role, with the lines that are indented under it.
struct Statement {
  Verb verb;
  // Of an instruction, in the order of `operand_groups`. An assignment has its value, and then the
  // place in its array. A loop has its begin, end and stride; `While` and `If` their condition.
  std::vector<Index> operands{};
  // What an assignment, a loop or an update sets.
  std::shared_ptr<const Storage> target{};
  // Of a copy: the statements that list its runs, if it is gathered.
  std::vector<Statement> body{};
  std::vector<Statement> otherwise{};
  // A file and line, or a lowering's label. It may be empty.
  std::string source{};
  // Its line in a `.tiles` file, if it was read from one.
  std::string origin{};
  // Of a `For` whose rounds the clusters of a group take in turn. In a timed run, each round after
  // their first goes instead to the cluster that is ready for one.
  bool is_on_demand = false;

  // Both, for a message.
  std::string place() const {
    return origin.empty() || source.empty() ? origin + source : origin + " (" + source + ")";
  }
};

// Adjacent operands of an instruction that belong together.
struct OperandGroup {
  // A declaration is two operands: an id, and how many further on it is. `Rest` is any number.
  enum class Kind { Number, Pair, Copy, Mma, Vector, Barrier, Buffer, Queue, AtomicKind, Rest };

  std::string_view name;
  Kind kind = Kind::Number;
  // What each operand is unless it is given. Absent if it must be.
  std::optional<Count> usual = 0;

  std::size_t width() const { return kind == Kind::Number || kind == Kind::AtomicKind ? 1 : 2; }
};

std::span<const OperandGroup> operand_groups(Verb instruction);

// The variables that every role has: its cluster's number in the launch, and its block's in that.
const Index& cluster_index();
const Index& rank_index();

// Calls `visit` with each statement, and each statement under it.
template <class Statements, class Visit>
void for_each_statement(Statements& statements, const Visit& visit) {
  for (auto& statement : statements) {
    visit(statement);
    for_each_statement(statement.body, visit);
    for_each_statement(statement.otherwise, visit);
  }
}

// Calls `visit` with each variable, array and table that the expression reads.
template <class Visit>
void for_each_storage(const Index& index, const Visit& visit) {
  if (!index.constant() && index.node().storage) {
    visit(index.node().storage);
  }
  for (const Index& operand : index.operands()) {
    for_each_storage(operand, visit);
  }
}

}  // namespace tilesim
