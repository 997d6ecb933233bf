#include "sim/program/repeats/running_loop.hpp"

#include <map>
#include <numeric>

#include "sim/program/repeats/dry_run.hpp"

namespace tilesim {
namespace {

// After so many rounds, every ring of barriers is back at the same slot and parity.
Count ring_period(const Launch& launch) {
  Count period = 1;
  int before = 0;
  for (const Barrier& barrier : launch.barriers) {
    period =
        barrier.ring_slots >= before ? std::lcm(period, std::max(barrier.ring_slots, 1)) : period;
    before = barrier.ring_slots;
  }
  return 2 * period;
}

Count most_slots(const Launch& launch) {
  int most = 2;
  for (const Barrier& barrier : launch.barriers) {
    most = std::max(most, barrier.ring_slots);
  }
  return most;
}

}  // namespace

// An inner loop is listed too, without a barrier.
struct RunningLoop::BarrierUse {
  std::size_t position = 0;
  BarrierId barrier{};
  // Of a wait.
  std::optional<Count> phases{};
  Count inner_rounds = 0;
};

RunningLoop::RunningLoop(const LaunchFlow& flow, std::size_t role, const Cursor& cursor,
                         const RoleCode::Loop& loop)
    : launch_(flow),
      role_(role),
      loop_(loop),
      flow_(flow.roles()[role].of(loop)),
      rounds_(rounds_left(cursor, loop)),
      origin_(cursor) {}

void RunningLoop::begin_round(const Cursor& cursor) {
  if (++round_ == 1 && !flow_.carried.empty()) {
    origin_ = cursor;
    origin_round_ = 1;
    return;
  }
  for (std::size_t place = 0; place < flow_.carried.size() && !is_uneven_; ++place) {
    const RoleCode::Register carried = flow_.carried[place];
    const std::uint64_t grown = static_cast<std::uint64_t>(cursor.at(carried)) -
                                static_cast<std::uint64_t>(origin_.at(carried));
    if (round_ == 2) {
      strides_.push_back(grown);
    }
    is_uneven_ = grown != strides_[place] * static_cast<std::uint64_t>(round_ - origin_round_);
  }
}

void RunningLoop::move_on(Cursor& cursor, Count rounds) const {
  const auto add = [&](RoleCode::Register place, std::uint64_t stride) {
    cursor.at(place) = static_cast<Count>(static_cast<std::uint64_t>(cursor.at(place)) +
                                          stride * static_cast<std::uint64_t>(rounds));
  };
  add(loop_.counter, static_cast<std::uint64_t>(cursor.at(loop_.stride)));
  for (std::size_t place = 0; place < strides_.size(); ++place) {
    add(flow_.carried[place], strides_[place]);
  }
}

Cursor RunningLoop::at_round(Count round) const {
  Cursor cursor = origin_;
  move_on(cursor, round - origin_round_);
  return cursor;
}

std::optional<Outline> RunningLoop::outline(Count round) const {
  return is_even() && round + 1 < rounds_ ? outline_of(launch_, role_, at_round(round), &loop_)
                                          : std::nullopt;
}

auto RunningLoop::barriers_used_from(Count round) const -> std::optional<std::vector<BarrierUse>> {
  std::vector<BarrierUse> uses;
  const Count slots = most_slots(launch_.code().launch());
  const RoleFlow& flow = launch_.roles()[role_];
  const DryRun dry{.loop = &loop_,
                   .rounds = std::min(flow_.has_loops ? 2 : slots, rounds_ - 1 - round),
                   .first_inner_rounds = slots,
                   .on_instruction =
                       [&](const Instruction& instruction, std::size_t position) {
                         if (const auto* wait = std::get_if<Wait>(&instruction)) {
                           uses.push_back({position, wait->barrier, wait->phases});
                         } else if (const auto* arrival = std::get_if<Arrive>(&instruction)) {
                           uses.push_back({position, arrival->barrier});
                         } else if (const auto* copy = std::get_if<Copy>(&instruction)) {
                           uses.push_back({position, copy->barrier});
                         }
                       },
                   .on_inner_loop =
                       [&](const RoleCode::Loop& inner, Count rounds) {
                         uses.push_back({.position = flow.place_of(inner), .inner_rounds = rounds});
                       }};
  return dry.rounds > 0 && dry.run(flow, at_round(round)) ? std::optional(uses) : std::nullopt;
}

// The counts that only pick slots and phases stand still in a leap, and need no mending. Phases
// that follow the loop's counter do.
std::optional<Leap> RunningLoop::leap_of(Count rounds) const {
  const auto before = barriers_used_from(round_);
  const auto after = barriers_used_from(round_ + rounds);
  if (!before || !after) {
    return std::nullopt;
  }
  std::map<std::uint16_t, Count> gained;
  for (std::size_t index = 0; index < std::min(before->size(), after->size()); ++index) {
    const BarrierUse& early = (*before)[index];
    const BarrierUse& late = (*after)[index];
    // From where the two take different ways, they cannot be compared.
    if (early.position != late.position || early.inner_rounds != late.inner_rounds) {
      break;
    }
    if (early.barrier.index != late.barrier.index) {
      return std::nullopt;
    }
    if (early.phases && late.phases) {
      const Count more = *late.phases - *early.phases;
      if (gained.try_emplace(early.barrier.index, more).first->second != more) {
        return std::nullopt;
      }
    }
  }
  Leap leap{rounds};
  for (const auto& [barrier, phases] : gained) {
    leap.phases.emplace_back(BarrierId{barrier}, phases);
  }
  return leap;
}

std::optional<Leap> RunningLoop::plan_leap(Count rounds) const {
  if (!is_even()) {
    return std::nullopt;
  }
  std::optional<Leap> leap = flow_.has_loops ? leap_of(rounds) : std::nullopt;
  return leap ? leap : leap_of(rounds - rounds % ring_period(launch_.code().launch()));
}

void RunningLoop::take(const Leap& leap, Cursor& cursor) {
  move_on(cursor, leap.rounds);
  round_ += leap.rounds;
  for (const auto& [barrier, phases] : leap.phases) {
    cursor.leave_out_phases(barrier, phases);
  }
}

}  // namespace tilesim
