#include "sim/program/cursor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"
#include "sim/program/operand_checks.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kMostArguments = 8;

template <class Declaration>
Id<Declaration> id_of(Count first, Count offset) {
  return {static_cast<std::uint16_t>(first + offset)};
}

}  // namespace

LaunchCode::LaunchCode(const Program& program, const Launch& launch, bool for_values)
    : program_(program), launch_(launch) {
  roles_.reserve(launch.roles.size());
  for (const Role& role : launch.roles) {
    roles_.emplace_back(role.body, for_values || program.is_checked);
  }
}

Cursor::Cursor(const RoleCode& code, BlockIndex block)
    : code_(&code), next_(code.operations.data()), block_(block), registers_(code.registers) {
  at(RoleCode::kCluster) = block.cluster;
  at(RoleCode::kRank) = block.rank;
}

Cursor::Cursor(const LaunchCode& code, std::size_t role, BlockIndex block)
    : Cursor(code.of(role), block) {
  launch_ = &code;
  is_checked_ = code.program().is_checked;
  most_rounds_ = is_checked_ ? kMostRounds : kNoLimit;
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

void Cursor::fail(const Operation& operation, const std::string& problem) const {
  const std::string source =
      code_->statements[static_cast<std::size_t>(&operation - code_->operations.data())]->place();
  throw InputError(fmt::format("{}: in cluster {}, {}",
                               source.empty() ? "the tile program" : printable(source),
                               block_.cluster, problem));
}

const Instruction* Cursor::next() {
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
        if (!__builtin_add_overflow(r[op.target], r[op.b], &r[op.target]) &&
            r[op.target] < r[op.a]) {
          next = &op + op.c;
          is_sound = ++rounds < most_rounds_;
          if (watched_ != 0) {
            tell_watcher(op, next);
          }
        }
        break;
      case Issue:
        if (issue(op)) {
          next_ = next;
          return &instruction_;
        }
        break;
      case End:
        next_ = &op;
        return nullptr;
      default:
        carry_out(op);
    }
    if (!is_sound) [[unlikely]] {
      carry_out(op);
    }
  }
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

Count& Cursor::element(const Operation& operation) {
  const auto& [storage, first] = code_->storages[static_cast<std::size_t>(operation.b)];
  const Count place = at(operation.a);
  if (place < 0 || place >= storage->size) {
    fail(operation, fmt::format("{0}[{1}] is outside {0}, which has {2}.", printable(storage->name),
                                place, counted(storage->size, "element")));
  }
  return storage->kind == Storage::Kind::Array
             ? at(first + static_cast<RoleCode::Register>(place))
             : at(operation.target) = storage->entries[static_cast<std::size_t>(place)];
}

void Cursor::carry_out(const Operation& operation) {
  using enum RoleCode::Opcode;
  Count& target = at(operation.target);
  const auto take = [&](std::optional<Count> value, const auto& problem) {
    if (!value) {
      fail(operation, problem());
    }
    target = *value;
  };
  const auto endless = [&] {
    fail(operation,
         fmt::format(
             "this loop has gone round more than {} times, which is the limit. It may never end.",
             with_commas(kMostRounds)));
  };
  switch (operation.opcode) {
    case Binary:
      take(apply(static_cast<Index::Operator>(operation.c), at(operation.a), at(operation.b)), [&] {
        return at(operation.b) == 0 ? "this divides by zero." : "a number passes 2^63, the limit.";
      });
      break;
    case Load:
      target = element(operation);
      break;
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
      take(function.call(std::span(arguments).first(function.arguments)),
           [&] { return fmt::format("the arguments of {} are out of its range.", function.name); });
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

[[gnu::always_inline]] inline bool Cursor::issue(const Operation& operation) {
  const RoleCode::Register* const places = code_->operands.data() + operation.a;
  const auto x = [&, r = registers_.data()](int index) { return r[places[index]]; };
  const auto slot = [&](int index) { return static_cast<int>(x(index)); };
  if (is_checked_) [[unlikely]] {
    check(operation);
  }
  switch (operation.verb) {
    case Verb::Copy:
      instruction_.emplace<Copy>(Copy{id_of<CopySpec>(x(0), x(1)),
                                      x(2),
                                      {x(3), x(4)},
                                      slot(5),
                                      id_of<Barrier>(x(6), x(7)),
                                      {x(8), x(9)},
                                      static_cast<Ranks>(x(10)),
                                      {x(11), x(12)},
                                      operation.c == 0 ? nullptr : &runs_});
      return true;
    case Verb::Mma: {
      Mma& mma = instruction_.emplace<Mma>(
          Mma{id_of<MmaSpec>(x(0), x(1)), slot(2), slot(3), x(4) != 0, slot(5)});
      if (operation.b > 6) {
        mma.in_a = {x(6), x(7)};
        mma.in_b = {x(8), x(9)};
        mma.live = {x(10), x(11)};
        mma.live_depth = x(12);
      }
      return true;
    }
    case Verb::WaitMmas:
      instruction_.emplace<WaitMmas>(WaitMmas{slot(0)});
      return true;
    case Verb::Vector:
      arguments_.clear();
      for (int index = 2; index < operation.b; ++index) {
        arguments_.push_back(x(index));
      }
      instruction_.emplace<Vector>(
          Vector{.spec = id_of<VectorSpec>(x(0), x(1)), .arguments = arguments_});
      return true;
    case Verb::Arrive:
      instruction_.emplace<Arrive>(Arrive{id_of<Barrier>(x(0), x(1)), static_cast<Ranks>(x(2))});
      return true;
    case Verb::Wait: {
      Wait& wait = instruction_.emplace<Wait>(Wait{id_of<Barrier>(x(0), x(1)), x(2)});
      wait.phases -= phases_left_out_.empty() ? 0 : phases_left_out_[wait.barrier.index];
      return true;
    }
    case Verb::Run:
      if (x(1) > 0) {
        runs_->push_back({x(0), x(1), x(2)});
      }
      return false;
    default:
      issue_rare(operation);
      return true;
  }
}

void Cursor::issue_rare(const Operation& operation) {
  const auto x = [&](int index) { return operand(operation, index); };
  if (operation.verb == Verb::Fence) {
    instruction_ = Fence{};
  } else if (operation.verb == Verb::SetLock) {
    instruction_ = SetLock{x(0)};
  } else if (operation.verb == Verb::WaitLock) {
    instruction_ = WaitLock{x(0)};
  } else if (operation.verb == Verb::Update) {
    instruction_ = Update{static_cast<AtomicKind>(x(0)), x(1), x(2)};
  } else {
    const Message message{
        id_of<QueueSpec>(x(0), x(1)), static_cast<int>(x(2)), id_of<Buffer>(x(3), x(4)),
        static_cast<int>(x(5)),       {x(6), x(7)},           {x(8), x(9)},
        id_of<Barrier>(x(10), x(11))};
    instruction_ = operation.verb == Verb::Send ? Instruction(Send{message}) : Receive{message};
  }
}

void Cursor::check(const Operation& operation) {
  arguments_.clear();
  for (int index = 0; index < operation.b; ++index) {
    arguments_.push_back(operand(operation, index));
  }
  const std::vector<Run>* runs =
      operation.verb == Verb::Copy && operation.c != 0 ? runs_.get() : nullptr;
  if (const auto problem =
          problem_with(launch_->program(), launch_->launch(), operation.verb, arguments_, runs)) {
    fail(operation, *problem);
  }
}

}  // namespace tilesim
