#pragma once

#include <deque>

#include "sim/engine/sampling/wave_sampler.hpp"

namespace tilesim {

// Items that wait in queues for a free lane: clusters for a place on PEs, which one hands on to the
// next; or the rounds of a loop on demand for a cluster.
class QueuedItems : public SampledWork {
 public:
  struct Start {
    Count item;
    std::size_t lane = 0;
    Time delay{};
  };

  // The item that a queue starts now that it has room.
  Start next_of(std::size_t queue);
  void retire(std::size_t queue, std::size_t lane) { queues_[queue].free.push_back(lane); }
  bool have_all_started() const;
  void finish();

  std::vector<Strand> strands() const final;
  std::optional<Count> plan_gap(std::size_t strand, Count most) final;
  void open_gap(std::size_t strand, std::span<const Time> delays) final;

 protected:
  explicit QueuedItems(SamplingContext& context) : context_(context) {}
  ~QueuedItems() = default;

  void add_queue(Span<Count> items) { queues_.push_back({items}); }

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
  std::vector<Queue> queues_;
  std::optional<WaveSampler> sampler_;
};

}  // namespace tilesim
