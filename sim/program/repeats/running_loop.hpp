#pragma once

#include "sim/program/repeats/outline.hpp"

namespace tilesim {

// Some rounds of a loop, left out as if they had never been there.
struct Leap {
  Count rounds = 0;
  // What those rounds would have added to each barrier.
  std::vector<std::pair<BarrierId, Count>> phases{};
};

// Follows one role through one run of a loop, and can look at its later rounds or leap over them.
// For that, whatever the loop carries must grow by the same amount in every round.
class RunningLoop {
 public:
  // The cursor is at the head of the first round.
  RunningLoop(const LaunchFlow& flow, std::size_t role, const Cursor& cursor,
              const RoleCode::Loop& loop);

  const BodyFlow& flow() const { return flow_; }
  Count round() const { return round_; }
  Count rounds() const { return rounds_; }

  // To be called at the head of every later round.
  void begin_round(const Cursor& cursor);
  // Of a round from this one on, but not the last.
  std::optional<Outline> outline(Count round) const;
  // The longest leap of at most so many rounds that keeps the slots of barriers in their order.
  std::optional<Leap> plan_leap(Count rounds) const;
  // At the head of a round.
  void take(const Leap& leap, Cursor& cursor);

 private:
  struct BarrierUse;

  bool is_even() const { return strides_.size() == flow_.carried.size() && !is_uneven_; }
  void move_on(Cursor& cursor, Count rounds) const;
  Cursor at_round(Count round) const;
  std::optional<std::vector<BarrierUse>> barriers_used_from(Count round) const;
  std::optional<Leap> leap_of(Count rounds) const;

  const LaunchFlow& launch_;
  std::size_t role_;
  const RoleCode::Loop& loop_;
  const BodyFlow& flow_;
  Count round_ = 0;
  Count rounds_;
  // At the head of the first round, or of the second, since the first is often special.
  Cursor origin_;
  Count origin_round_ = 0;
  // Of each carried register. They wrap round, as the digests do.
  std::vector<std::uint64_t> strides_;
  bool is_uneven_ = false;
};

}  // namespace tilesim
