#include "sim/engine/symmetry/mirror.hpp"

namespace tilesim {
namespace {

// Adds to the resource `twin` what `simulated` has done between two readings.
template <class Table>
void add_since(const Table& before, const Table& now, int simulated, int twin, Table& all) {
  if (const auto found = now.find(simulated); found != now.end()) {
    const auto old = before.find(simulated);
    auto& times = all.try_emplace(all.end(), twin)->second;
    for (std::size_t index = 0; index < times.size(); ++index) {
      times[index] += found->second[index] - (old != before.end() ? old->second[index] : Time{});
    }
  }
}

}  // namespace

const LaunchSymmetry& Mirror::begin_launch(std::size_t index, Time now) {
  const LaunchSymmetry& next = symmetry_.launches[index];
  if (has_twins() && remembers_launches(context_.machine)) {
    wake_twins(next);
  }
  running_ = &next;
  is_open_ = has_twins();
  for (Pe& pe : pes_) {
    const TwinClass* own = next.class_of(pe.member());
    pe.stand_for(own != nullptr ? std::ssize(own->twins) + 1 : 1);
  }
  if (is_open_) {
    links_.try_emplace(next.level, context_.memory.topology(), next.level);
    at_start_ = simulated_usage(now);
    // Those of earlier launches do not count.
    take_clashes();
  }
  return next;
}

void Mirror::end_launch(Time now) {
  if (is_open_) {
    check_addresses();
    add_twins(simulated_usage(now), of_twins_);
    is_open_ = false;
  }
}

void Mirror::wake_twins(const LaunchSymmetry& next) {
  const Floorplan& floorplan = context_.memory.topology().floorplan;
  const int in_sip = floorplan.memories / static_cast<int>(context_.machine.sip.count);
  const auto first_memory = [&](int member) {
    return floorplan.pes[static_cast<std::size_t>(program_.pes.pe(member))].sip * in_sip;
  };
  for (const TwinClass& one : running_->classes) {
    for (const Twin& twin : one.twins) {
      if (next.class_of(twin.first_member) == nullptr) {
        continue;
      }
      for (int memory = 0; memory < in_sip; ++memory) {
        context_.memory.copy_state(first_memory(one.members.begin) + memory,
                                   first_memory(twin.first_member) + memory);
        // Its busy time has come with the state.
        of_twins_.memories.erase(first_memory(twin.first_member) + memory);
      }
      for (int offset = 0; offset < one.members.size(); ++offset) {
        const Pe* const from = find_pe(pes_, one.members.begin + offset);
        if (Pe* const to = find_pe(pes_, twin.first_member + offset);
            from != nullptr && to != nullptr) {
          to->take_over_from(*from);
        }
      }
    }
  }
}

bool Mirror::take_clashes() const {
  // Twin SIPs have the very same addresses.
  if (running_->level == Level::Sip) {
    return false;
  }
  const Floorplan& floorplan = context_.memory.topology().floorplan;
  bool any = false;
  for (const TwinClass& one : running_->classes) {
    for (int member = one.members.begin; member < one.members.end && !one.twins.empty(); ++member) {
      const int memory = floorplan.pes[static_cast<std::size_t>(program_.pes.pe(member))].memory;
      const auto keys = context_.memory.channels_of(memory).take_clashes();
      any = any || (keys && !context_.addresses.is_replicated(*keys));
    }
  }
  return any;
}

void Mirror::check_addresses() const {
  if (is_open_ && take_clashes()) {
    throw TwinsDiffer();
  }
}

void Mirror::check_no_twins() const {
  if (has_twins()) {
    throw TwinsDiffer();
  }
}

std::vector<CriticalPath::Follower> Mirror::followers() const {
  std::vector<CriticalPath::Follower> all;
  for (std::size_t index = 0; has_twins() && index < pes_.size(); ++index) {
    if (const TwinClass* own = running_->class_of(pes_[index].member())) {
      for (const Twin& twin : own->twins) {
        all.push_back({index, twin.lead});
      }
    }
  }
  return all;
}

Usage Mirror::simulated_usage(Time now) const {
  Usage usage;
  context_.memory.add_usage(usage);
  for (const Pe& pe : pes_) {
    usage.pes.emplace_hint(usage.pes.end(), pe.member(), pe.usage(now));
  }
  return usage;
}

void Mirror::add_twins(const Usage& simulated, Usage& all) const {
  const Floorplan& floorplan = context_.memory.topology().floorplan;
  const PeSet& pes = program_.pes;
  const OwnLinks& links = links_.at(running_->level);
  for (const TwinClass& one : running_->classes) {
    const auto own_links = links.of(pes.pe(one.members.begin));
    for (const Twin& twin : one.twins) {
      for (int offset = 0, last_memory = -1; offset < one.members.size(); ++offset) {
        const int from = one.members.begin + offset;
        const int to = twin.first_member + offset;
        add_since(at_start_.pes, simulated.pes, from, to, all.pes);
        if (twin.lead > Time::zero() && simulated.pes.contains(from)) {
          // It waited less for its first block, if it had one.
          constexpr auto kWaiting = static_cast<std::size_t>(PeState::Overhead);
          all.pes[to][kWaiting] -= std::min(
              twin.lead, simulated.pes.at(from)[kWaiting] - at_start_.pes.at(from)[kWaiting]);
        }
        add_since(at_start_.ports, simulated.ports, pes.pe(from), pes.pe(to), all.ports);
        const Span<int> memories = floorplan.memories_of(pes.pe(from));
        const int further = floorplan.memories_of(pes.pe(to)).begin - memories.begin;
        for (int memory = std::max(memories.begin, last_memory + 1); memory < memories.end;
             last_memory = memory++) {
          add_since(at_start_.memories, simulated.memories, memory, memory + further, all.memories);
        }
      }
      auto other = links.of(pes.pe(twin.first_member)).begin();
      for (const auto& [group, link] : own_links) {
        add_since(at_start_.links, simulated.links, link, (other++)->second, all.links);
      }
    }
  }
}

Usage Mirror::usage(Time now) const {
  const Usage simulated = simulated_usage(now);
  Usage all = of_twins_;
  if (is_open_) {
    add_twins(simulated, all);
  }
  all += simulated;
  return all;
}

}  // namespace tilesim
