#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sim/engine/block_placer.hpp"
#include "sim/engine/network/host.hpp"
#include "sim/engine/network/launch_delays.hpp"
#include "sim/engine/pe/pe.hpp"
#include "sim/engine/round_counters.hpp"
#include "sim/engine/symmetry/mirror.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {

// Runs a program's launches one after another, and hands their clusters to PEs as room appears.
class Dispatcher : public Actor {
 public:
  // Without `sampling`, everything is simulated.
  Dispatcher(const sc_core::sc_module_name& name, Timeline& timeline, RunContext& context,
             const Program& program, std::deque<Pe>& pes, Mirror& mirror, LaunchDelays& delays,
             SamplingContext* sampling);

  // The members that are simulated and may get a block, in order.
  static std::vector<int> busy_members(const Machine& machine, const Program& program,
                                       const Symmetry& symmetry);

  bool finished() const { return launch_times_.size() == program_.launches.size(); }
  const std::vector<Time>& launch_times() const { return launch_times_; }
  // No cluster of the running launch from this one on has started.
  Count dispatched() const {
    const bool has_last = !queues_.empty() && queues_.back().end == context_.launch->clusters;
    return has_last ? queues_.back().next : context_.launch->clusters;
  }
  // Who waits for what, when the simulation has stopped with work left.
  std::string describe_deadlock(const Floorplan& floorplan) const;

 private:
  // The clusters that one SIP, cube or PE has yet to start; or those of all, if any may run
  // anywhere.
  struct Queue {
    Count next;
    Count end;
    Span<int> members;
    // The first cluster of its SIP.
    Count base;
    // Absent for a pinned launch.
    std::optional<BlockPlacer> placer{};
    Time last_start{};
  };

  void act() override;
  void begin_launch();
  // Only those that are simulated.
  static std::vector<Queue> queues_of(const Machine& machine, const PeSet& pes,
                                      const Launch& launch, const Occupancy& occupancy,
                                      const LaunchSymmetry& symmetry);
  void follow_queues();
  Queue& queue_of(Count cluster);
  std::size_t place_of(const Queue& queue) const {
    return static_cast<std::size_t>(&queue - queues_.data());
  }
  void retire_ended();
  // Starts clusters for as long as there is room, no earlier than `earliest`.
  void dispatch(Time earliest);
  void dispatch(Queue& queue, Time earliest);
  Cluster& make_resident(Count index);
  // `held_by` is what kept it from starting as soon as there was room.
  void start_cluster(Count index, std::size_t lane, Time start, Cause held_by);
  // Real blocks do not start and end in perfect order, and so drift out of step.
  Time jitter(Count event) const;

  RunContext& context_;
  const Program& program_;
  std::deque<Pe>& pes_;
  Mirror& mirror_;
  LaunchDelays& delays_;
  Host host_;
  SamplingContext* sampling_context_;
  Time launch_latency_;
  Time block_latency_;
  Time block_interval_;
  Time jitter_;

  std::optional<LaunchCosts> costs_;
  std::optional<LaunchCode> code_;
  std::vector<Queue> queues_;
  // When the launch before ended, and when this one began, which for the first is a moment later.
  Time launch_start_{};
  Time began_at_{};
  // When the launch left the host, and whether the host has read its results.
  Time launch_sent_{};
  Trail launch_trail_ = 0;
  bool read_back_ = false;
  std::vector<int> members_;
  std::map<Count, Cluster> resident_;
  // What each cluster of the launch starts as, and those that have ended, whose memory is used
  // again.
  Cluster fresh_;
  std::vector<std::map<Count, Cluster>::node_type> spare_;
  // Clusters whose end is known but may not have come yet.
  std::multimap<Time, Count> ending_;
  std::optional<LaunchSampling> sampling_;
  std::optional<RoundCounters> rounds_;
  std::vector<Time> launch_times_;
};

}  // namespace tilesim
