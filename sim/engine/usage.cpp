#include "sim/engine/usage.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/engine/cause.hpp"

namespace tilesim {
namespace {

template <class Table>
void add_times(Table& sums, const Table& more) {
  for (const auto& [resource, times] : more) {
    auto& sum = sums[resource];
    std::ranges::transform(sum, times, sum.begin(), std::plus());
  }
}

// Reads a table in rising order, with zeros for what it does not list.
template <class Table>
auto reader_of(const Table& table) {
  return [&table, next = table.begin()](int resource) mutable {
    while (next != table.end() && next->first < resource) {
      ++next;
    }
    return next != table.end() && next->first == resource ? next->second
                                                          : typename Table::mapped_type{};
  };
}

void tally_links(const Usage& usage, const Topology& topology, UtilisationTally& figures) {
  std::vector<std::pair<int, Time>> used;
  used.reserve(usage.links.size());
  for (const auto& [index, times] : usage.links) {
    if (const auto [busy] = times; busy > Time::zero()) {
      used.emplace_back(index, busy);
    }
  }
  std::ranges::stable_sort(used, std::greater(), &std::pair<int, Time>::second);
  for (const auto& [index, busy] : used) {
    const double rate =
        topology.network.wiring().link(index).bandwidth->per_second(topology.machine.pe.clock);
    figures.add_link(index, topology.network.link_name(index), busy,
                     Bytes(std::llround(seconds(busy) * rate)));
  }
}

void tally_memories(const Usage& usage, const Topology& topology, const PeSet& pes,
                    UtilisationTally& figures) {
  for (const auto& [pe, ports] : usage.ports) {
    const PeSite& site = topology.floorplan.pes[static_cast<std::size_t>(pe)];
    figures.add(ResourceKind::Scratchpad, std::ranges::max(ports), [&] { return site.name(); });
  }
  const Wiring& wiring = topology.network.wiring();
  auto times_of = reader_of(usage.memories);
  for (int member = 0, next = 0; member < pes.size(); ++member) {
    const Span<int> own = topology.floorplan.memories_of(pes.pe(member));
    for (next = std::max(next, own.begin); next < own.end; ++next) {
      const auto name = [&] {
        return wiring.node(wiring.memory_nodes[static_cast<std::size_t>(next)]).name;
      };
      const Usage::MemoryTimes busy = times_of(next);
      figures.add(ResourceKind::Memory, busy[Usage::Channels], name);
      figures.add(ResourceKind::Cache, busy[Usage::Banks], name);
      figures.add(ResourceKind::CacheBridge, busy[Usage::Bridge], name);
    }
  }
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  add_times(pes, other.pes);
  add_times(memories, other.memories);
  add_times(ports, other.ports);
  add_times(links, other.links);
  return *this;
}

void tally(const Usage& usage, const Topology& topology, const PeSet& pes, Statistics& statistics) {
  UtilisationTally figures(statistics);
  tally_links(usage, topology, figures);
  tally_memories(usage, topology, pes, figures);
  auto times_of = reader_of(usage.pes);
  Usage::PeTimes most{};
  for (int member = 0; member < pes.size(); ++member) {
    Usage::PeTimes times = times_of(member);
    times[static_cast<std::size_t>(PeState::Idle)] =
        statistics.time - std::reduce(times.begin(), times.begin() + kPeStateCount);
    for (std::size_t state = 0; state < kPeStateCount; ++state) {
      statistics.pe_time[state] += ratio(times[state], statistics.time) / pes.size();
    }
    const auto add = [&](ResourceKind kind, Time busy) {
      figures.add(kind, busy, [&] {
        return topology.floorplan.pes[static_cast<std::size_t>(pes.pe(member))].name();
      });
    };
    add(ResourceKind::Matrix, times[Usage::Matrix]);
    add(ResourceKind::Vector, times[Usage::Vector]);
    add(ResourceKind::Special, times[Usage::Special]);
    add(ResourceKind::Scratchpad, std::max(times[Usage::Scratchpad], times[Usage::FillPort]));
    add(ResourceKind::LoadPort, times[Usage::LoadPort]);
    add(ResourceKind::StorePort, times[Usage::StorePort]);
    std::ranges::transform(most, times, most.begin(), std::ranges::max);
  }
  const auto fullest = [&](Usage::OfPe part) { return ratio(most[part], statistics.time); };
  statistics.fullness = {{Cause::Scratchpad, fullest(Usage::Scratchpad)},
                         {Cause::FillPort, fullest(Usage::FillPort)},
                         {Cause::Transfers, fullest(Usage::AtTransferLimit)},
                         {Cause::BytesInFlight, fullest(Usage::AtByteLimit)}};
}

}  // namespace tilesim
