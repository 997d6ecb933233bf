#include "sim/trace/tracer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tilesim {
namespace {

constexpr Count kMostSamples = 2000;
// The least that is shown for a landmark or for setting a lock, even if it takes no time. An
// arrow must start inside a slice.
constexpr Time kInstant = std::chrono::nanoseconds(1);
// A PE's state comes first, then each seat's block and roles, then the units and the copies.
constexpr int kOrdersPerSeat = 256;
constexpr int kFirstUnitOrder = 1 << 24;
constexpr int kFirstCopyOrder = kFirstUnitOrder + static_cast<int>(kResourceKindCount);

std::string unit_name(ResourceKind unit) {
  std::string name(name_of(unit));
  std::ranges::replace(name, '_', ' ');
  return unit < ResourceKind::Scratchpad ? name + " unit" : name;
}

}  // namespace

Tracer::Tracer(const Machine& machine, const Program& program, Selection selection, Time length,
               SliceSink& sink)
    : machine_(machine),
      program_(program),
      selection_(std::move(selection)),
      sink_(sink),
      block_label_(labels_.get("block", PeState::Idle)),
      pes_(static_cast<std::size_t>(program.pes.size())),
      sample_length_(
          std::max((std::min(length, selection_.to) - selection_.from) / kMostSamples, Time(1))) {
  for (std::size_t index = 0; index < kPeStateCount; ++index) {
    const auto state = static_cast<PeState>(index);
    state_labels_.push_back(&labels_.get(std::string(name_of(state)), state));
  }
  for (std::size_t unit = 0; unit < kResourceKindCount; ++unit) {
    unit_labels_.push_back(&work_of(machine, static_cast<ResourceKind>(unit), labels_));
  }
}

const Track& Tracer::track(int member, TrackKind kind, const std::string& name, int order) {
  const Track fresh{static_cast<int>(tracks_.size()), member, kind, name, order};
  return tracks_.try_emplace({member, kind, name}, fresh).first->second;
}

void Tracer::launch_begins(const Launch& launch, Time time) {
  end_launch(time);
  launch_ = &launch;
  launch_start_ = time;
  regions_.emplace(machine_, program_, launch, labels_);
  locks_.clear();
}

void Tracer::end_launch(Time time) {
  if (launch_ != nullptr) {
    pass_on({&track(kWholeMachine, TrackKind::Launch, "launches", 0),
             &labels_.get(launch_->name, PeState::Idle), launch_start_, time});
  }
}

Tracer::Seat& Tracer::seat_of(const RolePlace& place, Time time) {
  std::vector<Seat>& seats = pes_[static_cast<std::size_t>(place.member)].seats;
  const Count number = place.block.cluster * launch_->cluster_size + place.block.rank;
  const auto taken = std::ranges::find_if(
      seats, [&](const Seat& seat) { return seat.roles_left > 0 && seat.block.number == number; });
  if (taken != seats.end()) {
    return *taken;
  }
  const auto vacant = std::ranges::find_if(
      seats, [&](const Seat& seat) { return seat.roles_left == 0 && seat.block.to <= time; });
  const auto index = static_cast<int>(vacant - seats.begin());
  Seat& seat = vacant == seats.end() ? seats.emplace_back() : *vacant;
  const std::string suffix = index == 0 ? "" : fmt::format(" #{}", index + 1);
  int order = 1 + index * kOrdersPerSeat;
  seat.block = {&track(place.member, TrackKind::Block, "block" + suffix, order), &block_label_,
                time, time, number};
  seat.roles_left = launch_->roles.size();
  seat.roles.clear();
  for (const Role& role : launch_->roles) {
    const Track& own = track(place.member, TrackKind::Role, role.name + suffix, ++order);
    seat.roles.push_back({.current = {.track = &own, .from = time}});
  }
  return seat;
}

void Tracer::role_reaches(const RolePlace& place, const Instruction* instruction, Time time) {
  if (!selection_.has(place.member)) {
    return;
  }
  Seat& seat = seat_of(place, time);
  RoleTrace& role = seat.roles[place.role];
  const auto* awaited = std::get_if<WaitLock>(instruction);
  if (awaited != nullptr && role.awaited_lock == awaited->lock) {
    return;
  }
  time = std::max(time, role.current.from +
                            (regions_->is_landmark(role.current.label) ? kInstant : Time::zero()));
  end_region(role, time);
  if (instruction == nullptr) {
    pass_on(role.last);
    seat.block.to = std::max(seat.block.to, time);
    if (--seat.roles_left == 0) {
      pass_on(seat.block);
    }
    return;
  }
  role.current = {role.current.track, regions_->of(*instruction, role.past), time};
  if (const auto* wait = std::get_if<Wait>(instruction); wait != nullptr && wait->phases > 0) {
    role.awaited_barrier = wait->barrier;
  } else if (awaited != nullptr) {
    role.awaited_lock = role.current.number = awaited->lock;
  } else if (const auto* set = std::get_if<SetLock>(instruction)) {
    role.current.number = set->lock;
    locks_[set->lock] = {role.current.track, time};
    end_region(role, time + kInstant);
  }
}

