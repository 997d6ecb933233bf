#include "sim/topology/network.hpp"

#include <fmt/core.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/connected_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <cstdint>
#include <deque>
#include <numeric>
#include <span>
#include <unordered_map>

#include "sim/base/errors.hpp"
#include "sim/topology/listed_wiring.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kTiers = 3;
constexpr std::size_t kPesWithKeptRoutes = 256;
// Searches are forgotten past this many vertices, so that they never add up to a table of all
// pairs.
constexpr std::size_t kMostRemembered = std::size_t{1} << 20;

// The links of one tier, between the groups of nodes that the lower tiers hold together.
class TierGraph {
 public:
  using Group = std::size_t;

  // Of the wiring's first `links`, whose ends must have `groups`.
  TierGraph(const Wiring& wiring, int links, Tier tier, std::vector<Group> groups,
            const std::vector<bool>& failed)
      : groups_(std::move(groups)),
        host_(group_of(wiring.host)),
        graph_(*std::ranges::max_element(groups_) + 1) {
    for (int index = 0; index < links; index += 2) {
      const Link& link = wiring.link(index);
      const Group tail = group_of(link.from);
      if (link.tier == tier && tail != group_of(link.to) &&
          !failed[static_cast<std::size_t>(link.from)] &&
          !failed[static_cast<std::size_t>(link.to)]) {
        boost::add_edge(tail, group_of(link.to), Wire{index, tail}, graph_);
      }
    }
    // Where all links are of one tier, the host's group is itself; above that, it is everything.
    host_ = std::ranges::count(groups_, host_) == 1 ? host_ : boost::num_vertices(graph_);
  }

  Group group_of(int node) const { return groups_[static_cast<std::size_t>(node)]; }

  // Each node's group for the next tier.
  std::vector<Group> merged_groups() const {
    std::vector<Group> components(boost::num_vertices(graph_));
    boost::connected_components(graph_, components.data());
    std::vector<Group> merged = groups_;
    for (Group& group : merged) {
      group = components[group];
    }
    return merged;
  }

  // The parallel links to the next group on a shortest way; none if there is no way.
  std::vector<int> links_towards(Group from, Group to) {
    // PEs and memories hang on one link, and share the search of what they hang on.
    if (boost::out_degree(to, graph_) == 1) {
      const Group neighbour = *boost::adjacent_vertices(to, graph_).first;
      if (neighbour == from) {
        return links_between(from, to);
      }
      to = neighbour == host_ ? to : neighbour;
    }
    const Hops& hops = hops_to(to, from);
    if (const auto here = hops.find(from); here != hops.end()) {
      for (const Group next : boost::make_iterator_range(boost::adjacent_vertices(from, graph_))) {
        const auto there = hops.find(next);
        if (there != hops.end() && there->second < here->second && (next != host_ || next == to)) {
          return links_between(from, next);
        }
      }
    }
    return {};
  }

 private:
  using Hops = std::unordered_map<Group, int>;

  // The link after the forward one runs the other way.
  struct Wire {
    int forward_link;
    Group tail;
  };

  // A breadth-first search that stops early and resumes, so that the nearby routes of a large
  // machine cost no more than those of a small one.
  struct Search {
    Hops hops;
    std::vector<Group> found;
    std::size_t next = 0;
  };

  std::vector<int> links_between(Group from, Group to) const {
    const bool from_has_fewer = boost::out_degree(from, graph_) < boost::out_degree(to, graph_);
    std::vector<int> links;
    for (const auto edge :
         boost::make_iterator_range(boost::out_edges(from_has_fewer ? from : to, graph_))) {
      if (boost::target(edge, graph_) == (from_has_fewer ? to : from)) {
        links.push_back(graph_[edge].forward_link + (graph_[edge].tail == from ? 0 : 1));
      }
    }
    return links;
  }

  const Hops& hops_to(Group destination, Group wanted) {
    if (remembered_ > kMostRemembered && !searches_.contains(destination)) {
      searches_.clear();
      remembered_ = 0;
    }
    Search& search = searches_[destination];
    if (search.hops.try_emplace(destination, 0).second) {
      search.found.push_back(destination);
    }
    while (!search.hops.contains(wanted) && search.next < search.found.size()) {
      const Group group = search.found[search.next++];
      // The host forwards nothing.
      if (group == host_ && group != destination) {
        continue;
      }
      const int distance = search.hops.at(group) + 1;
      for (const Group next : boost::make_iterator_range(boost::adjacent_vertices(group, graph_))) {
        if (search.hops.try_emplace(next, distance).second) {
          search.found.push_back(next);
          ++remembered_;
        }
      }
    }
    return search.hops;
  }

