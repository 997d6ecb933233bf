#include "sim/engine/dispatcher.hpp"

#include <fmt/core.h>

#include "sim/base/hash.hpp"
#include "sim/base/text.hpp"

namespace tilesim {
namespace {

// Other PEs rarely reach into a PE, unless it is in a cluster. Then it must not run so far ahead
// that a role which they wake finds the units already given away.
constexpr Time kHorizon = std::chrono::microseconds(2);
constexpr Time kClusterHorizon = std::chrono::nanoseconds(500);
constexpr std::size_t kWaitersShown = 8;
constexpr int kLargeCluster = 4;

// The PEs that large clusters cannot use.
std::vector<int> lone_members(const Machine& machine, const PeSet& pes) {
  const std::vector<Span<int>> all = pes.cubes();
  const std::vector<Span<int>> grouped = cluster_homes(machine, pes, kLargeCluster);
  std::vector<int> lone;
  for (std::size_t cube = 0; cube < all.size(); ++cube) {
    for (int member = grouped[cube].end; member < all[cube].end; ++member) {
      lone.push_back(member);
    }
  }
  return lone;
}

// The driver sets shared memory aside for as many blocks as fit, and L1 is what is left.
Bytes l1_capacity(const ScratchpadSpec& scratchpad, const Launch& launch,
                  const Occupancy& occupancy) {
  if (!scratchpad.with_cache || std::ranges::none_of(launch.copies, &CopySpec::cached)) {
    return Bytes(0);
  }
  return *scratchpad.with_cache -
         (launch.footprint.scratchpad + scratchpad.reserved) * occupancy.blocks_per_pe;
}

Cluster fresh_cluster(const LaunchCode& code) {
  const Launch& launch = code.launch();
  Block block{.barriers = std::vector<BarrierState>(launch.barriers.size())};
  for (const Role& role : launch.roles) {
    block.roles.push_back(
        {.per_warp = 1 / real(role.warps), .cursor = {code, block.roles.size(), {}}});
  }
  return {.blocks = std::vector(static_cast<std::size_t>(launch.cluster_size), block),
          .unfinished = launch.cluster_size * static_cast<int>(launch.roles.size())};
}

}  // namespace

Dispatcher::Dispatcher(const sc_core::sc_module_name& name, Timeline& timeline, RunContext& context,
                       const Program& program, std::deque<Pe>& pes, Mirror& mirror,
                       LaunchDelays& delays, SamplingContext* sampling)
    : Actor(name, timeline, 0),
      context_(context),
      program_(program),
      pes_(pes),
      mirror_(mirror),
      delays_(delays),
      host_(context),
      sampling_context_(sampling) {
  const LaunchSpec& launch = context.machine.launch;
  const Frequency clock = context.machine.pe.clock;
  launch_latency_ = launch.latency.time(clock);
  block_latency_ = launch.block_latency.time(clock);
  block_interval_ = launch.block_interval.time(clock);
  jitter_ = launch.jitter.time(clock);
  context.on_cluster_end = [this](Cluster& cluster) {
    const Count index = cluster.blocks.front().index.cluster;
    if (const Queue& queue = queue_of(index); queue.next < queue.end) {
      cluster.end += jitter(2 * (index - queue.base) + 1);
    }
    ending_.emplace(cluster.end, index);
    wake_at(cluster.end);
  };
  wake_at(Time::zero());
}

void Dispatcher::act() {
  if (context_.launch != nullptr) {
    retire_ended();
    dispatch(now() + block_latency_);
    if (!resident_.empty()) {
      wake_at(ending_.empty() ? kNever : ending_.begin()->first);
      return;
    }
    // A kernel is over when its last write has landed.
    if (now() >= context_.quiet_at && !std::exchange(read_back_, true)) {
      mirror_.end_launch(now());
      context_.quiet_at = host_.read_outputs(*context_.launch, now());
    }
    if (now() < context_.quiet_at) {
      wake_at(context_.quiet_at);
      return;
    }
    if (sampling_) {
      sampling_->finish();
      sampling_.reset();
    }
    context_.path.end_launch(latest_moments(pes_), mirror_.followers(), now());
    launch_times_.push_back(now() - launch_start_);
    launch_start_ = now();
  }
  if (!finished()) {
    begin_launch();
  }
}

void Dispatcher::begin_launch() {
  const Machine& machine = context_.machine;
  const Launch& launch = program_.launches[launch_times_.size()];
  const Occupancy occupancy =
      occupancy_of(machine, program_.pes, launch.footprint, launch.cluster_size);
  context_.launch = &launch;
  context_.costs = &costs_.emplace(machine, program_, launch);
  code_.emplace(program_, launch, context_.observer != nullptr);
  fresh_ = fresh_cluster(*code_);
  context_.locks.clear();
  if (context_.sources) {
    context_.sources->begin_launch(*code_);
  }
  context_.words.clear();
  if (context_.observer != nullptr) {
    context_.observer->launch_begins(launch, now());
  }
  context_.horizon = launch.cluster_size > 1 ? kClusterHorizon : kHorizon;
  const Bytes l1 = l1_capacity(machine.pe.scratchpad, launch, occupancy);
  for (Pe& pe : pes_) {
    pe.loads().l1().reset(l1);
  }
  read_back_ = false;
  began_at_ = now();
  const Time written = host_.write_inputs(launch, now());
  CriticalPath& path = context_.path;
  launch_trail_ = path.add(path.add(0, Cause::Link, now()), Cause::Launch, written);
  launch_sent_ = written + launch_latency_;
  if (launch.cluster_size > 1) {
    launch_sent_ += machine.launch.cluster_latency.time(machine.pe.clock);
  }
  queues_ = queues_of(machine, program_.pes, launch, occupancy,
                      mirror_.begin_launch(launch_times_.size(), now()));
  follow_queues();
  dispatch(launch_sent_);
}

std::vector<int> Dispatcher::busy_members(const Machine& machine, const Program& program,
                                          const Symmetry& symmetry) {
  std::vector<bool> is_busy(static_cast<std::size_t>(program.pes.size()));
  for (std::size_t index = 0; index < program.launches.size(); ++index) {
    const Launch& launch = program.launches[index];
    const Occupancy occupancy =
        occupancy_of(machine, program.pes, launch.footprint, launch.cluster_size);
    for (Queue& queue :
         queues_of(machine, program.pes, launch, occupancy, symmetry.launches[index])) {
      // Blocks that all find room at once go where the placer first puts them.
      const bool are_few = (queue.end - queue.next) * launch.cluster_size < queue.members.size();
      for (std::vector<int> members;
           are_few && queue.placer && queue.next < queue.end && queue.placer->place(members);
           ++queue.next) {
        std::ranges::for_each(members,
                              [&](int one) { is_busy[static_cast<std::size_t>(one)] = true; });
      }
      if (queue.next < queue.end) {
        std::fill(is_busy.begin() + queue.members.begin, is_busy.begin() + queue.members.end, true);
      }
    }
  }
  std::vector<int> busy;
  for (int member = 0; member < program.pes.size(); ++member) {
    if (is_busy[static_cast<std::size_t>(member)]) {
      busy.push_back(member);
    }
  }
  return busy;
}

std::vector<Dispatcher::Queue> Dispatcher::queues_of(const Machine& machine, const PeSet& pes,
                                                     const Launch& launch,
                                                     const Occupancy& occupancy,
                                                     const LaunchSymmetry& symmetry) {
  std::vector<Queue> queues;
  if (launch.pinned) {
    for (const TwinClass& one : symmetry.classes) {
      const auto end = static_cast<int>(std::min<Count>(one.members.end, launch.clusters));
      for (int first = one.members.begin; first < end; first = queues.back().members.end) {
        const Span<int> sip = pes.group_of(first, 1);
        const Span<int> members{first, std::min(sip.end, end)};
        queues.push_back({members.begin, members.end, members, sip.begin});
      }
    }
    return queues;
  }
  const std::vector<Span<int>> homes = cluster_homes(machine, pes, launch.cluster_size);
  const std::vector<int> lone = lone_members(machine, pes);
  Count base = 0;
  const auto add = [&](Span<Count> clusters, Span<int> members) {
    base = pes.group_of(members.begin, 1).begin == members.begin ? clusters.begin : base;
    if (clusters.size() == 0 || symmetry.class_of(members.begin) == nullptr) {
      return;
    }
    const auto is_member = [&](int member) {
      return member >= members.begin && member < members.end;
    };
    std::vector<Span<int>> cubes;
    for (auto home = std::ranges::upper_bound(homes, members.begin, {}, &Span<int>::begin) - 1;
         home != homes.end() && home->begin < members.end; ++home) {
      cubes.push_back(members.size() == 1 ? members : *home);
    }
    std::vector<int> first;
    std::ranges::copy_if(lone, std::back_inserter(first), is_member);
    queues.push_back(
        {clusters.begin, clusters.end, members, base,
         BlockPlacer(cubes, occupancy.blocks_per_pe, launch.cluster_size, clusters.size(), first)});
  };
  if (launch.shares.groups() == 0) {
    add({0, launch.clusters}, {0, pes.size()});
  }
  const std::vector<Span<int>> groups = pes.groups(launch.shared_among);
  for (Count group = 0; group < launch.shares.groups(); ++group) {
    add(launch.shares.of(group), groups[static_cast<std::size_t>(group)]);
  }
  return queues;
}

void Dispatcher::follow_queues() {
  std::vector<Span<Count>> clusters;
  clusters.reserve(queues_.size());
  for (const Queue& queue : queues_) {
    clusters.push_back({queue.next, queue.end});
  }
  if (sampling_context_ != nullptr) {
    sampling_.emplace(*sampling_context_, code_.value(), clusters, resident_);
  }
  rounds_.emplace(clusters, resident_, sampling_ ? &*sampling_ : nullptr);
}

Dispatcher::Queue& Dispatcher::queue_of(Count cluster) {
  return *std::ranges::upper_bound(queues_, cluster, {}, &Queue::end);
}

void Dispatcher::retire_ended() {
  while (!ending_.empty() && ending_.begin()->first <= now()) {
    const auto cluster = resident_.find(ending_.begin()->second);
    Queue& queue = queue_of(cluster->first);
    if (sampling_) {
      sampling_->retire(place_of(queue), cluster->first, cluster->second.lane);
    }
    if (std::optional<BlockPlacer>& placer = queue.placer) {
      for (const Block& block : cluster->second.blocks) {
        placer->release(block.pe->member());
      }
    }
    spare_.push_back(resident_.extract(cluster));
    ending_.erase(ending_.begin());
  }
}

void Dispatcher::dispatch(Time earliest) {
  for (Queue& queue : queues_) {
    dispatch(queue, earliest);
  }
}

void Dispatcher::dispatch(Queue& queue, Time earliest) {
  while (queue.next < queue.end) {
    if (!queue.placer) {
      members_ = {static_cast<int>(queue.next)};
    } else if (!queue.placer->place(members_)) {
      return;
    }
    const auto [index, lane, delay] =
        sampling_ ? sampling_->next_of(place_of(queue)) : QueuedItems::Start{queue.next};
    queue.next = index + 1;
    const Time start = std::max(earliest, queue.last_start);
    queue.last_start = start + block_interval_ * context_.launch->cluster_size;
    start_cluster(index, lane, start + delay + jitter(2 * (index - queue.base)),
                  start > earliest + block_latency_ ? Cause::BlockInterval : Cause::BlockStart);
  }
}

Time Dispatcher::jitter(Count event) const {
  return scaled(jitter_, scattered(static_cast<std::uint64_t>(event)));
}

Cluster& Dispatcher::make_resident(Count index) {
  if (spare_.empty()) {
    return resident_.try_emplace(resident_.end(), index, fresh_)->second;
  }
  spare_.back().key() = index;
  Cluster& cluster = resident_.insert(resident_.end(), std::move(spare_.back()))->second;
  spare_.pop_back();
  return cluster = fresh_;
}

void Dispatcher::start_cluster(Count index, std::size_t lane, Time start, Cause held_by) {
  Cluster& cluster = make_resident(index);
  cluster.lane = lane;
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    Block& block = cluster.blocks[rank];
    block.pe = find_pe(pes_, members_[rank]);
    block.cluster = &cluster;
    block.index = {index, static_cast<int>(rank)};
    for (RoleRun& role : block.roles) {
      role.block = &block;
      role.cursor.move_to(block.index);
      // Multicasts are planned from every round of a role's loops.
      if (context_.multicaster == nullptr) {
        role.cursor.watch(sampling_ ? &*sampling_ : nullptr);
        role.cursor.take_rounds_from(context_.launch->pinned ? nullptr : &rounds_.value());
      }
    }
    const Time reached = launch_sent_ + delays_.of(program_.pes.pe(members_[rank]));
    const bool is_first = now() == began_at_;
    const Trail trail = context_.path.add(is_first ? launch_trail_ : block.pe->freed(),
                                          reached > start ? Cause::LaunchRoute : held_by,
                                          is_first ? launch_sent_ : now());
    block.pe->start(block, {std::max(start, reached), trail});
  }
}

