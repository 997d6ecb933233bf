#include "sim/engine/symmetry/symmetry.hpp"

#include <algorithm>

#include "sim/engine/symmetry/twin_finder.hpp"

namespace tilesim {
namespace {

bool may_have_twins(const Topology& topology, const Program& program) {
  const Machine& machine = topology.machine;
  // What is dirty lies in the first SIP, and this weight needs every memory's busy time.
  return is_regular(machine, topology.network.wiring()) && machine.pe.throttle.memory_weight == 0 &&
         !(machine.has_cache() && std::ranges::any_of(program.tensors, &Tensor::dirty));
}

Symmetry with_twin_sips(Symmetry found, const TwinSearch& search, bool repeats) {
  const auto& [topology, program, delays] = search;
  const bool remembers = remembers_launches(topology.machine);
  for (std::size_t index = 0; index < program.launches.size() && program.pes.sips() > 1; ++index) {
    const LaunchSymmetry* before = remembers && index > 0 ? &found.launches[index - 1] : nullptr;
    found.launches[index] = find_twins(search, program.launches[index], Level::Sip,
                                       found.launches[index], before, found.corners)
                                .value_or(found.launches[index]);
    if (remembers && found.launches[index].level == Level::All) {
      break;
    }
  }
  if (repeats && topology.machine.has_cache()) {
    std::ranges::fill(found.launches, LaunchSymmetry(found.launches.back()));
  }
  return found;
}

// The classes within the simulated SIPs also take in the same groups of those SIPs' twins.
LaunchSymmetry spread_over(const LaunchSymmetry& sips, LaunchSymmetry within) {
  for (TwinClass& one : within.classes) {
    std::vector<Twin> groups = one.twins;
    groups.push_back({one.members.begin});
    for (const Twin& group : groups) {
      const TwinClass& sip = *sips.class_of(group.first_member);
      for (const Twin& twin : sip.twins) {
        one.twins.push_back(
            {group.first_member + twin.first_member - sip.members.begin, group.lead + twin.lead});
      }
    }
    std::ranges::sort(one.twins, {}, &Twin::first_member);
  }
  return within;
}

Symmetry with_smaller_twins(const Symmetry& of_sips, const TwinSearch& search) {
  const Program& program = search.program;
  Symmetry found = of_sips;
  for (std::size_t index = 0; index < program.launches.size(); ++index) {
    const LaunchSymmetry& sips = of_sips.launches[index];
    LaunchSymmetry& best = found.launches[index];
    for (const Level level : {Level::Pe, Level::Cube}) {
      if (best.simulated_members() <= program.pes.group_of(0, static_cast<int>(level)).size()) {
        continue;
      }
      const std::optional<LaunchSymmetry> classes =
          find_twins(search, program.launches[index], level, sips, nullptr, found.corners);
      if (classes && classes->simulated_members() < best.simulated_members()) {
        best = spread_over(sips, *classes);
      }
    }
  }
  return found;
}

}  // namespace

Count LaunchSymmetry::simulated_members() const {
  Count members = 0;
  for (const TwinClass& one : classes) {
    members += one.members.size();
  }
  return members;
}

const TwinClass* LaunchSymmetry::class_of(int member) const {
  const auto found = std::ranges::upper_bound(classes, member, {},
                                              [](const TwinClass& one) { return one.members.end; });
  return found != classes.end() && found->members.begin <= member ? &*found : nullptr;
}

bool remembers_launches(const Machine& machine) {
  const ThrottleSpec& throttle = machine.pe.throttle;
  return machine.has_cache() || throttle.droop > 0 || throttle.matrix_ratio != 1 ||
         machine.memory.loaded_latency.time(machine.pe.clock) > Time::zero();
}

std::vector<Symmetry> find_symmetries(const Topology& topology, const Program& program,
                                      LaunchDelays& delays, bool exact, bool repeats) {
  const LaunchSymmetry all{Level::All, {{{0, program.pes.size()}}}};
  Symmetry none{std::vector(program.launches.size(), all), {}};
  const bool needs_corners =
      keeps_to_sips(program) &&
      std::ranges::any_of(program.tensors, [](const Tensor& tensor) { return !tensor.placement; });
  if ((exact && !needs_corners) || !may_have_twins(topology, program)) {
    return {none};
  }
  const TwinSearch search{topology, program, delays};
  const Symmetry of_sips = with_twin_sips(none, search, repeats);
  none.corners = of_sips.corners;
  if (exact) {
    return {none};
  }
  std::vector<Symmetry> found{with_smaller_twins(of_sips, search), of_sips, none};
  const auto same_levels = [](const Symmetry& a, const Symmetry& b) {
    return std::ranges::equal(a.launches, b.launches, {}, &LaunchSymmetry::level,
                              &LaunchSymmetry::level);
  };
  found.erase(std::ranges::unique(found, same_levels).begin(), found.end());
  return found;
}

}  // namespace tilesim
