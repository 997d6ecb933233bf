#include "sim/explore/lone_block.hpp"

#include "sim/base/errors.hpp"
#include "sim/explore/simulate.hpp"

namespace tilesim {
namespace {

constexpr Bandwidth kUnlimited{1e21};

// Whatever is not copied here keeps its default, which costs nothing.
Machine ideal_machine(const Machine& real, const Workload& workload, int pes) {
  Machine ideal;
  ideal.pe = real.pe;
  ideal.pe.count = pes;
  ideal.pe.count_per = CountScope::Sip;
  ideal.pe.throttle.droop = 0;
  if (workload.duty == Duty::Sustained) {
    ideal.pe.throttle.matrix_ratio = 1;
  }
  // These two would count as busy time that a run with other overlaps need not have.
  ideal.pe.matrix.issue_share = 0;
  if (real.pe.scratchpad.fill_bandwidth) {
    ideal.pe.scratchpad.fill_bandwidth = kUnlimited;
  }
  ideal.cube.cluster_blocks = real.cube.cluster_blocks;
  ideal.cube.cluster_latency = real.cube.cluster_latency;
  ideal.memory.bandwidth = kUnlimited;
  if (real.has_cache()) {
    ideal.memory.latency = real.cache.latency;
  }
  return ideal;
}

void drop_locks(std::vector<Statement>& statements) {
  std::erase_if(statements, [](const Statement& one) {
    return one.verb == Verb::WaitLock || one.verb == Verb::SetLock || one.verb == Verb::Fence;
  });
  for (Statement& statement : statements) {
    drop_locks(statement.body);
    drop_locks(statement.otherwise);
  }
}

}  // namespace

LoneBlocks::LoneBlocks(const Machine& machine, const Workload& workload, const Program& program,
                       const Launch& launch)
    : launch_(launch),
      ideal_(ideal_machine(machine, workload, launch.cluster_size)),
      program_{.pes = PeSet(ideal_.floorplan, {}),
               .tensors = program.tensors,
               .launches = {launch},
               .compute_dtype = program.compute_dtype},
      options_{.pinned_clock = options_of(workload).pinned_clock} {
  program_.launches.front().share_out(GroupShares::even(1, 1));
}

std::optional<BlockDemand> LoneBlocks::demand_of(Count cluster) {
  std::vector<Role>& roles = program_.launches.front().roles;
  for (std::size_t index = 0; index < roles.size(); ++index) {
    roles[index].body = {{Verb::Assign, {cluster}, cluster_index().node().storage}};
    std::ranges::copy(launch_.roles[index].body, std::back_inserter(roles[index].body));
    drop_locks(roles[index].body);
    for (Statement& statement : roles[index].body) {
      statement.is_on_demand = false;
    }
  }
  Statistics run;
  try {
    run = run_engine(ideal_, program_, options_).value();
  } catch (const Deadlock&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
  // A block gives up its place when its last store has left, not when it has landed.
  const Time landing = ideal_.machine.memory.latency.time(ideal_.machine.pe.clock);
  BlockDemand demand{.residence = std::max(run.time - landing, Time::zero()),
                     .loaded = run.traffic.loaded,
                     .mmas = run.mmas};
  for (std::size_t kind = 0; kind < kResourceKindCount; ++kind) {
    demand.busy[kind] = scaled(run.time, run.utilisation[kind].mean * launch_.cluster_size);
  }
  return demand;
}

}  // namespace tilesim
