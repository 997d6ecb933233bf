#pragma once

#include <map>

#include "sim/engine/pe/resident.hpp"
#include "sim/engine/sampling/wave_sampler.hpp"
#include "sim/program/repeats/running_loop.hpp"

namespace tilesim {

// One role in a long loop.
struct LoopingRole {
  RoleRun& role;
  RunningLoop loop;
  // Only one role of each cluster tells the sampler of its rounds.
  std::optional<std::size_t> lane{};
  std::optional<Leap> planned{};
  // The round at which it takes that leap, and how long it then waits.
  Count leaps_at = kNoLimit;
  Time delay{};
};

// The rounds of the long loops, at one depth, of the resident clusters. They are sampled while
// every cluster is in one. A lane is a cluster, whose roles all leap over the same rounds.
class ResidentLoops final : public SampledWork {
 public:
  ResidentLoops(SamplingContext& context, const std::map<Count, Cluster>& resident, bool outermost,
                std::function<Sequel()> sequel);

  // A role must leave before it is destroyed.
  void enter(LoopingRole& role);
  void begin_round(LoopingRole& role);
  void leave(LoopingRole& role);
  // To be called when a cluster comes or goes.
  void interrupt();

  std::vector<Strand> strands() const override;
  std::optional<Outline> outline(std::size_t strand, Count item) const override;
  bool any(bool BodyFlow::*property) const override;
  bool may_be_dealt_out() const override { return outermost_ && lanes_.size() > 1; }
  Sequel sequel() const override { return sequel_(); }
  bool is_alone_since(Time since) const override;
  std::optional<Count> plan_gap(std::size_t strand, Count most) override;
  void open_gap(std::size_t strand, std::span<const Time> delays) override;

 private:
  // In the order of their ranks and roles.
  using Roles = std::vector<LoopingRole*>;

  static Span<Count> rounds_ahead(const Roles& roles);

  SamplingContext& context_;
  const std::map<Count, Cluster>& resident_;
  bool outermost_;
  std::function<Sequel()> sequel_;
  std::map<Count, Roles> clusters_;
  std::vector<const Roles*> lanes_;
  std::optional<WaveSampler> sampler_;
};

}  // namespace tilesim
