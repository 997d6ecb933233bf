#include "sim/program/cursor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostArguments = 8;

// False, with the target as it was, if there is no such number.
bool apply_to(Count& target, Index::Operator op, Count a, Count b) {
  const std::optional<Count> value = apply(op, a, b);
  target = value.value_or(target);
  return value.has_value();
}

void add_run(std::vector<Run>& runs, Operands x) {
  if (x[1] > 0) {
    runs.push_back({x[0], x[1], x[2]});
  }
}

}  // namespace

LaunchCode::LaunchCode(const Program& program, const Launch& launch, bool for_values)
    : program_(program), launch_(launch) {
  roles_.reserve(launch.roles.size());
  for (const Role& role : launch.roles) {
    RoleCode& code = roles_.emplace_back(role.body, for_values || program.is_checked);
    for (std::size_t index = 0; program.is_checked && index < code.operations.size(); ++index) {
      RoleCode::Operation& operation = code.operations[index];
      operation.is_checked = operation.opcode == RoleCode::Opcode::Issue &&
                             !is_always_in_range(program, launch, *code.statements[index]);
    }
  }
}

Cursor::Cursor(const RoleCode& code, BlockIndex block)
    : code_(&code), next_(code.operations.data()), registers_(code.registers) {
  move_to(block);
}

void Cursor::move_to(BlockIndex block) {
  at(RoleCode::kCluster) = block.cluster;
  at(RoleCode::kRank) = block.rank;
}

Cursor::Cursor(const LaunchCode& code, std::size_t role, BlockIndex block)
    : Cursor(code.of(role), block) {
  launch_ = &code;
  most_rounds_ = code.program().is_checked ? kMostRounds : kNoLimit;
}

std::string Cursor::source() const {
  return code_->statements[position()]->place();
}

std::span<const Count> Cursor::values_of(const Storage& array) const {
  const auto found = std::ranges::find(code_->storages, &array, &RoleCode::Stored::storage);
  if (found == code_->storages.end()) {
    return {};
  }
  return std::span(registers_)
      .subspan(static_cast<std::size_t>(found->first), static_cast<std::size_t>(array.size));
}

[[gnu::cold, gnu::noinline]] void Cursor::fail(const Operation& operation,
                                               std::string_view problem) const {
  const std::string source =
      code_->statements[static_cast<std::size_t>(&operation - code_->operations.data())]->place();
  throw InputError(fmt::format("{}: in cluster {}, {}",
                               source.empty() ? "the tile program" : printable(source),
                               at(RoleCode::kCluster), problem));
}

[[gnu::flatten]] Verb Cursor::steer() {
  using enum RoleCode::Opcode;
  Count* const r = registers_.data();
  Count rounds = 0;
  for (const Operation* next = next_;;) {
    const Operation& op = *next++;
    bool is_sound = true;
    switch (op.opcode) {
      case Move:
        r[op.target] = r[op.a];
        break;
      case Add:
        is_sound = !__builtin_add_overflow(r[op.a], r[op.b], &r[op.target]);
        break;
      case Multiply:
        is_sound = !__builtin_mul_overflow(r[op.a], r[op.b], &r[op.target]);
        break;
      case Shift:
        r[op.target] = r[op.a] >> r[op.b];
        break;
      case Mask:
        r[op.target] = r[op.a] & r[op.b];
        break;
      case Less:
        r[op.target] = r[op.a] < r[op.b] ? 1 : 0;
        break;
      case Binary:
        is_sound = apply_to(r[op.target], static_cast<Index::Operator>(op.c), r[op.a], r[op.b]);
        break;
      case Load:
        r[op.target] = element(op);
        break;
      case JumpUnless:
        next = r[op.a] == 0 ? &op + op.c : next;
        break;
      case Jump:
        next = &op + op.c;
        is_sound = op.c > 0 || ++rounds < most_rounds_;
        break;
      case EnterLoop:
        next = r[op.target] < r[op.a] ? next : &op + op.c;
        is_sound = r[op.b] > 0;
        if (watcher_ != nullptr && is_sound && r[op.target] < r[op.a]) {
          tell_watcher(op, next);
        }
        break;
      case NextRound:
        if (count_round(op)) {
          next = &op + op.c;
          is_sound = ++rounds < most_rounds_;
          if (watched_ != 0) {
            tell_watcher(op, next);
          }
        }
        break;
      case AddRun:
        add_run(*runs_, operands_of(op));
        break;
      case Issue:
        check(op);
        next_ = next;
        return op.verb;
      case End:
        next_ = &op;
        return Verb::Return;
      default:
        carry_out(op);
    }
    if (!is_sound) [[unlikely]] {
      carry_out(op);
    }
  }
}

bool Cursor::count_round(const Operation& operation) {
  Count& counter = at(operation.target);
  if (operation.is_on_demand && dealer_ != nullptr) [[unlikely]] {
    counter = dealer_->next_round(*this, code_->loops[static_cast<std::size_t>(operation.loop)]);
  } else if (__builtin_add_overflow(counter, at(operation.b), &counter)) {
    return false;
  }
  return counter < at(operation.a);
}

