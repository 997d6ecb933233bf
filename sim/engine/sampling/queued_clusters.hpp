#pragma once

#include <deque>

#include "sim/engine/sampling/wave_sampler.hpp"

namespace tilesim {

// The clusters of a launch that wait for room. A lane is a place on PEs, which one cluster hands on
// to the next.
class QueuedClusters final : public SampledWork {
 public:
  QueuedClusters(SamplingContext& context, const std::function<const LaunchFlow&()>& flow,
                 const std::vector<Span<Count>>& queues);

  struct Start {
    Count cluster;
    std::size_t lane = 0;
    Time delay{};
  };

  // The cluster that a queue starts now that it has room.
  Start next_of(std::size_t queue);
  void retire(std::size_t queue, std::size_t lane) { queues_[queue].free.push_back(lane); }
  bool have_all_started() const;
  void finish();

  std::vector<Strand> strands() const override;
  std::optional<Outline> outline(std::size_t strand, Count item) const override;
  bool any(bool BodyFlow::*property) const override;
  std::optional<Count> plan_gap(std::size_t strand, Count most) override;
  void open_gap(std::size_t strand, std::span<const Time> delays) override;

 private:
  struct Queue {
    Span<Count> left;
    // One for each lane.
    std::vector<Time> delays{};
    std::size_t first_lane = 0;
    std::deque<std::size_t> free{};
    Count planned = 0;
  };

  SamplingContext& context_;
  const std::function<const LaunchFlow&()>& flow_;
  std::vector<Queue> queues_;
  std::optional<WaveSampler> sampler_;
};

}  // namespace tilesim
