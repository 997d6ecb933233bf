#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "sim/topology/listed_wiring.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

// The nodes after `from` on the way to `to`.
std::vector<std::string> way(const Topology& topology, const std::string& from,
                             const std::string& to) {
  const Wiring& wiring = topology.network.wiring();
  const std::vector<int> ends = nodes_named(topology.machine, wiring, "", {from, to});
  std::vector<std::string> names;
  for (const int link : topology.network.route(ends[0], ends[1])) {
    names.push_back(wiring.node(wiring.link(link).to).name);
  }
  return names;
}

Count links_between_sips(const Topology& topology, int from, int to) {
  const auto names =
      way(topology, fmt::format("sip{}.crossbar", from), fmt::format("sip{}.crossbar", to));
  EXPECT_THAT(names, ::testing::Not(::testing::Contains("host")));
  return std::ssize(names);
}

TEST(SipNetworks, HaveTheDistancesOfTheirShapes) {
  const auto joined_by = [](const std::string& network) {
    return plain_machine("sip.count=12; sip.columns=4; sip.network=" + network);
  };
  const Topology star = joined_by("switch");
  const Topology ring = joined_by("ring");
  const Topology mesh = joined_by("mesh");
  const Topology torus = joined_by("torus");
  const auto around = [](int distance, int length) {
    return std::min(distance, length - distance);
  };
  for (int from = 0; from < 12; ++from) {
    for (int to = 0; to < 12; ++to) {
      const int across = std::abs(from % 4 - to % 4);
      const int down = std::abs(from / 4 - to / 4);
      EXPECT_EQ(links_between_sips(star, from, to), from == to ? 0 : 2);
      EXPECT_EQ(links_between_sips(ring, from, to), around(std::abs(from - to), 12));
      EXPECT_EQ(links_between_sips(mesh, from, to), across + down);
      EXPECT_EQ(links_between_sips(torus, from, to), around(across, 4) + around(down, 3));
    }
  }
}

TEST(SipNetworks, TheHostForwardsNothing) {
  const Topology cut = plain_machine("sip.count=2; network.failed_nodes=switch");
  EXPECT_THAT(error_of([&] { way(cut, "sip0.cube0.pe0", "sip1.memory"); }),
              HasSubstr("sip0.cube0.pe0 has no route to sip1.memory"));
}

TEST(CubePorts, AFlowTakesTheFirstConnectionUnlessItIsAtAnother) {
  const Topology chiplet = bundled("chiplet");
  int on_first = 0;
  for (int pe = 0; pe < 8; ++pe) {
    const auto names =
        way(chiplet, fmt::format("sip0.cube1.slice{}", pe), fmt::format("sip0.cube0.pe{}", pe));
    on_first += static_cast<int>(std::ranges::count(names, "sip0.cube1.router6"));
  }
  EXPECT_EQ(on_first, 7);
  const Topology spread = bundled("chiplet", "network.mesh.connection_choice=nearest");
  EXPECT_LT(way(spread, "sip0.cube1.slice6", "sip0.cube0.pe6").size(),
            way(chiplet, "sip0.cube1.slice6", "sip0.cube0.pe6").size());
}

class ListedNetwork : public ::testing::Test {
 protected:
  // Eight PEs, each with its slice on a stop of its own.
  Topology with_links(const std::string& links, const std::string& assignments = "") const {
    const std::string text = R"(extends: chiplet
sip: {count: 1}
cube: {count: 1}
network:
  kind: custom
  host: {sends_launches: false}
  nodes:
    - {name: stop0..7, latency: 1 ns}
  links:
    - {from: sip0.cube0.pe*, to: stop*}
    - {from: sip0.cube0.slice0..7, to: stop*}
)";
    return load_topology(folder_.write("mine.yaml", text + links), changes(assignments));
  }

 private:
  Scratch folder_;
};

TEST_F(ListedNetwork, AShiftMakesARing) {
  const Topology ring = with_links("    - {from: stop*, to: stop*, shift: 1, latency: 3 ns}");
  EXPECT_THAT(way(ring, "sip0.cube0.pe0", "sip0.cube0.slice6"),
              ::testing::ElementsAre("stop0", "stop7", "stop6", "sip0.cube0.slice6"));
  const Wiring& wiring = ring.network.wiring();
  const Route route = ring.network.route(wiring.pe_nodes[0], wiring.memory_nodes[6]);
  EXPECT_DOUBLE_EQ(nanoseconds(ring.network.latency(route)), 3 * 1 + 2 * 3);
}

TEST_F(ListedNetwork, EveryPairIsJoinedOnceAndSetReachesALink) {
  const Topology full =
      with_links("    - {from: stop*, to: stop*, every_pair: true, bandwidth: 10 GB/s}",
                 "network.links.2.bandwidth=x2");
  EXPECT_EQ(full.network.wiring().links.size(), 2U * (8 + 8 + 28));
  EXPECT_DOUBLE_EQ(full.network.wiring().links.back().bandwidth->amount, 20e9);
}

TEST_F(ListedNetwork, MistakesAreNamedWithTheirLine) {
  const auto error = [&](const std::string& link) {
    return error_of([&] { with_links("    - " + link); });
  };
  EXPECT_THAT(error("{from: stop0, to: stpo1}"),
              AllOf(HasSubstr("mine.yaml:12"), HasSubstr("'stpo1', which is no node")));
  EXPECT_THAT(error("{from: stop0..2, to: stop3..4}"), HasSubstr("must divide the other"));
  EXPECT_THAT(error("{from: stop*, to: stop*}"), HasSubstr("set shift: 1"));
  EXPECT_THAT(error("{from: stop3..1, to: stop0}"), HasSubstr("a range must rise"));
  EXPECT_THAT(error("{from: stop0..99999999999, to: stop0}"), HasSubstr("limit"));
  EXPECT_THAT(error("{from: stop0, to: stop1, bandwidth: 10}"), HasSubstr("GB/s"));
  EXPECT_THAT(error_of([&] { with_links("", "network.links.1.to=stop0"); }),
              HasSubstr("sip0.cube0.pe1 has no route to sip0.cube0.slice1"));
}

TEST(Wiring, RoutesThatAreTakenFromTheFirstSipAreThoseThatASearchFinds) {
  const std::string shape = "sip.count=3; sip.network=ring; cube.count=6";
  const Topology regular = bundled("chiplet", shape);
  // No route needs that node, but with it the SIPs are no longer alike.
  const Topology searched = bundled("chiplet", shape + "; network.failed_nodes=[sip2.cube5.cpu]");
  const Wiring& wiring = regular.network.wiring();
  for (std::size_t pe = 0; pe < wiring.pe_nodes.size(); pe += 5) {
    for (std::size_t memory = 0; memory < wiring.memory_nodes.size(); memory += 7) {
      const auto [from, to] = std::pair(wiring.pe_nodes[pe], wiring.memory_nodes[memory]);
      ASSERT_EQ(regular.network.route(from, to), searched.network.route(from, to));
    }
  }
}

}  // namespace
}  // namespace tilesim::test