  std::vector<Group> groups_;
  Group host_;
  boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS, boost::no_property, Wire>
      graph_;
  std::unordered_map<Group, Search> searches_;
  std::size_t remembered_ = 0;
};

}  // namespace

class Network::Router {
 public:
  Router(const Machine& machine, const Wiring& wiring)
      : choice_(machine.network.mesh.connection_choice) {
    std::vector<bool> failed(wiring.nodes.size());
    for (const int node :
         nodes_named(machine, wiring, "network.failed_nodes", machine.network.failed_nodes)) {
      failed[static_cast<std::size_t>(node)] = true;
    }
    // Where all SIPs are alike, the routes within the first serve for all.
    const bool repeats = machine.sip.count > 1 && is_regular(machine, wiring);
    const auto all_links = static_cast<int>(wiring.links.size());
    const auto is_in_second = [&](const Link& link) { return wiring.node(link.from).sip == 1; };
    sip_links_ = repeats ? static_cast<int>(std::ranges::find_if(wiring.links, is_in_second) -
                                            wiring.links.begin())
                         : 0;
    sip_nodes_ = repeats ? wiring.link(sip_links_).from - wiring.link(0).from : 0;
    std::vector<TierGraph::Group> groups(repeats ? static_cast<std::size_t>(sip_nodes_) + 1
                                                 : wiring.nodes.size());
    std::iota(groups.begin(), groups.end(), 0);
    for (const Tier tier : {Tier::InCube, Tier::InSip}) {
      groups = tiers_
                   .emplace_back(wiring, repeats ? sip_links_ : all_links, tier, std::move(groups),
                                 failed)
                   .merged_groups();
    }
    // The host is the first node and the first group. Those that join the SIPs are the last.
    const TierGraph::Group in_sip = std::ranges::max(groups);
    for (TierGraph::Group last = in_sip; groups.size() < wiring.nodes.size();) {
      groups.push_back(wiring.nodes[groups.size()].sip < 0
                           ? last + 1
                           : groups[groups.size() - static_cast<std::size_t>(sip_nodes_)] + in_sip);
      last = std::max(last, groups.back());
    }
    tiers_.emplace_back(wiring, all_links, Tier::BetweenSips, std::move(groups), failed);
  }

  // Appends the route, over the links of the lowest `tiers` tiers. False if there is none.
  bool extend(const Wiring& wiring, int from, int to, Route& route, std::size_t tiers = kTiers) {
    if (tiers == 0 || from == to) {
      return true;
    }
    if (const int sip = wiring.node(from).sip; tiers < kTiers && sip_nodes_ > 0 && sip > 0) {
      const std::size_t first = route.size();
      const bool found =
          extend(wiring, from - sip * sip_nodes_, to - sip * sip_nodes_, route, tiers);
      for (int& link : std::span(route).subspan(first)) {
        link += sip * sip_links_;
      }
      return found;
    }
    TierGraph& graph = tiers_[tiers - 1];
    while (graph.group_of(from) != graph.group_of(to)) {
      const std::vector<int> links = graph.links_towards(graph.group_of(from), graph.group_of(to));
      if (links.empty()) {
        return false;
      }
      const int link = choose(wiring, links, from, to, tiers);
      extend(wiring, from, wiring.link(link).from, route, tiers - 1);
      route.push_back(link);
      from = wiring.link(link).to;
    }
    return extend(wiring, from, to, route, tiers - 1);
  }

  // Every run asks for the routes between PEs and their own memories, and every PE of a cube for
  // those between the CPUs, so those are kept.
  void keep(int from, int to, Route route) { kept_.emplace(ends(from, to), std::move(route)); }
  const Route* kept(int from, int to) const {
    const auto found = kept_.find(ends(from, to));
    return found == kept_.end() ? nullptr : &found->second;
  }

 private:
  static std::uint64_t ends(int from, int to) {
    return static_cast<std::uint64_t>(from) << 32 | static_cast<std::uint64_t>(to);
  }

