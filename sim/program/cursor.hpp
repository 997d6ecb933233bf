#pragma once

#include "sim/program/operand_checks.hpp"
#include "sim/program/role_code.hpp"

namespace tilesim {

// The roles of one launch, compiled. It refers to the program.
class LaunchCode {
 public:
  LaunchCode(const Program& program, const Launch& launch, bool for_values);

  const Program& program() const { return program_; }
  const Launch& launch() const { return launch_; }
  const RoleCode& of(std::size_t role) const { return roles_[role]; }

 private:
  const Program& program_;
  const Launch& launch_;
  std::vector<RoleCode> roles_;
};

class Cursor;

class LoopWatcher {
 public:
  // Told as a round begins, and may then change the cursor's registers or copy it. False if it need
  // not be told of the loop's later rounds.
  virtual bool at_round(Cursor& cursor, const RoleCode::Loop& loop, bool is_first) = 0;

 protected:
  ~LoopWatcher() = default;
};

class RoundDealer {
 public:
  // The counter of the cursor's next round of a loop on demand; or its end.
  virtual Count next_round(const Cursor& cursor, const RoleCode::Loop& loop) = 0;

 protected:
  ~RoundDealer() = default;
};

// Takes one role of one block through its instructions.
class Cursor {
 public:
  // The most rounds of one `while`, and of any loops between two instructions.
  static constexpr Count kMostRounds = Count{1} << 22;

  // The code must outlive it.
  Cursor(const LaunchCode& code, std::size_t role, BlockIndex block);
  // For code that issues nothing, and may go round sixteen times as often.
  Cursor(const RoleCode& code, BlockIndex block);

  // Before its first instruction, a cursor can be given to another block.
  void move_to(BlockIndex block);

  // Goes on to the next instruction, and says what it is: `Return` at the end. Throws InputError,
  // with the statement's source, if a number has no value or a loop does not end; in a checked
  // program, also for an operand that is out of range.
  Verb advance() {
    return next_->opcode == RoleCode::Opcode::Issue && !next_->is_checked ? next_++->verb : steer();
  }
  // Both are valid until the cursor moves. Null at the end.
  const Instruction* next() { return advance() == Verb::Return ? nullptr : &instruction(); }
  const Instruction& instruction();

  // The same, if its verb is known. Operands that the caller does not use then cost nothing.
  Copy copy() const {
    const Operands x = operands_of(next_[-1]);
    return {x.id<CopySpec>(0),
            x[2],
            {x[3], x[4]},
            x.slot(5),
            x.id<Barrier>(6),
            {x[8], x[9]},
            static_cast<Ranks>(x[10]),
            {x[11], x[12]},
            next_[-1].c == 0 ? nullptr : &runs_};
  }
  Mma mma() const {
    const Operands x = operands_of(next_[-1]);
    Mma mma{x.id<MmaSpec>(0), x.slot(2), x.slot(3), x[4] != 0, x.slot(5)};
    if (x.size() > 6) {
      mma.in_a = {x[6], x[7]};
      mma.in_b = {x[8], x[9]};
      mma.live = {x[10], x[11]};
      mma.live_depth = x[12];
    }
    return mma;
  }
  WaitMmas wait_mmas() const { return {operands_of(next_[-1]).slot(0)}; }
  // Without its arguments.
  Vector vector() const { return {operands_of(next_[-1]).id<VectorSpec>(0)}; }
  Arrive arrive() const {
    const Operands x = operands_of(next_[-1]);
    return {x.id<Barrier>(0), static_cast<Ranks>(x[2])};
  }
  Wait wait() const {
    const Operands x = operands_of(next_[-1]);
    const BarrierId barrier = x.id<Barrier>(0);
    return {barrier, x[2] - (phases_left_out_.empty() ? 0 : phases_left_out_[barrier.index])};
  }

  // Gives the last instruction, an update, the value that it found.
  void answer(Count found) { registers_[static_cast<std::size_t>(next_[-1].target)] = found; }
  // What an array holds now. Empty if the code does not use it.
  std::span<const Count> values_of(const Storage& array) const;
  const RoleCode& code() const { return *code_; }
  // Of the last instruction.
  std::string source() const;
  // Its place in the role's code.
  std::size_t position() const {
    return static_cast<std::size_t>(next_ - code_->operations.data()) - 1;
  }

  // The watcher is told of the loops that begin from now on, and takes over those that are watched.
  void watch(LoopWatcher* watcher) { watcher_ = watcher; }
  // Without a dealer, a loop on demand is like any other.
  void take_rounds_from(RoundDealer* dealer) { dealer_ = dealer; }
  Count& at(RoleCode::Register place) { return registers_[static_cast<std::size_t>(place)]; }
  Count at(RoleCode::Register place) const { return registers_[static_cast<std::size_t>(place)]; }
  // Later waits at the barrier ask for so many fewer phases, since rounds have been left out.
  void leave_out_phases(BarrierId barrier, Count phases);

 private:
  using Operation = RoleCode::Operation;

  // False at the loop's end.
  bool count_round(const Operation& operation);
  void tell_watcher(const Operation& operation, const Operation* next);
  Operands operands_of(const Operation& operation) const {
    return {registers_.data(),
            {code_->operands.data() + operation.a, static_cast<std::size_t>(operation.b)}};
  }
  // Works through the operations before the next instruction.
  Verb steer();
  void check(const Operation& operation) const;
  // Whatever is too rare to be worth its own case in `steer`.
  void carry_out(const Operation& operation);
  Count& element(const Operation& operation);
  [[noreturn]] void fail(const Operation& operation, std::string_view problem) const;
  [[noreturn]] void fail_outside(const Operation& operation) const;

  const RoleCode* code_;
  const Operation* next_;
  std::vector<Count> registers_;
  std::vector<Count> phases_left_out_;
  Count most_rounds_ = 16 * kMostRounds;
  RoundDealer* dealer_ = nullptr;
  LoopWatcher* watcher_ = nullptr;
  // A bit for each depth of loop. Loops that are nested more deeply are not watched.
  std::uint64_t watched_ = 0;
  const LaunchCode* launch_ = nullptr;
  Instruction instruction_;
  std::vector<Count> arguments_;
  std::shared_ptr<std::vector<Run>> runs_;
};

}  // namespace tilesim
