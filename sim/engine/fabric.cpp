#include "sim/engine/fabric.hpp"

namespace tilesim {

const Path& Fabric::path(int pe, int memory) {
  const std::uint64_t key =
      static_cast<std::uint64_t>(pe) << 32 | static_cast<std::uint64_t>(memory);
  const auto [entry, is_new] = paths_.try_emplace(key);
  Path& path = entry->second;
  if (is_new) {
    const Wiring& wiring = topology_.network.wiring();
    const int pe_node = wiring.pe_nodes[static_cast<std::size_t>(pe)];
    const int memory_node = wiring.memory_nodes[static_cast<std::size_t>(memory)];
    path.round_trip = resolve(pe_node, memory_node, path.to_memory);
    path.round_trip += resolve(memory_node, pe_node, path.to_pe);
  }
  return path;
}

Time Fabric::resolve(int from_node, int to_node, Lane& lane) {
  Time latency{};
  for (const int index : topology_.network.route(from_node, to_node)) {
    const Link& link = topology_.network.wiring().links[static_cast<std::size_t>(index)];
    latency += link.latency;
    if (link.bandwidth) {
      lane.add(links_[index], ByteTime(link.bandwidth, topology_.machine.pe.clock));
    }
  }
  return latency;
}

void Fabric::tally(UtilisationTally& tally) const {
  for (const auto& link : links_) {
    tally.add(ResourceKind::Link, link.second.busy(),
              [&] { return topology_.network.link_name(link.first); });
  }
}

}  // namespace tilesim
