#include "sim/engine/network/fabric.hpp"

namespace tilesim {
namespace {

std::uint64_t pair_key(int first, int second) {
  return static_cast<std::uint64_t>(first) << 32 | static_cast<std::uint64_t>(second);
}

}  // namespace

Time Lane::carry(Time now, double bytes_to_switch, double bytes_from_switch) const {
  Time done = now;
  for (std::size_t index = 0; index < hops_.size(); ++index) {
    const double bytes = index < hops_to_switch_ ? bytes_to_switch : bytes_from_switch;
    done = std::max(done, hops_[index].link->reserve(now, hops_[index].byte_time(bytes)));
  }
  return done;
}

Fabric::Fabric(const Topology& topology)
    : topology_(topology),
      pushes_back_(topology.machine.network.buffer ||
                   (topology.machine.sip.link_buffer && topology.machine.sip.count > 1) ||
                   std::ranges::any_of(topology.machine.network.links, [](const ListedLink& link) {
                     return link.buffer.has_value();
                   })) {}

[[gnu::noinline]] const Path& Fabric::path(int pe, int memory) {
  const auto [entry, is_new] = paths_.try_emplace(pair_key(pe, memory));
  if (is_new) {
    const Wiring& wiring = topology_.network.wiring();
    const int pe_node = wiring.pe_nodes[static_cast<std::size_t>(pe)];
    const int memory_node = node_of_memory(topology_.machine, topology_.floorplan, wiring, memory);
    Lane to_memory = resolve(pe_node, memory_node);
    entry->second = path_of(resolve(memory_node, pe_node), std::move(to_memory), memory);
  }
  return entry->second;
}

Path Fabric::path_of(Lane to_pe, Lane to_memory, int memory) const {
  const Machine& machine = topology_.machine;
  Path path{std::move(to_pe), std::move(to_memory)};
  path.round_trip = path.to_memory.latency() + path.to_pe.latency();
  path.lead = path.round_trip + std::min(path.to_memory.slack(), path.to_pe.slack());
  if (memory >= topology_.floorplan.memories) {
    const bool is_sram = memory < first_scratchpad(machine, topology_.floorplan);
    path.lead += is_sram ? machine.network.sram.latency.time(machine.pe.clock) : Time{};
    return path;
  }
  const CacheSpec cache = machine.has_cache() ? machine.cache : CacheSpec{};
  for (const Delay delay :
       {machine.memory.latency, cache.latency, cache.halves ? cache.far_latency : Delay{}}) {
    path.lead += delay.time(machine.pe.clock);
  }
  return path;
}

const Route& Fabric::route(int from_node, int to_node) {
  const auto [entry, is_new] = routes_.try_emplace(pair_key(from_node, to_node));
  if (is_new) {
    entry->second = topology_.network.route(from_node, to_node);
  }
  return entry->second;
}

const Lane& Fabric::lane(int from_node, int to_node) {
  const auto [entry, is_new] = lanes_.try_emplace(pair_key(from_node, to_node));
  if (is_new) {
    entry->second = resolve(from_node, to_node);
  }
  return entry->second;
}

Lane Fabric::resolve(int from_node, int to_node) {
  const Route links = topology_.network.route(from_node, to_node);
  return lane_of(links, topology_.network.latency(links));
}

Lane Fabric::lane_of(const Route& links, Time latency) {
  const Wiring& wiring = topology_.network.wiring();
  Lane lane;
  lane.latency_ = latency;
  std::optional<Bytes> smallest;
  for (const int index : links) {
    const Link& link = wiring.link(index);
    if (link.bandwidth) {
      lane.hops_.push_back({&links_[index], ByteTime(link.bandwidth, topology_.machine.pe.clock)});
    }
    if (link.buffer) {
      smallest = std::min(smallest.value_or(*link.buffer), *link.buffer);
    }
    if (wiring.node(link.to).kind == NodeKind::Switch) {
      lane.hops_to_switch_ = lane.hops_.size();
    }
  }
  if (smallest && !lane.hops_.empty()) {
    lane.slack_ = {};
    for (const Lane::Hop& hop : lane.hops_) {
      lane.slack_ = std::max(lane.slack_, hop.byte_time(smallest->real()));
    }
  }
  return lane;
}

void Fabric::add_usage(Usage& usage) const {
  for (const auto& [index, link] : links_) {
    usage.links.emplace_hint(usage.links.end(), index, std::array{link.busy()});
  }
}

}  // namespace tilesim
