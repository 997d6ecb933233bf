#include "sim/engine/network/multicast_group.hpp"

#include "sim/base/hash.hpp"

namespace tilesim {
namespace {

struct Tree {
  // In rising order.
  Route links;
  Time longest{};
  int farthest = 0;
};

// Follows `trunk` to a node, and from there the route to each of `ends`.
Tree branch_out(Fabric& fabric, const Route& trunk, int fork, const std::vector<int>& ends) {
  const Network& network = fabric.topology().network;
  Tree tree{trunk, {}, ends.front()};
  for (const int end : ends) {
    const Route& branch = fabric.route(fork, end);
    tree.links.insert(tree.links.end(), branch.begin(), branch.end());
    if (const Time latency = network.latency(branch); latency > tree.longest) {
      tree.longest = latency;
      tree.farthest = end;
    }
  }
  tree.longest += network.latency(trunk);
  std::ranges::sort(tree.links);
  tree.links.erase(std::ranges::unique(tree.links).begin(), tree.links.end());
  return tree;
}

// Data spreads from the memory, or from the router of the nearest PE, whichever takes fewer links.
// On a mesh the first suits a column of PEs, and the second a row.
Tree smallest_tree(Fabric& fabric, int source, const std::vector<int>& ends) {
  Tree direct = branch_out(fabric, {}, source, ends);
  // Ties are hashed, so that the trunks from different memories do not all take the same way.
  const auto nearness = [&](int end) {
    return std::pair(
        fabric.route(source, end).size(),
        scattered(static_cast<std::uint64_t>(source) << 32 | static_cast<std::uint64_t>(end)));
  };
  Route trunk = fabric.route(source, std::ranges::min(ends, {}, nearness));
  if (trunk.empty()) {
    return direct;
  }
  const int fork = fabric.topology().network.wiring().link(trunk.back()).from;
  trunk.pop_back();
  Tree relayed = branch_out(fabric, trunk, fork, ends);
  return relayed.links.size() < direct.links.size() ? relayed : direct;
}

}  // namespace

[[gnu::noinline]] const Path& MulticastGroup::tree_from(int memory) {
  const auto [entry, is_new] = trees_.try_emplace(memory);
  if (is_new) {
    const Topology& topology = fabric_.topology();
    const Wiring& wiring = topology.network.wiring();
    const int source = node_of_memory(topology.machine, topology.floorplan, wiring, memory);
    std::vector<int> ends;
    ends.reserve(pes_.size());
    for (const int pe : pes_) {
      ends.push_back(wiring.pe_nodes[static_cast<std::size_t>(pe)]);
    }
    const Tree tree = smallest_tree(fabric_, source, ends);
    const Route& request = fabric_.route(tree.farthest, source);
    entry->second =
        fabric_.path_of(fabric_.lane_of(tree.links, tree.longest),
                        fabric_.lane_of(request, topology.network.latency(request)), memory);
  }
  return entry->second;
}

}  // namespace tilesim
