#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sim/engine/block_placer.hpp"
#include "sim/engine/network/host.hpp"
#include "sim/engine/pe/pe.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {

// Runs a program's launches one after another, and hands their clusters to PEs as room appears.
class Dispatcher : public Actor {
 public:
  Dispatcher(const sc_core::sc_module_name& name, Timeline& timeline, RunContext& context,
             const Program& program, std::deque<Pe>& pes);

  bool finished() const { return launch_times_.size() == program_.launches.size(); }
  const std::vector<Time>& launch_times() const { return launch_times_; }
  // No cluster of the running launch from this one on has started.
  Count dispatched() const { return queues_.back().next; }
  // Who waits for what, when the simulation has stopped with work left.
  std::string describe_deadlock(const Floorplan& floorplan) const;

 private:
  // The clusters that one SIP, cube or PE has yet to start; or those of all, if any may run
  // anywhere.
  struct Queue {
    Count next;
    Count end;
    // Absent for a pinned launch.
    std::optional<BlockPlacer> placer{};
    Time last_start{};
  };

  void act() override;
  void begin_launch();
  void make_queues(const Launch& launch, const Occupancy& occupancy);
  Queue& queue_of(Count cluster);
  void retire_ended();
  // Starts clusters for as long as there is room, no earlier than `earliest`.
  void dispatch(Time earliest);
  void dispatch(Queue& queue, Time earliest);
  // `held_by` is what kept it from starting as soon as there was room.
  void start_cluster(Count index, Time start, Cause held_by);
  // Real blocks do not start and end in perfect order, and so drift out of step.
  Time jitter(Count event) const;

  Timeline& timeline_;
  RunContext& context_;
  const Program& program_;
  std::deque<Pe>& pes_;
  Host host_;
  Time launch_latency_;
  Time block_latency_;
  Time block_interval_;
  Time jitter_;

  std::optional<LaunchCosts> costs_;
  std::optional<LaunchCode> code_;
  std::vector<Queue> queues_;
  Time launch_start_{};
  // When the launch left the host, and whether the host has read its results.
  Time launch_sent_{};
  Trail launch_trail_ = 0;
  bool read_back_ = false;
  // The queues that may dispatch: all, or one SIP's after another's. Each turn starts at
  // `turns_start_`.
  Span<std::size_t> turn_;
  Time turns_start_{};
  std::vector<int> members_;
  std::map<Count, Cluster> resident_;
  // Clusters whose end is known but may not have come yet.
  std::multimap<Time, Count> ending_;
  std::vector<Time> launch_times_;
};

}  // namespace tilesim