  int choose(const Wiring& wiring, const std::vector<int>& links, int from, int to,
             std::size_t tiers) {
    const TierGraph& graph = tiers_[tiers - 1];
    const auto detour = [&](int index) -> std::size_t {
      const Link& link = wiring.link(index);
      const bool at_router = wiring.node(from).kind == NodeKind::Router;
      if (choice_ == ConnectionChoice::First && at_router) {
        return link.from == from ? 0 : 1;
      }
      Route around;
      extend(wiring, from, link.from, around, tiers - 1);
      if (choice_ == ConnectionChoice::First) {
        // A PE or a memory is one link from its router.
        return around.size() > 1 ? 1 : 0;
      }
      if (graph.group_of(link.to) == graph.group_of(to)) {
        extend(wiring, link.to, to, around, tiers - 1);
      }
      return around.size();
    };
    return links.size() == 1 ? links.front() : *std::ranges::min_element(links, {}, detour);
  }

  ConnectionChoice choice_;
  // Those of each SIP, if the two lower tiers cover only the first; otherwise 0.
  int sip_links_;
  int sip_nodes_;
  std::deque<TierGraph> tiers_;
  std::unordered_map<std::uint64_t, Route> kept_;
};

Network::Network(const Machine& machine, const Floorplan& floorplan)
    : wiring_(wire(machine, floorplan)),
      origin_(machine.settings.origin_of("network.failed_nodes")),
      advice_(machine.network.kind == NetworkKind::Custom ||
                      machine.sip.network == SipNetwork::Custom
                  ? "Add to network.links, and check network.failed_nodes."
                  : "Check network.failed_nodes and the mesh's holes."),
      router_(std::make_shared<Router>(machine, wiring_)) {
  const std::size_t in_sip = floorplan.pes.size() / static_cast<std::size_t>(machine.sip.count);
  // In a regular machine all SIPs are alike, and only the way to a controller can be cut off.
  const std::size_t checked = !is_regular(machine, wiring_) ? floorplan.pes.size()
                              : machine.network.controllers ? in_sip
                                                            : std::min(in_sip, kPesWithKeptRoutes);
  for (std::size_t pe = 0; pe < checked; ++pe) {
    const int node = wiring_.pe_nodes[pe];
    const int memory = wiring_.memory_nodes[static_cast<std::size_t>(floorplan.pes[pe].memory)];
    router_->keep(node, memory, route(node, memory));
    router_->keep(memory, node, route(memory, node));
  }
  // Every PE of a SIP must reach all its controllers, and does if its first PE does.
  for (std::size_t pe = 0; pe < checked && machine.network.controllers; pe += in_sip) {
    const Span<int> memories = floorplan.memories_of(static_cast<int>(pe));
    for (int memory = memories.begin; memory < memories.end; ++memory) {
      route(wiring_.pe_nodes[pe], wiring_.memory_nodes[static_cast<std::size_t>(memory)]);
    }
  }
}

std::string Network::link_name(int link) const {
  const Link& ends = wiring_.link(link);
  return fmt::format("{} -> {}", wiring_.node(ends.from).name, wiring_.node(ends.to).name);
}

Route Network::route(int from_node, int to_node) const {
  if (const Route* kept = router_->kept(from_node, to_node)) {
    return *kept;
  }
  Route links;
  if (!router_->extend(wiring_, from_node, to_node, links)) {
    throw InputError(fmt::format("{}: {} has no route to {}. {}", origin_,
                                 wiring_.node(from_node).name, wiring_.node(to_node).name,
                                 advice_));
  }
  return links;
}

Route Network::launch_route(int pe) const {
  std::vector<int> stops{wiring_.pe_nodes[static_cast<std::size_t>(pe)]};
  if (!wiring_.io_cpus.empty()) {
    const auto sip = static_cast<std::size_t>(wiring_.node(stops.front()).sip);
    const auto cube = static_cast<std::size_t>(wiring_.node(stops.front()).cube);
    const std::size_t cubes = wiring_.cube_cpus.size() / wiring_.io_cpus.size();
    stops = {wiring_.io_cpus[sip], wiring_.cube_cpus[sip * cubes + cube], stops.front()};
  }
  Route links;
  int from = wiring_.host;
  for (const int stop : stops) {
    if (stop != stops.back() && router_->kept(from, stop) == nullptr) {
      Route way;
      // A launch goes past a CPU that is cut off.
      if (!router_->extend(wiring_, from, stop, way)) {
        continue;
      }
      router_->keep(from, stop, std::move(way));
    }
    const Route leg = route(std::exchange(from, stop), stop);
    links.insert(links.end(), leg.begin(), leg.end());
  }
  return links;
}

Time Network::latency(const Route& route) const {
  Time total{};
  for (const int index : route) {
    total += wiring_.link(index).latency + wiring_.node(wiring_.link(index).to).latency;
  }
  return total;
}

}  // namespace tilesim