void Cursor::tell_watcher(const Operation& operation, const Operation* next) {
  const RoleCode::Loop& loop = code_->loops[static_cast<std::size_t>(operation.loop)];
  const bool is_first = operation.opcode == RoleCode::Opcode::EnterLoop;
  const std::uint64_t bit = loop.depth < 64 ? std::uint64_t{1} << loop.depth : 0;
  if ((is_first ? bit : watched_ & bit) != 0) {
    next_ = next;
    watched_ |= bit;
    if (!watcher_->at_round(*this, loop, is_first)) {
      watched_ &= ~bit;
    }
  }
}

void Cursor::leave_out_phases(BarrierId barrier, Count phases) {
  phases_left_out_.resize(launch_->launch().barriers.size());
  phases_left_out_[barrier.index] += phases;
}

[[gnu::cold, gnu::noinline]] void Cursor::fail_outside(const Operation& operation) const {
  const Storage& storage = *code_->storages[static_cast<std::size_t>(operation.b)].storage;
  fail(operation, fmt::format("{0}[{1}] is outside {0}, which has {2}.", printable(storage.name),
                              at(operation.a), counted(storage.size, "element")));
}

Count& Cursor::element(const Operation& operation) {
  const auto& [storage, first] = code_->storages[static_cast<std::size_t>(operation.b)];
  const Count place = at(operation.a);
  if (place < 0 || place >= storage->size) {
    fail_outside(operation);
  }
  return storage->kind == Storage::Kind::Array
             ? at(first + static_cast<RoleCode::Register>(place))
             : at(operation.target) = storage->entries[static_cast<std::size_t>(place)];
}

[[gnu::noinline]] void Cursor::carry_out(const Operation& operation) {
  using enum RoleCode::Opcode;
  Count& target = at(operation.target);
  const auto endless = [&] {
    fail(operation,
         fmt::format(
             "this loop has gone round more than {} times, which is the limit. It may never end.",
             with_commas(kMostRounds)));
  };
  switch (operation.opcode) {
    case Store:
      element(operation) = target;
      break;
    case Search: {
      const std::vector<Count>& entries =
          code_->storages[static_cast<std::size_t>(operation.b)].storage->entries;
      target = std::ranges::upper_bound(entries, at(operation.a)) - entries.begin();
      break;
    }
    case Call: {
      const IndexFunction& function = *code_->functions[static_cast<std::size_t>(operation.a)];
      std::array<Count, kMostArguments> arguments{};
      for (std::size_t index = 0; index < function.arguments; ++index) {
        arguments[index] = at(code_->operands[static_cast<std::size_t>(operation.b) + index]);
      }
      const std::optional<Count> value =
          function.call(std::span(arguments).first(function.arguments));
      if (!value) {
        fail(operation, fmt::format("the arguments of {} are out of its range.", function.name));
      }
      target = *value;
      break;
    }
    case CountRound:
      if (++target >= kMostRounds) {
        endless();
      }
      break;
    case BeginRuns:
      // The last copy may still be using its list.
      runs_ = runs_.use_count() == 1 ? runs_ : std::make_shared<std::vector<Run>>();
      runs_->clear();
      break;
    case Binary:
      fail(operation,
           at(operation.b) == 0 ? "this divides by zero." : "a number passes 2^63, the limit.");
    case Jump:
    case NextRound:
      endless();
      break;
    default:
      fail(operation, operation.opcode == EnterLoop
                          ? "the loop's stride is not above 0, so it would never end."
                          : "a number passes 2^63, the limit.");
  }
}

const Instruction& Cursor::instruction() {
  const Operands x = operands_of(next_[-1]);
  const auto message = [&]() -> Message {
    return {x.id<QueueSpec>(0), x.slot(2),    x.id<Buffer>(3),  x.slot(5),
            {x[6], x[7]},       {x[8], x[9]}, x.id<Barrier>(10)};
  };
  switch (next_[-1].verb) {
    case Verb::Copy:
      return instruction_ = copy();
    case Verb::Mma:
      return instruction_ = mma();
    case Verb::WaitMmas:
      return instruction_ = wait_mmas();
    case Verb::Vector:
      arguments_.clear();
      for (std::size_t index = 2; index < x.size(); ++index) {
        arguments_.push_back(x[index]);
      }
      return instruction_ = Vector{vector().spec, arguments_};
    case Verb::Arrive:
      return instruction_ = arrive();
    case Verb::Wait:
      return instruction_ = wait();
    case Verb::SetLock:
      return instruction_ = SetLock{x[0]};
    case Verb::WaitLock:
      return instruction_ = WaitLock{x[0]};
    case Verb::Update:
      return instruction_ = Update{static_cast<AtomicKind>(x[0]), x[1], x[2]};
    case Verb::Send:
      return instruction_ = Send{message()};
    case Verb::Receive:
      return instruction_ = Receive{message()};
    default:
      return instruction_ = Fence{};
  }
}

void Cursor::check(const Operation& operation) const {
  if (!operation.is_checked) {
    return;
  }
  try {
    check_operands(launch_->program(), launch_->launch(), operation.verb, operands_of(operation),
                   operation.c != 0 ? runs_.get() : nullptr);
  } catch (const OutOfRange& problem) {
    fail(operation, problem.what());
  }
}

}  // namespace tilesim
