#include "sim/program/role_code.hpp"

#include <algorithm>
#include <bit>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>

namespace tilesim {
namespace {

using Register = RoleCode::Register;
using Opcode = RoleCode::Opcode;
using Operation = RoleCode::Operation;

// An MMA's operands that say where its factors lie. Those after them say what is live.
constexpr std::size_t kFirstMmaOffset = 6;
constexpr std::size_t kMmaOffsets = 4;

std::vector<Index> timed_operands(const Statement& statement) {
  std::vector<Index> operands = statement.operands;
  if (statement.verb == Verb::Vector) {
    operands.resize(2);
  } else if (statement.verb == Verb::Mma) {
    const auto live = std::fill_n(operands.begin() + kFirstMmaOffset, kMmaOffsets, Index(0));
    if (std::all_of(live, operands.end(), [](const Index& end) { return end.is(kNoLimit); })) {
      operands.resize(kFirstMmaOffset);
    }
  }
  return operands;
}

// Operations whose jumps count from their own place, so that runs of them can be joined.
struct Lines {
  std::vector<Operation> operations;
  std::vector<const Statement*> statements;

  Register size() const { return static_cast<Register>(operations.size()); }
  void append(const Lines& more) {
    operations.insert(operations.end(), more.operations.begin(), more.operations.end());
    statements.insert(statements.end(), more.statements.begin(), more.statements.end());
  }
};

// Whether working it out can do no harm where the role would not have. Overflow is left aside.
bool is_harmless(const Index& index) {
  using enum Index::Operator;
  const Index::Operator op = index.op();
  const bool divides = op == Divide || op == DivideUp || op == Remainder;
  if (op == Call || (op == Read && !index.operands().empty()) ||
      (divides && index.operands()[1].constant().value_or(0) <= 0)) {
    return false;
  }
  return std::ranges::all_of(index.operands(), is_harmless);
}

class Compiler {
 public:
  Compiler(RoleCode& code, bool for_values) : code_(code), for_values_(for_values) {
    variables_[cluster_index().node().storage.get()] = fresh();
    variables_[rank_index().node().storage.get()] = fresh();
  }

  Lines compile(const std::vector<Statement>& statements) {
    Lines lines;
    const Statement* outer = statement_;
    for (const Statement& statement : statements) {
      statement_ = &statement;
      compile(statement, lines);
    }
    statement_ = outer;
    return lines;
  }

 private:
  struct Loop {
    boost::container::flat_set<const Storage*> changed;
    Lines before{};
  };

  Register fresh(Count count = 1) {
    code_.registers.resize(code_.registers.size() + static_cast<std::size_t>(count));
    return static_cast<Register>(std::ssize(code_.registers) - count);
  }

  Register constant(Count value) {
    const auto [entry, is_new] = constants_.try_emplace(value);
    if (is_new) {
      entry->second = fresh();
      code_.registers.back() = value;
    }
    return entry->second;
  }

  // A variable's register, or the place of an array or a table among the storages.
  Register home_of(const Storage& storage) {
    const auto [entry, is_new] = variables_.try_emplace(&storage);
    if (is_new && storage.kind == Storage::Kind::Variable) {
      entry->second = fresh();
      code_.variables.push_back({&storage, entry->second});
    } else if (is_new) {
      entry->second = static_cast<Register>(code_.storages.size());
      code_.storages.push_back(
          {&storage, fresh(storage.kind == Storage::Kind::Array ? storage.size : 0)});
    }
    return entry->second;
  }

  void add(Lines& lines, Operation operation) const {
    lines.operations.push_back(operation);
    lines.statements.push_back(statement_);
  }

  // The outermost loop that changes nothing that the expression reads.
  std::size_t first_loop_sparing(const Index& index) const {
    std::size_t first = 0;
    for_each_storage(index, [&](const auto& storage) {
      while (first < loops_.size() && loops_[first].changed.contains(storage.get())) {
        ++first;
      }
    });
    return first;
  }

