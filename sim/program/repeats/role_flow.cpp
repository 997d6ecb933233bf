#include "sim/program/repeats/role_flow.hpp"

#include <map>
#include <set>

#include "sim/program/program_slice.hpp"

namespace tilesim {
namespace {

std::optional<std::vector<Index>> operands_of_work(const Statement& statement) {
  if (statement.verb >= Verb::Assign) {
    return std::nullopt;
  }
  std::vector<Index> kept;
  auto operand = statement.operands.begin();
  for (const OperandGroup& group : operand_groups(statement.verb)) {
    if (group.kind == OperandGroup::Kind::Rest) {
      break;
    }
    const auto end = operand + static_cast<std::ptrdiff_t>(group.width());
    const bool only_orders = group.kind == OperandGroup::Kind::Barrier || group.name == "phases" ||
                             group.name.ends_with("slot") || group.name.starts_with("in_") ||
                             group.name == "accumulate";
    kept.insert(kept.end(), operand, only_orders ? operand : end);
    operand = end;
  }
  return kept;
}

std::map<const Storage*, Count> assignments_in(const std::vector<Statement>& statements) {
  std::map<const Storage*, Count> counts;
  for_each_statement(statements, [&](const Statement& one) {
    if (one.verb == Verb::Assign) {
      ++counts[one.target.get()];
    }
  });
  return counts;
}

// `Constant` stands for any that is of no interest here.
Index::Operator operator_of(const RoleCode::Operation& operation) {
  switch (operation.opcode) {
    case RoleCode::Opcode::Less:
      return Index::Operator::Less;
    case RoleCode::Opcode::Mask:
      return Index::Operator::Remainder;
    case RoleCode::Opcode::Binary:
      return static_cast<Index::Operator>(operation.c);
    default:
      return Index::Operator::Constant;
  }
}

BodyFlow flow_of(const std::vector<Statement>& body, const ProgramSlice& slice,
                 const RoleCode& code, Span<std::size_t> operations) {
  BodyFlow flow;
  for_each_statement(body, [&](const Statement& one) {
    flow.has_instructions = flow.has_instructions || one.verb < Verb::Run;
    flow.sets_locks = flow.sets_locks || one.verb == Verb::SetLock;
    flow.has_loops = flow.has_loops || one.verb == Verb::For || one.verb == Verb::While;
    for (const Index& operand : slice.operands_of(one)) {
      for_each_storage(operand, [&](const auto& storage) {
        flow.reads_tables = flow.reads_tables || storage->kind == Storage::Kind::Table;
      });
    }
  });
  for (std::size_t place = operations.begin; place < operations.end; ++place) {
    const RoleCode::Operation& operation = code.operations[place];
    const Statement* statement = code.statements[place];
    // The operands of MMAs and vector work are not all there in code that only times.
    if (statement == nullptr || statement->verb == Verb::Mma || statement->verb == Verb::Vector) {
      continue;
    }
    const Index::Operator op = operator_of(operation);
    if (op >= Index::Operator::Min && slice.matters(*statement)) {
      flow.compared.push_back({operation.a, operation.b});
    } else if (op == Index::Operator::Remainder && statement->verb >= Verb::Assign &&
               slice.matters(*statement)) {
      flow.remainders.push_back(operation.target);
    }
  }
  return flow;
}

// A variable is a round's own if the loop alone sets it, and does so before it reads it.
std::vector<RoleCode::Register> carried_by(const Statement& loop, const ProgramSlice& slice,
                                           const RoleCode& code,
                                           const std::map<const Storage*, Count>& in_role) {
  std::set<const Storage*> read;
  std::set<const Storage*> own;
  for_each_statement(loop.body, [&](const Statement& one) {
    for (const Index& operand : one.operands) {
      for_each_storage(operand, [&](const auto& storage) { read.insert(storage.get()); });
    }
    if (one.verb == Verb::Assign && one.operands.size() == 1 && !read.contains(one.target.get())) {
      own.insert(one.target.get());
    }
  });
  const std::map<const Storage*, Count> in_loop = assignments_in(loop.body);
  std::vector<RoleCode::Register> carried;
  for (const auto* homes : {&code.variables, &code.storages}) {
    for (const auto& [storage, first] : *homes) {
      const auto set = in_loop.find(storage);
      if (set == in_loop.end() || !slice.needs(storage) ||
          (own.contains(storage) && set->second == in_role.at(storage))) {
        continue;
      }
      for (RoleCode::Register place = 0; place < std::max<Count>(storage->size, 1); ++place) {
        carried.push_back(first + place);
      }
    }
  }
  return carried;
}

}  // namespace

RoleFlow::RoleFlow(const Role& role, const RoleCode& code)
    : code_(code), loops_(code.loops.size()) {
  const ProgramSlice slice(role.body, operands_of_work);
  const std::map<const Storage*, Count> assignments = assignments_in(role.body);
  whole_ = flow_of(role.body, slice, code, {0, code.operations.size()});
  for (std::size_t place = 0; place < code.operations.size(); ++place) {
    if (const RoleCode::Operation& last = code.operations[place];
        last.opcode == RoleCode::Opcode::NextRound) {
      const auto index = static_cast<std::size_t>(last.loop);
      const Statement& loop = *code.loops[index].statement;
      loops_[index] =
          flow_of(loop.body, slice, code, {place - static_cast<std::size_t>(-last.c), place});
      loops_[index].carried = carried_by(loop, slice, code, assignments);
    }
  }
}

LaunchFlow::LaunchFlow(const LaunchCode& code) : code_(code) {
  const std::vector<Role>& roles = code.launch().roles;
  roles_.reserve(roles.size());
  for (std::size_t role = 0; role < roles.size(); ++role) {
    roles_.emplace_back(roles[role], code.of(role));
  }
}

}  // namespace tilesim