void Tracer::end_region(RoleTrace& role, Time time) {
  Slice& region = role.current;
  region.to = time;
  if (const BarrierId barrier = std::exchange(role.awaited_barrier, {})) {
    region.label = &regions_->of_wait(barrier);
  }
  if (region.label != nullptr) {
    extend(role.last, region);
  }
  if (const std::optional<Count> lock = std::exchange(role.awaited_lock, std::nullopt)) {
    const ArrowEnd seen{region.track, std::max(time - kInstant, region.from)};
    const auto set = locks_.find(*lock);
    if (set != locks_.end() && is_selected(set->second) && is_selected(seen)) {
      sink_.add(Arrow{set->second, seen, *lock});
    }
  }
  region = {.track = region.track, .from = time};
}

void Tracer::unit_serves(int member, ResourceKind unit, Time from, Time to) {
  if (!selection_.has(member)) {
    return;
  }
  const auto index = static_cast<std::size_t>(unit);
  Slice& last = pes_[static_cast<std::size_t>(member)].units[index];
  if (last.track == nullptr) {
    last.track =
        &track(member, TrackKind::Unit, unit_name(unit), kFirstUnitOrder + static_cast<int>(unit));
  }
  extend(last, {last.track, unit_labels_[index], from, to});
}

void Tracer::copy_flies(int member, const Copy& copy, Time issued, Time landed) {
  if (!selection_.has(member)) {
    return;
  }
  const bool loads = launch_->copies[copy.spec].kind == CopyKind::Load;
  const Track*& flights = pes_[static_cast<std::size_t>(member)].flights[loads ? 0 : 1];
  if (flights == nullptr) {
    flights = &track(member, TrackKind::Copies, loads ? "loads in flight" : "writes in flight",
                     kFirstCopyOrder + (loads ? 0 : 1));
  }
  pass_on({flights, &regions_->of_flight(copy.spec), issued, landed});
}

void Tracer::pe_spends(int member, PeState state, Time from, Time to) {
  if (!selection_.has(member)) {
    return;
  }
  Slice& last = pes_[static_cast<std::size_t>(member)].state;
  if (last.track == nullptr) {
    last.track = &track(member, TrackKind::State, "state", 0);
  }
  extend(last, {last.track, state_labels_[static_cast<std::size_t>(state)], from, to});
}

void Tracer::totals_reach(const Totals& totals, Time time) {
  // The backlog's bytes are an estimate, which may step back a little.
  latest_ = {totals.cycles, std::max(totals.memory, latest_.memory),
             std::max(totals.cache, latest_.cache)};
  latest_at_ = time;
  if (time - sampled_at_ >= sample_length_) {
    take_sample();
  }
}

void Tracer::take_sample() {
  const double length = seconds(latest_at_ - sampled_at_);
  const Time from = std::max(sampled_at_, selection_.from);
  const Time to = std::min(latest_at_, selection_.to);
  if (from < to) {
    sink_.add(Sample{from, to, Frequency((latest_.cycles - sampled_.cycles).real() / length),
                     (latest_.memory - sampled_.memory).real() / length,
                     (latest_.cache - sampled_.cache).real() / length});
  }
  sampled_ = latest_;
  sampled_at_ = latest_at_;
}

void Tracer::finish() {
  end_launch(latest_at_);
  take_sample();
  for (const PeTrace& pe : pes_) {
    pass_on(pe.state);
    for (const Slice& last : pe.units) {
      pass_on(last);
    }
  }
}

void Tracer::extend(Slice& last, const Slice& next) {
  if (next.to <= next.from) {
    return;
  }
  if (next.label == last.label && next.from == last.to && next.number == last.number) {
    last.to = next.to;
  } else {
    pass_on(std::exchange(last, next));
  }
}

void Tracer::pass_on(Slice slice) {
  slice.from = std::max(slice.from, selection_.from);
  slice.to = std::min(slice.to, selection_.to);
  if (slice.from < slice.to) {
    sink_.add(slice);
  }
}

bool Tracer::is_selected(const ArrowEnd& moment) const {
  return moment.time >= selection_.from && moment.time < selection_.to;
}

}  // namespace tilesim
