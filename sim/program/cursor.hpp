#pragma once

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

// Takes one role of one block through its instructions.
class Cursor {
 public:
  // The most rounds of one `while`, and of any loops between two instructions.
  static constexpr Count kMostRounds = Count{1} << 22;

  // The code must outlive it.
  Cursor(const LaunchCode& code, std::size_t role, BlockIndex block);
  // For code that issues nothing, and may go round sixteen times as often.
  Cursor(const RoleCode& code, BlockIndex block);

  // Valid until the next call. Null at the end. Throws InputError, with the statement's source, if
  // a number has no value or a loop does not end; in a checked program, also for an operand that is
  // out of range.
  const Instruction* next();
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
  Count& at(RoleCode::Register place) { return registers_[static_cast<std::size_t>(place)]; }
  Count at(RoleCode::Register place) const { return registers_[static_cast<std::size_t>(place)]; }
  // Later waits at the barrier ask for so many fewer phases, since rounds have been left out.
  void leave_out_phases(BarrierId barrier, Count phases);

 private:
  using Operation = RoleCode::Operation;

  void tell_watcher(const Operation& operation, const Operation* next);
  Count operand(const Operation& operation, int index) {
    return at(code_->operands[static_cast<std::size_t>(Count{operation.a} + index)]);
  }
  // True if that made an instruction, and not just a run.
  bool issue(const Operation& operation);
  void issue_rare(const Operation& operation);
  void check(const Operation& operation);
  // Whatever is too rare to be worth its own case in `next`.
  void carry_out(const Operation& operation);
  Count& element(const Operation& operation);
  [[noreturn]] void fail(const Operation& operation, const std::string& problem) const;

  const LaunchCode* launch_ = nullptr;
  const RoleCode* code_;
  const Operation* next_;
  BlockIndex block_;
  bool is_checked_ = false;
  Count most_rounds_ = 16 * kMostRounds;
  LoopWatcher* watcher_ = nullptr;
  // A bit for each depth of loop. Loops that are nested more deeply are not watched.
  std::uint64_t watched_ = 0;
  std::vector<Count> phases_left_out_;
  std::vector<Count> registers_;
  Instruction instruction_;
  std::vector<Count> arguments_;
  std::shared_ptr<std::vector<Run>> runs_;
};

}  // namespace tilesim
