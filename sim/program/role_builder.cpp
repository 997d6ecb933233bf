#include "sim/program/role_builder.hpp"

#include <ranges>
#include <unordered_set>
#include <utility>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

std::vector<Index> operands_of(const CopyCall& call) {
  return {call.spec.first.index,
          call.spec.offset,
          call.matrix,
          call.in_tensor.row,
          call.in_tensor.column,
          call.slot,
          call.barrier.first.index,
          call.barrier.offset,
          call.in_buffer.row,
          call.in_buffer.column,
          call.ranks,
          call.limit.row,
          call.limit.column};
}

using Needed = std::unordered_set<const Storage*>;

bool is_needed(const Statement& statement, const Needed& needed, bool has_lines) {
  if (statement.verb == Verb::Assign) {
    return needed.contains(statement.target.get());
  }
  return has_lines || statement.verb < Verb::Assign || statement.verb == Verb::Return;
}

// Adds what the needed statements read. Returns whether there are any.
bool mark(const std::vector<Statement>& statements, Needed& needed) {
  bool any = false;
  for (const Statement& one : std::views::reverse(statements)) {
    const bool in_otherwise = mark(one.otherwise, needed);
    if (is_needed(one, needed, mark(one.body, needed) || in_otherwise)) {
      any = true;
      for (const Index& operand : one.operands) {
        for_each_storage(operand, [&](const auto& storage) { needed.insert(storage.get()); });
      }
    }
  }
  return any;
}

void sweep(std::vector<Statement>& statements, const Needed& needed) {
  for (Statement& one : statements) {
    sweep(one.body, needed);
    sweep(one.otherwise, needed);
    if (one.body.empty() && !one.otherwise.empty()) {
      one.operands = {!one.operands[0]};
      std::swap(one.body, one.otherwise);
    }
  }
  std::erase_if(statements,
                [&](const Statement& one) { return !is_needed(one, needed, !one.body.empty()); });
}

}  // namespace

Role RoleBuilder::finish() && {
  Needed needed;
  std::size_t known = 0;
  do {
    known = needed.size();
    mark(role_.body, needed);
  } while (needed.size() > known);
  sweep(role_.body, needed);
  return std::move(role_);
}

void RoleBuilder::add(Statement statement) {
  statement.source = source_;
  role_.body.push_back(std::move(statement));
}

std::vector<Statement> RoleBuilder::written(const Lines& lines) {
  std::vector<Statement> outer = std::exchange(role_.body, {});
  if (lines) {
    lines();
  }
  return std::exchange(role_.body, std::move(outer));
}

Index RoleBuilder::let(const std::string& name, const Index& value) {
  if (value.constant() || value.is(cluster_index()) || value.is(rank_index()) ||
      lets_.contains(value.node().storage)) {
    return value;
  }
  Index named = variable(name, value);
  lets_.insert(named.node().storage);
  return named;
}

Variable RoleBuilder::variable(const std::string& name, const Index& value) {
  Variable made(name);
  set(made, value);
  return made;
}

void RoleBuilder::set(const Index& target, const Index& value) {
  require(
      target.op() == Index::Operator::Read && target.node().storage->kind != Storage::Kind::Table,
      "only a variable or an element of an array is set");
  Statement statement{Verb::Assign, {value}, target.node().storage};
  statement.operands.insert(statement.operands.end(), target.operands().begin(),
                            target.operands().end());
  add(std::move(statement));
}

void RoleBuilder::loop(const std::string& counter, const Index& begin, const Index& end,
                       const Index& stride, const LoopBody& body) {
  if ((begin < end).is(0)) {
    return;
  }
  if (begin.constant() && (begin + stride < end).is(0)) {
    body(begin);
    return;
  }
  const Variable index(counter);
  add({Verb::For, {begin, end, stride}, index.node().storage, written([&] { body(index); })});
}

void RoleBuilder::loop_on_demand(const std::string& counter, const Index& first, const Index& end,
                                 const Index& clusters, const LoopBody& body) {
  const Variable index(counter);
  add({.verb = Verb::For,
       .operands = {first, end, clusters},
       .target = index.node().storage,
       .body = written([&] { body(index); }),
       .is_on_demand = true});
}

void RoleBuilder::loop_while(const Index& condition, const Lines& body) {
  if (!condition.is(0)) {
    add({Verb::While, {condition}, {}, written(body)});
  }
}

void RoleBuilder::branch(const Index& condition, const Lines& then, const Lines& otherwise) {
  if (condition.constant()) {
    if (const Lines& taken = condition.is(0) ? otherwise : then) {
      taken();
    }
    return;
  }
  add({Verb::If, {condition}, {}, written(then), written(otherwise)});
}

void RoleBuilder::label(const std::string& source, const Lines& lines) {
  std::string outer = std::exchange(source_, source);
  lines();
  source_ = std::move(outer);
}

void RoleBuilder::copy(const CopyCall& call) {
  add({Verb::Copy, operands_of(call)});
}

void RoleBuilder::gather(const CopyCall& call, const Lines& runs) {
  Statement statement{Verb::Copy, operands_of(call), {}, written(runs)};
  require(!statement.body.empty(), "a gathered copy lists its runs");
  add(std::move(statement));
}

void RoleBuilder::run(const Index& address, const Index& length, const Index& to) {
  add({Verb::Run, {address, length, to}});
}

void RoleBuilder::multiply(const MmaCall& call) {
  add({Verb::Mma,
       {call.spec.first.index, call.spec.offset, call.a_slot, call.b_slot, call.accumulate,
        call.target_slot, call.in_a.row, call.in_a.column, call.in_b.row, call.in_b.column,
        call.live.row, call.live.column, call.live_depth}});
}

void RoleBuilder::vector(const Chosen<VectorSpec>& spec, const std::vector<Index>& arguments) {
  if (spec.first) {
    Statement statement{Verb::Vector, {spec.first.index, spec.offset}};
    statement.operands.insert(statement.operands.end(), arguments.begin(), arguments.end());
    add(std::move(statement));
  }
}

void RoleBuilder::arrive(const Chosen<Barrier>& barrier, const Index& ranks) {
  add({Verb::Arrive, {barrier.first.index, barrier.offset, ranks}});
}

void RoleBuilder::wait(const Chosen<Barrier>& barrier, const Index& phases) {
  if (!phases.is(0)) {
    add({Verb::Wait, {barrier.first.index, barrier.offset, phases}});
  }
}

void RoleBuilder::message(Verb verb, const MessageCall& call) {
  add({verb,
       {call.queue.first.index, call.queue.offset, call.peer, call.buffer.first.index,
        call.buffer.offset, call.slot, call.in_buffer.row, call.in_buffer.column, call.box.row,
        call.box.column, call.barrier.first.index, call.barrier.offset}});
}

Variable RoleBuilder::update(const std::string& name, AtomicKind kind, const Index& word,
                             const Index& value) {
  Variable found(name);
  add({Verb::Update, {static_cast<Count>(kind), word, value}, found.node().storage});
  return found;
}

}  // namespace tilesim
