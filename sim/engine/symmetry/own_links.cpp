#include "sim/engine/symmetry/own_links.hpp"

#include <algorithm>

namespace tilesim {

OwnLinks::OwnLinks(const Topology& topology, Level level) : topology_(topology), level_(level) {
  const Wiring& wiring = topology.network.wiring();
  for (int index = 0; index < std::ssize(wiring.links); ++index) {
    const Link& link = wiring.link(index);
    if (!link.bandwidth || link.tier == Tier::BetweenSips ||
        (link.tier == Tier::InSip && level != Level::Sip)) {
      continue;
    }
    const int end = wiring.node(link.from).kind == NodeKind::Pe ? link.from : link.to;
    if (level != Level::Pe || wiring.node(end).kind == NodeKind::Pe) {
      links_.emplace_back(group_of(end), index);
    }
  }
  std::ranges::sort(links_);
}

std::span<const OwnLinks::Entry> OwnLinks::of(int pe) const {
  const int node = topology_.network.wiring().pe_nodes[static_cast<std::size_t>(pe)];
  return std::ranges::equal_range(links_, group_of(node), {}, &Entry::first);
}

Count OwnLinks::group_of(int node) const {
  if (level_ == Level::Pe) {
    return node;
  }
  const Node& place = topology_.network.wiring().node(node);
  return level_ == Level::Sip ? place.sip : place.sip * topology_.machine.cube.count + place.cube;
}

}  // namespace tilesim