  Register value_of(const Index& index, Lines& lines) {
    if (const std::optional<Count> known = index.constant()) {
      return constant(*known);
    }
    if (index.op() == Index::Operator::Read && index.operands().empty()) {
      return home_of(*index.node().storage);
    }
    const Register result = fresh();
    const std::size_t outside = first_loop_sparing(index);
    if (outside < loops_.size() && is_harmless(index)) {
      Lines hoisted;
      std::vector<Loop> inner(std::move_iterator(loops_.begin() + static_cast<Count>(outside)),
                              std::move_iterator(loops_.end()));
      loops_.resize(outside);
      work_out(index, result, hoisted);
      std::ranges::move(inner, std::back_inserter(loops_));
      loops_[outside].before.append(hoisted);
    } else {
      work_out(index, result, lines);
    }
    return result;
  }

  void assign(const Index& index, Register target, Lines& lines) {
    const bool is_leaf = index.constant() || index.operands().empty();
    if (is_leaf || (first_loop_sparing(index) < loops_.size() && is_harmless(index))) {
      add(lines, {.opcode = Opcode::Move, .target = target, .a = value_of(index, lines)});
    } else {
      work_out(index, target, lines);
    }
  }

  void add_choice(Register condition, Lines then, const Lines& otherwise, Lines& lines) {
    if (otherwise.size() > 0) {
      add(then, {.opcode = Opcode::Jump, .c = otherwise.size() + 1});
    }
    add(lines, {.opcode = Opcode::JumpUnless, .a = condition, .c = then.size() + 1});
    lines.append(then);
    lines.append(otherwise);
  }

  void add_choice(const Index& condition, const Index& then, const Index& otherwise,
                  Register target, Lines& lines) {
    const Register truth = value_of(condition, lines);
    std::array<Lines, 2> arms;
    assign(then, target, arms[0]);
    assign(otherwise, target, arms[1]);
    add_choice(truth, arms[0], arms[1], lines);
  }

  Register list(std::span<const Index> indices, Lines& lines) {
    std::vector<Register> registers;
    registers.reserve(indices.size());
    for (const Index& index : indices) {
      registers.push_back(value_of(index, lines));
    }
    code_.operands.insert(code_.operands.end(), registers.begin(), registers.end());
    return static_cast<Register>(code_.operands.size() - registers.size());
  }

  // Not for a constant or a variable.
  void work_out(const Index& index, Register target, Lines& lines) {
    using enum Index::Operator;
    const std::span<const Index> x = index.operands();
    const Index::Operator op = index.op();
    if (op == If) {
      add_choice(x[0], x[1], x[2], target, lines);
    } else if ((op == And || op == Or) && !is_harmless(x[1])) {
      add_choice(x[0], op == And ? x[1] != 0 : 1, op == And ? 0 : x[1] != 0, target, lines);
    } else if (op == Read || op == Search) {
      add(lines, {.opcode = op == Read ? Opcode::Load : Opcode::Search,
                  .target = target,
                  .a = value_of(x[0], lines),
                  .b = home_of(*index.node().storage)});
    } else if (op == Call) {
      const Register arguments = list(x, lines);
      add(lines, {.opcode = Opcode::Call,
                  .target = target,
                  .a = static_cast<Register>(code_.functions.size()),
                  .b = arguments});
      code_.functions.push_back(index.node().function);
    } else {
      add_binary(op, x[0], x[1], target, lines);
    }
  }

  void add_binary(Index::Operator op, const Index& a, const Index& b, Register target,
                  Lines& lines) {
    using enum Index::Operator;
    Operation operation{
        Opcode::Binary,           {}, target, value_of(a, lines), value_of(b, lines),
        static_cast<Register>(op)};
    const auto divisor = static_cast<std::uint64_t>(std::max<Count>(b.constant().value_or(0), 0));
    if (op == Divide && std::has_single_bit(divisor)) {
      operation.opcode = Opcode::Shift;
      operation.b = constant(std::countr_zero(divisor));
    } else if (op == Remainder && std::has_single_bit(divisor)) {
      operation.opcode = Opcode::Mask;
      operation.b = constant(static_cast<Count>(divisor) - 1);
    } else if (op == Add || op == Multiply) {
      operation.opcode = op == Add ? Opcode::Add : Opcode::Multiply;
    } else if (op == Less) {
      operation.opcode = Opcode::Less;
    }
    add(lines, operation);
  }