std::string Dispatcher::describe_deadlock(const Floorplan& floorplan) const {
  const Launch& launch = *context_.launch;
  std::vector<std::string> waiters;
  for (const auto& [index, cluster] : resident_) {
    for (const Block& block : cluster.blocks) {
      const PeSite& site =
          floorplan.pes[static_cast<std::size_t>(program_.pes.pe(block.pe->member()))];
      for (std::size_t role = 0; role < block.roles.size(); ++role) {
        if (const RoleRun& run = block.roles[role]; run.parked != Parked::No) {
          waiters.push_back(
              fmt::format("on {}, {}", site.name(),
                          describe_wait(launch, block.index, launch.roles[role],
                                        Cursor(run.cursor).instruction(), run.cursor.source())));
        }
      }
    }
  }
  if (const std::size_t all = waiters.size(); all > kWaitersShown) {
    waiters.resize(kWaitersShown);
    waiters.push_back(fmt::format("and {} more", all - kWaitersShown));
  }
  const auto is_held_up = [](const Queue& queue) { return queue.placer && queue.next < queue.end; };
  if (const auto queue = std::ranges::find_if(queues_, is_held_up); queue != queues_.end()) {
    waiters.push_back(
        fmt::format("blocks from {} on cannot start, because the waiting ones fill "
                    "every PE. Launch no more blocks than can be resident.",
                    queue->next * launch.cluster_size));
  }
  return fmt::format("deadlock in launch '{}' at {:.3f} us:\n  {}", launch.name,
                     microseconds(now()), joined(waiters, "\n  "));
}

}  // namespace tilesim
