#pragma once

#include <array>
#include <map>
#include <tuple>

#include "sim/program/tensor.hpp"
#include "sim/topology/topology.hpp"

namespace tilesim {

// A closed-form estimate of how long PEs take to read or write a tensor, wherever it lies. It only
// ranks choices: every time that is reported is simulated.
class ExchangeModel {
 public:
  ExchangeModel(const Topology& topology, PeSet pes);

  struct Estimate {
    // In seconds: what the busiest link, port or memory takes, and the longest round trip.
    double streaming = 0;
    double round_trip = 0;
    // Whether all of it lies with the PE that uses it, or in a memory or SRAM that the PE shares.
    bool is_local = true;
  };

  // Each PE reads or writes what would be its part under `users`.
  Estimate access(const Tensor& tensor, const Placement& users) const;
  // In seconds, until the last PE has started.
  double launch() const { return launch_; }

  const Machine& machine() const { return machine_; }
  const PeSet& pes() const { return pes_; }

 private:
  // Of the SIPs, of a SIP's cubes or of a cube's PEs: the seconds that the busiest link takes when
  // each sends a byte to every other, and when the first does.
  struct Siblings {
    double all_to_all = 0;
    double one_to_all = 0;
    double round_trip = 0;
  };

  // What the first such siblings get from each other, and how many give and take anything.
  struct Crossing {
    double bytes = 0;
    double givers = 0;
    double takers = 0;

    void add(double more, bool gives, bool takes) {
      bytes += more;
      givers += gives ? 1 : 0;
      takers += takes ? 1 : 0;
    }
  };

  Estimate work_out(const Tensor& tensor, const Placement& users) const;
  Siblings survey(const Topology& topology, int level) const;
  double time_of(const Crossing& crossing, std::size_t level) const;
  double round_trip_to(Home home, double on_links) const;
  // In bytes a second, of one memory, SRAM or scratchpad.
  double rate_of(Home home) const;

  const Machine& machine_;
  PeSet pes_;
  std::array<Siblings, 3> levels_;
  double launch_ = 0;
  // A search asks the same many times, and each answer takes a walk over the PEs.
  using Access = std::tuple<Count, Count, Count, Count, Home, std::optional<Placement>, Placement>;
  mutable std::map<Access, Estimate> known_;
};

}  // namespace tilesim
