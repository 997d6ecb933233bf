#pragma once

#include <functional>
#include <map>

#include "sim/steps/bound_program.hpp"

namespace tilesim {

// A handle or a value, and its slot.
using SlotOf = std::pair<std::size_t, Count>;

// One step as one PE takes it, with everything worked out.
struct Action {
  const UserStep* step = nullptr;
  Place source{};
  Place target{};
  std::optional<Place> previous{};
  std::optional<SlotOf> handle{};
  std::vector<SlotOf> awaited{};
  // Of the formula.
  std::vector<Place> operands{};
  std::vector<double> scalars{};
  int peer = 0;

  // False for waits and barriers, and where the PE's shard is empty.
  bool has_work() const;
};

// The most steps of a launch, with PEs of one kind counted once.
inline constexpr Count kMostStepsTaken = Count{1} << 24;

// Takes one PE through the steps of a launch, loops and conditions included.
class Walker {
 public:
  // With `streams`, each load that has `or_stream` is a ref.
  Walker(const BoundProgram& bound, const UserLaunch& launch, int member, bool streams);

  // The next step that does something on the machine; null at the end. Valid until the next call.
  // Throws InputError.
  const Action* next();
  // With loops' rounds and the steps that only name things.
  Count steps_taken() const { return steps_taken_; }
  // Of the loops that it is in, from the outermost on. Each counts from 0.
  std::span<const Count> rounds() const { return rounds_; }

  // If set, they are told of each condition, and of each loop before its first round.
  std::function<void(const UserStep&, bool holds)> on_condition;
  std::function<void(const UserStep&, Count rounds)> on_loop;

 private:
  // A list of steps that is under way.
  struct Block {
    const std::vector<UserStep>* steps;
    std::size_t next = 0;
    const UserStep* loop = nullptr;
    Count rounds_left = 0;
    Count stride = 0;
  };

  const UserStep* next_step();
  // True if it made an action.
  bool take(const UserStep& step);
  void enter_loop(const UserStep& step);
  void take_copy(const UserStep& step);
  void take_compute(const UserStep& step);
  void take_receive(const UserStep& step);
  Extent result_of(const Formula& formula) const;

  Count slot_of(const std::optional<Expression>& slot) const;
  int peer_of(const UserStep& step) const;
  std::optional<Extent> shape_of(const UserStep& step) const;
  // What the value was last given; null if nothing.
  const Place* held(const Reference& reference) const;
  Place find(const Reference& reference, Level holder = Level::Pe) const;
  // The same, of one that must not be transposed and must be where `in_memory` says.
  Place find_in(bool in_memory, const Reference& reference, Level holder = Level::Pe) const;
  void name(const Reference& reference, const Place& place);
  // A slice of a value that is there, or else the value anew.
  Place make_room(const Reference& reference, Extent extent, Dtype dtype);
  std::string whereabouts() const;

  const BoundProgram& bound_;
  const UserLaunch& launch_;
  int member_;
  bool streams_;
  Frame frame_;
  std::vector<Block> blocks_;
  std::vector<Count> rounds_;
  std::map<SlotOf, Place> values_;
  Action action_;
  Count steps_taken_ = 0;
};

}  // namespace tilesim