  void enter_loop(const Statement& loop) {
    Loop& entered = loops_.emplace_back(Loop{{loop.target.get()}});
    for_each_statement(loop.body,
                       [&](const Statement& inner) { entered.changed.insert(inner.target.get()); });
  }

  void leave_loop(Lines& lines) {
    lines.append(loops_.back().before);
    loops_.pop_back();
  }

  void compile_for(const Statement& loop, Lines& lines) {
    const Register counter = home_of(*loop.target);
    const auto fixed = [&](const Index& bound) {
      const Register held = bound.constant() ? constant(*bound.constant()) : fresh();
      if (!bound.constant()) {
        assign(bound, held, lines);
      }
      return held;
    };
    const Register end = fixed(loop.operands[1]);
    const Register stride = fixed(loop.operands[2]);
    assign(loop.operands[0], counter, lines);
    const auto place = static_cast<std::int32_t>(code_.loops.size());
    code_.loops.push_back({&loop, counter, end, stride, for_depth_++});
    enter_loop(loop);
    Lines body = compile(loop.body);
    --for_depth_;
    add(body, {Opcode::NextRound, {}, counter, end, stride, -body.size(), place});
    body.operations.back().is_on_demand = loop.is_on_demand;
    Lines whole;
    leave_loop(whole);
    whole.append(body);
    add(lines, {Opcode::EnterLoop, {}, counter, end, stride, whole.size() + 1, place});
    lines.append(whole);
  }

  void compile_while(const Statement& loop, Lines& lines) {
    const Register rounds = fresh();
    assign(0, rounds, lines);
    enter_loop(loop);
    Lines whole;
    const Register condition = value_of(loop.operands[0], whole);
    Lines body = compile(loop.body);
    add(body, {.opcode = Opcode::CountRound, .target = rounds});
    add(body, {.opcode = Opcode::Jump, .c = -(whole.size() + 1 + body.size())});
    add_choice(condition, body, {}, whole);
    leave_loop(lines);
    lines.append(whole);
  }

  void compile_instruction(const Statement& statement, Lines& lines) {
    if (!statement.body.empty()) {
      add(lines, {.opcode = Opcode::BeginRuns});
      lines.append(compile(statement.body));
    }
    const std::vector<Index> operands =
        for_values_ ? statement.operands : timed_operands(statement);
    add(lines, {statement.verb == Verb::Run ? Opcode::AddRun : Opcode::Issue, statement.verb,
                statement.target ? home_of(*statement.target) : 0, list(operands, lines),
                static_cast<Register>(operands.size()), statement.body.empty() ? 0 : 1});
  }

  void compile(const Statement& statement, Lines& lines) {
    const std::vector<Index>& x = statement.operands;
    if (statement.verb < Verb::Assign) {
      compile_instruction(statement, lines);
    } else if (statement.verb == Verb::Assign && x.size() == 1) {
      assign(x[0], home_of(*statement.target), lines);
    } else if (statement.verb == Verb::Assign) {
      add(lines, {Opcode::Store,
                  {},
                  value_of(x[0], lines),
                  value_of(x[1], lines),
                  home_of(*statement.target)});
    } else if (statement.verb == Verb::If) {
      const Register condition = value_of(x[0], lines);
      Lines then = compile(statement.body);
      add_choice(condition, std::move(then), compile(statement.otherwise), lines);
    } else if (statement.verb == Verb::While) {
      compile_while(statement, lines);
    } else if (statement.verb == Verb::Return) {
      add(lines, {Opcode::End});
    } else {
      compile_for(statement, lines);
    }
  }

  RoleCode& code_;
  bool for_values_;
  const Statement* statement_ = nullptr;
  boost::container::flat_map<Count, Register> constants_;
  boost::container::flat_map<const Storage*, Register> variables_;
  // Those that the statement stands in, from the outermost on.
  std::vector<Loop> loops_;
  int for_depth_ = 0;
};

}  // namespace

RoleCode::RoleCode(const std::vector<Statement>& body, bool for_values) {
  Lines lines = Compiler(*this, for_values).compile(body);
  operations = std::move(lines.operations);
  statements = std::move(lines.statements);
  operations.push_back({Opcode::End});
  statements.push_back(nullptr);
}

}  // namespace tilesim
