#include "sim/ops/reshard/exchange_model.hpp"

#include <algorithm>
#include <map>

#include "sim/ops/tiling.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

// Of more siblings or PEs than these, some stand for all.
constexpr Count kMostSiblings = 32;
constexpr int kMostFlows = 4;

double shared_elements(const Shard& a, const Shard& b) {
  const auto shared = [](Span<Count> one, Span<Count> other) {
    return real(
        std::max<Count>(std::min(one.end, other.end) - std::max(one.begin, other.begin), 0));
  };
  return shared(a.matrices, b.matrices) * shared(a.rows, b.rows) * shared(a.columns, b.columns);
}

// What a member's SIP, cube or PE has of a tensor, for 1, 2 or 3 levels.
Shard part_of(const PeSet& pes, int member, const Tensor& tensor, Placement placement, int levels) {
  std::fill(placement.begin() + levels, placement.end(), Sharding::Interleaved);
  return pes.shard_of(member, tensor.extent, placement, tensor.batch);
}

// The SIPs, the first SIP's cubes, or the first cube's PEs.
std::vector<Span<int>> first_siblings(const PeSet& pes, int level) {
  std::vector<Span<int>> siblings;
  const int end = pes.group_of(0, level).end;
  for (int member = 0; member < end; member = siblings.back().end) {
    siblings.push_back(pes.group_of(member, level + 1));
  }
  return siblings;
}

}  // namespace

ExchangeModel::ExchangeModel(const Topology& topology, PeSet pes)
    : machine_(topology.machine), pes_(std::move(pes)) {
  for (int level = 0; level < std::ssize(levels_); ++level) {
    levels_[static_cast<std::size_t>(level)] = survey(topology, level);
  }
  const Frequency clock = machine_.pe.clock;
  Time launch = machine_.launch.latency.time(clock) + machine_.launch.block_latency.time(clock);
  if (machine_.network.host.sends_launches) {
    launch += topology.network.latency(topology.network.launch_route(pes_.pe(pes_.size() - 1)));
  }
  launch_ = seconds(launch);
}

ExchangeModel::Siblings ExchangeModel::survey(const Topology& topology, int level) const {
  const Wiring& wiring = topology.network.wiring();
  const std::vector<Span<int>> siblings = first_siblings(pes_, level);
  const Count all = std::ssize(siblings);
  const Count stride = ceil_div(all, kMostSiblings);
  const auto node_of = [&](Count sibling, Count turn) {
    const Span<int> members = siblings[static_cast<std::size_t>(sibling)];
    const int member = members.begin + static_cast<int>(turn % members.size());
    return wiring.pe_nodes[static_cast<std::size_t>(pes_.pe(member))];
  };
  const int flows = std::min(siblings.front().size(), kMostFlows);
  Siblings found;
  std::map<int, double> busy;
  for (Count from = 0; from < all; ++from) {
    for (Count to = from % stride; to < all; to += stride) {
      for (Count flow = 0; flow < flows && to != from; ++flow) {
        const Count turn = flow * siblings.front().size() / flows;
        const Route route =
            topology.network.route(node_of(from, turn + to), node_of(to, turn + from));
        found.round_trip = std::max(found.round_trip, 2 * seconds(topology.network.latency(route)));
        for (const int link : route) {
          if (const std::optional<Bandwidth> rate = wiring.link(link).bandwidth) {
            busy[link] += real(stride) / flows / rate->per_second(machine_.pe.clock);
            found.all_to_all = std::max(found.all_to_all, busy[link]);
          }
        }
      }
    }
    found.one_to_all = from == 0 ? found.all_to_all : found.one_to_all;
  }
  return found;
}

double ExchangeModel::rate_of(Home home) const {
  const Frequency clock = machine_.pe.clock;
  if (home == Home::Memory) {
    return machine_.memory.bandwidth.per_second(clock) * machine_.memory.efficiency *
           real(machine_.network.controllers.value_or(1));
  }
  return (home == Home::Sram ? machine_.network.sram.bandwidth : machine_.pe.scratchpad.bandwidth)
      .per_second(clock);
}

double ExchangeModel::time_of(const Crossing& crossing, std::size_t level) const {
  const double others = real(pes_.counts(0)[level] - 1);
  const double fewest = std::max(std::min(crossing.givers, crossing.takers), 1.0);
  return crossing.bytes / std::max(others, 1.0) *
         std::max(levels_[level].all_to_all / (others + 1), levels_[level].one_to_all / fewest);
}

double ExchangeModel::round_trip_to(Home home, double on_links) const {
  if (home == Home::Scratchpad) {
    return on_links;
  }
  // What several PEs share lies about half as far from each as they do from each other.
  if (const auto sharers = static_cast<std::size_t>(sharers_of(machine_, home));
      sharers < levels_.size()) {
    on_links = std::max({on_links, levels_[sharers].round_trip / 2, levels_.back().round_trip / 2});
  }
  const Delay latency =
      home == Home::Sram ? machine_.network.sram.latency : machine_.memory.latency;
  return on_links + seconds(latency.time(machine_.pe.clock));
}

ExchangeModel::Estimate ExchangeModel::access(const Tensor& tensor, const Placement& users) const {
  const auto [known, is_new] =
      known_.try_emplace({tensor.batch, tensor.extent.rows, tensor.extent.columns,
                          tensor.element().count(), tensor.home, tensor.placement, users});
  if (is_new) {
    known->second = work_out(tensor, users);
  }
  return known->second;
}

ExchangeModel::Estimate ExchangeModel::work_out(const Tensor& tensor,
                                                const Placement& users) const {
  const Frequency clock = machine_.pe.clock;
  const Placement placement = tensor.placement.value_or(at_every_level(Sharding::Interleaved));
  const int sharers = static_cast<int>(sharers_of(machine_, tensor.home));
  const double element = real(tensor.element().count()) / kBitsPerByte;
  const double port = machine_.pe.dma.bandwidth.per_second(clock);
  Estimate estimate;
  const auto take = [&](double time) { estimate.streaming = std::max(estimate.streaming, time); };

  std::array<Crossing, 3> crossings{};
  double total = 0;
  double homes = 0;
  for (int member = 0; member < pes_.size(); ++member) {
    const Shard wanted = pes_.shard_of(member, tensor.extent, users, tensor.batch);
    const double share = element / wanted.holders.size();
    const double bytes = share * real(wanted.elements());
    double near = bytes;
    for (int level = 0; level < sharers; ++level) {
      const auto index = static_cast<std::size_t>(level);
      const Span<int> group = pes_.group_of(member, level + 1);
      const Shard held = part_of(pes_, member, tensor, placement, level + 1);
      const double nearer =
          share * shared_elements(wanted, held) * group.size() / held.holders.size();
      const bool gives = member == group.begin && held.elements() > 0;
      if (pes_.group_of(member, level).begin == 0) {
        crossings[index].add(near - nearer, gives, member == group.begin && bytes > 0);
      }
      homes += static_cast<double>(gives && level + 1 == sharers);
      if (near - nearer >= element / 2) {
        estimate.is_local = false;
        estimate.round_trip = std::max(estimate.round_trip, levels_[index].round_trip);
      }
      near = nearer;
    }
    total += bytes;
    take(tensor.home == Home::Scratchpad
             ? std::max((bytes - near) / port, near / rate_of(tensor.home))
             : bytes / port);
  }
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    take(time_of(crossings[level], level));
  }
  take(total / std::max(homes, 1.0) / rate_of(tensor.home));
  estimate.round_trip = round_trip_to(tensor.home, estimate.round_trip);
  return estimate;
}

}  // namespace tilesim
