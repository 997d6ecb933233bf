#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/base/names.hpp"
#include "sim/base/units.hpp"

namespace tilesim {

// What a PE is doing. When its roles do several things at once, the first listed counts.
enum class PeState { Matrix, Vector, Epilogue, Overhead, DataWait, SyncWait, Idle };
constexpr auto names_of(PeState) {
  return std::array{"matrix", "vector", "epilogue", "overhead", "data_wait", "sync_wait", "idle"};
}
inline constexpr std::size_t kPeStateCount = names_of(PeState{}).size();

enum class ResourceKind {
  Matrix,
  Vector,
  Special,
  Scratchpad,
  LoadPort,
  StorePort,
  Link,
  Cache,
  CacheBridge,
  Memory
};
constexpr auto names_of(ResourceKind) {
  return std::array{"matrix",     "vector", "special", "scratchpad",   "load_port",
                    "store_port", "link",   "cache",   "cache_bridge", "memory"};
}
inline constexpr std::size_t kResourceKindCount = names_of(ResourceKind{}).size();

// The part of the run's time that resources of one kind were busy.
struct Utilisation {
  double mean = 0;
  double highest = 0;
  std::string busiest;
};

struct LinkUse {
  // In the wiring.
  int index = 0;
  std::string name;
  double utilisation = 0;
  Bytes bytes;
};

struct Traffic {
  // What PEs asked for and sent. A multicast counts once.
  Bytes loaded;
  Bytes stored;
  // What the cache delivered, after sharing, and the part of `loaded` that missed.
  Bytes cache_read;
  Bytes missed;
  Bytes memory_read;
  Bytes memory_written;
  // Read and written, in the PEs' scratchpads and in the cubes' SRAMs.
  Bytes scratchpad;
  Bytes sram;
};

// What a role is doing at a statement.
enum class RoleState { Mma, Vector, Copying, Waiting, Synchronising };
constexpr auto names_of(RoleState) {
  return std::array{"mma", "vector", "issuing_copies", "data_wait", "sync_wait"};
}

// The part of a launch's time that one of its roles spent at the statements of one source.
struct SourceTime {
  std::size_t launch = 0;
  std::size_t role = 0;
  std::string source;
  std::array<double, names_of(RoleState{}).size()> shares{};
};

// What a run can wait for; cause.hpp lists them.
enum class Cause : std::uint8_t;

// A new member also goes into sim/explore/packed_run.cpp.
struct Statistics {
  Time time{};
  // The part of it that was a steady state, and was not simulated.
  Time skipped{};
  Cycles cycles;
  // As the run was given it, so that it can be repeated.
  std::optional<Frequency> pinned_clock;
  std::vector<Time> launch_times;
  // Fractions of all the program's PEs' time, which sum to 1.
  std::array<double, kPeStateCount> pe_time{};
  std::array<Utilisation, kResourceKindCount> utilisation;
  // The part of the time that the critical path spent on each cause.
  std::map<Cause, double> critical_path;
  // For the causes that `utilisation` does not tell apart, how full the fullest was on average.
  std::map<Cause, double> fullness;
  // Every link of limited bandwidth that carried anything, the busiest first.
  std::vector<LinkUse> links;
  // Of a program that was read from a file.
  std::vector<SourceTime> sources;
  Traffic traffic;
  // With padding and masked work.
  double issued_flops = 0;
  Count mmas = 0;
  Count activations = 0;

  double time_in(PeState state) const { return pe_time[static_cast<std::size_t>(state)]; }
  const Utilisation& of(ResourceKind kind) const {
    return utilisation[static_cast<std::size_t>(kind)];
  }
};

// Gathers resources into a run's utilisation figures.
class UtilisationTally {
 public:
  explicit UtilisationTally(Statistics& statistics) : statistics_(statistics) {}

  // `name` is called only for the busiest so far.
  template <class Name>
  void add(ResourceKind kind, Time busy, Name name) {
    const auto index = static_cast<std::size_t>(kind);
    Utilisation& figures = statistics_.utilisation[index];
    const double share = ratio(busy, statistics_.time);
    figures.mean += (share - figures.mean) / ++counts_[index];
    if (share > figures.highest) {
      figures.highest = share;
      figures.busiest = name();
    }
  }

  void add_link(int index, const std::string& name, Time busy, Bytes bytes) {
    add(ResourceKind::Link, busy, [&] { return name; });
    if (busy > Time::zero()) {
      statistics_.links.push_back({index, name, ratio(busy, statistics_.time), bytes});
    }
  }

 private:
  Statistics& statistics_;
  std::array<double, kResourceKindCount> counts_{};
};

}  // namespace tilesim
