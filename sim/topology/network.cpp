#include "sim/topology/network.hpp"

#include <fmt/core.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/connected_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <unordered_map>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {

class Network::Graph {
 public:
  using Node = std::size_t;

  Graph(const Wiring& wiring, const std::vector<bool>& failed)
      : graph_(wiring.node_names.size()), components_(wiring.node_names.size()) {
    for (std::size_t index = 0; index < wiring.links.size(); index += 2) {
      const auto from = static_cast<Node>(wiring.links[index].from);
      const auto to = static_cast<Node>(wiring.links[index].to);
      if (!failed[from] && !failed[to]) {
        boost::add_edge(from, to, Wire{static_cast<int>(index), from}, graph_);
      }
    }
    boost::connected_components(graph_, components_.data());
  }

  bool connected(int a, int b) const {
    return components_[static_cast<Node>(a)] == components_[static_cast<Node>(b)];
  }

  std::vector<int> route(Node from, Node to) {
    const Hops& hops = hops_to(to, from);
    std::vector<int> links;
    for (Node node = from; node != to;) {
      for (const auto edge : boost::make_iterator_range(boost::out_edges(node, graph_))) {
        const auto next = hops.find(boost::target(edge, graph_));
        if (next != hops.end() && next->second < hops.at(node)) {
          const Wire& wire = graph_[edge];
          links.push_back(wire.forward_link + (wire.tail == node ? 0 : 1));
          node = next->first;
          break;
        }
      }
    }
    return links;
  }

 private:
  using Hops = std::unordered_map<Node, int>;

  // The link after the forward one runs the other way.
  struct Wire {
    int forward_link;
    Node tail;
  };

  // A breadth-first search that stops early and resumes, so that the nearby routes of a large
  // machine cost no more than those of a small one.
  struct Search {
    Hops hops;
    std::vector<Node> found;
    std::size_t next = 0;
  };

  const Hops& hops_to(Node destination, Node wanted) {
    Search& search = searches_[destination];
    if (search.hops.emplace(destination, 0).second) {
      search.found.push_back(destination);
    }
    while (!search.hops.contains(wanted)) {
      const Node node = search.found[search.next++];
      const int distance = search.hops.at(node) + 1;
      for (const Node other : boost::make_iterator_range(boost::adjacent_vertices(node, graph_))) {
        if (search.hops.emplace(other, distance).second) {
          search.found.push_back(other);
        }
      }
    }
    return search.hops;
  }

  boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS, boost::no_property, Wire>
      graph_;
  std::vector<int> components_;
  std::unordered_map<Node, Search> searches_;
};

namespace {

std::vector<bool> failed_nodes(const Machine& machine, const Wiring& wiring,
                               const std::string& origin) {
  const std::vector<std::string>& names = wiring.node_names;
  std::vector<bool> failed(names.size());
  for (const std::string& name : machine.network.failed_nodes) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw InputError(
          fmt::format("{}: network.failed_nodes names '{}', which is no node. One is {}.", origin,
                      printable(name), closest(name, names).value_or(names.back())));
    }
    failed[static_cast<std::size_t>(found - names.begin())] = true;
  }
  return failed;
}

[[noreturn]] void refuse_route(const std::string& origin, const Wiring& wiring, int from, int to) {
  throw InputError(
      fmt::format("{}: {} has no route to {}. Check network.failed_nodes and the mesh's holes.",
                  origin, wiring.node_names[static_cast<std::size_t>(from)],
                  wiring.node_names[static_cast<std::size_t>(to)]));
}

}  // namespace

Network::Network(const Machine& machine, const Floorplan& floorplan)
    : wiring_(wire(machine, floorplan)),
      origin_(machine.settings.origin_of("network.failed_nodes")),
      graph_(std::make_unique<Graph>(wiring_, failed_nodes(machine, wiring_, origin_))) {
  for (std::size_t pe = 0; pe < floorplan.pes.size(); ++pe) {
    const int memory = wiring_.memory_nodes[static_cast<std::size_t>(floorplan.pes[pe].memory)];
    if (!graph_->connected(wiring_.pe_nodes[pe], memory)) {
      refuse_route(origin_, wiring_, wiring_.pe_nodes[pe], memory);
    }
  }
}

Network::Network(Network&& other) noexcept = default;
Network::~Network() = default;

std::string Network::link_name(int link) const {
  const Link& ends = wiring_.links[static_cast<std::size_t>(link)];
  return fmt::format("{} -> {}", wiring_.node_names[static_cast<std::size_t>(ends.from)],
                     wiring_.node_names[static_cast<std::size_t>(ends.to)]);
}

std::vector<int> Network::route(int from_node, int to_node) const {
  if (!graph_->connected(from_node, to_node)) {
    refuse_route(origin_, wiring_, from_node, to_node);
  }
  return graph_->route(static_cast<std::size_t>(from_node), static_cast<std::size_t>(to_node));
}

}  // namespace tilesim
