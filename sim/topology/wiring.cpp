#include "sim/topology/wiring.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <utility>

#include "sim/topology/listed_wiring.hpp"
#include "sim/topology/mesh_plan.hpp"
#include "sim/topology/sip_grid.hpp"

namespace tilesim {
namespace {

class WiringBuilder {
 public:
  WiringBuilder(const Machine& machine, const Floorplan& floorplan)
      : machine_(machine),
        network_(machine.network),
        mesh_(machine.network.mesh),
        floorplan_(floorplan) {}

  Wiring build() && {
    if (network_.kind == NetworkKind::Mesh) {
      check_mesh(machine_);
    }
    wiring_.host = wiring_.add_node({"host", NodeKind::Host});
    std::vector<int> gateways;
    for (int sip = 0; sip < machine_.sip.count; ++sip) {
      if (network_.kind == NetworkKind::Custom) {
        add_bare_sip(sip);
      } else {
        gateways.push_back(network_.kind == NetworkKind::Mesh ? add_mesh_sip(sip)
                                                              : add_crossbar_sip(sip));
      }
      if (sip == 0) {
        // With room for what joins them.
        const auto sips = static_cast<std::size_t>(machine_.sip.count);
        wiring_.nodes.reserve((wiring_.nodes.size() + 1) * sips);
        wiring_.links.reserve((wiring_.links.size() + 4) * sips);
      }
    }
    join_sips(gateways);
    wiring_.memory_nodes.insert(wiring_.memory_nodes.end(), srams_.begin(), srams_.end());
    add_listed(machine_, gateways, wiring_);
    return std::move(wiring_);
  }

 private:
  Time time(Delay delay) const { return delay.time(machine_.pe.clock); }

  int add_in_sip(int sip, std::string_view name, NodeKind kind, Delay latency = {}) {
    return wiring_.add_node({.name = fmt::format("sip{}.{}", sip, name),
                             .kind = kind,
                             .sip = sip,
                             .latency = time(latency)});
  }

  int add_in_cube(int sip, int cube, std::string_view name, NodeKind kind, Delay latency = {}) {
    return wiring_.add_node({.name = fmt::format(FMT_COMPILE("sip{}.cube{}.{}"), sip, cube, name),
                             .kind = kind,
                             .sip = sip,
                             .cube = cube,
                             .latency = time(latency)});
  }

  void join(int a, int b, std::optional<Bandwidth> bandwidth, Time latency = {},
            Tier tier = Tier::InCube) {
    const bool joins_sips = tier == Tier::BetweenSips && a != wiring_.host;
    const std::optional<Bytes> own = joins_sips ? machine_.sip.link_buffer : std::nullopt;
    wiring_.join({a, b, bandwidth, latency, tier, own ? own : network_.buffer}, machine_.pe.clock);
  }

  // Adds a cube's PEs and their slices, and returns the index of the first PE.
  std::size_t add_pes(int sip, int cube) {
    const std::size_t first = wiring_.pe_nodes.size();
    for (std::size_t pe = first; pe < floorplan_.pes.size(); ++pe) {
      const PeSite& site = floorplan_.pes[pe];
      if (site.sip != sip || site.cube != cube) {
        break;
      }
      wiring_.pe_nodes.push_back(wiring_.add_node({site.name(), NodeKind::Pe, sip, cube}));
      if (network_.sliced()) {
        wiring_.memory_nodes.push_back(
            add_in_cube(sip, cube, fmt::format("slice{}", site.slot), NodeKind::Memory));
      }
    }
    return first;
  }

  int add_sram(int sip, int cube) {
    if (network_.sram.capacity == Bytes(0)) {
      return kNoNode;
    }
    return srams_.emplace_back(add_in_cube(sip, cube, "sram", NodeKind::Sram));
  }

  int add_endpoint(int sip, int inner) {
    const int endpoint = add_in_sip(sip, "pcie", NodeKind::Pcie, machine_.sip.endpoint_latency);
    join(endpoint, inner, std::nullopt);
    join(wiring_.host, endpoint, network_.host.bandwidth, time(network_.host.latency),
         Tier::BetweenSips);
    return endpoint;
  }

  // Adds the memory or the controllers that a SIP's PEs share, and returns their nodes.
  std::vector<int> add_shared_memories(int sip) {
    std::vector<int> nodes;
    for (Count index = 0; index < network_.controllers.value_or(network_.sliced() ? 0 : 1);
         ++index) {
      const std::string name = network_.controllers ? fmt::format("memory{}", index) : "memory";
      nodes.push_back(wiring_.memory_nodes.emplace_back(add_in_sip(sip, name, NodeKind::Memory)));
    }
    return nodes;
  }

  void add_bare_sip(int sip) {
    add_shared_memories(sip);
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      add_pes(sip, cube);
      add_sram(sip, cube);
    }
  }

  // This and `add_mesh_sip` return the node at which other SIPs attach.
  int add_crossbar_sip(int sip) {
    const int crossbar = add_in_sip(sip, "crossbar", NodeKind::Crossbar);
    add_endpoint(sip, crossbar);
    for (const int memory : add_shared_memories(sip)) {
      join(crossbar, memory, std::nullopt);
    }
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      const int port =
          wiring_.add_node({fmt::format("sip{}.cube{}", sip, cube), NodeKind::CubePort, sip, cube});
      join(port, crossbar, machine_.cube.bandwidth);
      join(add_sram(sip, cube), port, network_.sram.bandwidth);
      for (std::size_t pe = add_pes(sip, cube); pe < wiring_.pe_nodes.size(); ++pe) {
        join(wiring_.pe_nodes[pe], port, std::nullopt);
      }
    }
    return crossbar;
  }

  // A cube's routers, row by row; holes have no node.
  using Routers = std::vector<int>;

  // A file that shrinks the mesh of another need not move parts that it has no use for.
  int router_at(const Routers& routers, std::optional<Count> position) const {
    const bool present = position && has_router(mesh_, *position);
    return routers[static_cast<std::size_t>(present ? *position : mesh_.pe_routers.front())];
  }

  // What enters the routers pays for the first of them; each hop pays for the next.
  void attach(int node, int router, std::optional<Bandwidth> bandwidth) {
    if (node != kNoNode) {
      join(node, router, bandwidth, time(mesh_.router_latency));
      wiring_.links.back().latency = {};
    }
  }

  Routers add_mesh_cube(int sip, int cube) {
    const auto side = static_cast<int>(mesh_.side);
    Routers routers(static_cast<std::size_t>(side * mesh_.row_count()), kNoNode);
    for (int index = 0; index < std::ssize(routers); ++index) {
      if (has_router(mesh_, index)) {
        routers[static_cast<std::size_t>(index)] =
            add_in_cube(sip, cube, fmt::format(FMT_COMPILE("router{}"), index), NodeKind::Router);
        wiring_.nodes.back().row = index / side;
        wiring_.nodes.back().column = index % side;
      }
    }
    wiring_.cube_cpus.push_back(add_in_cube(sip, cube, "cpu", NodeKind::Cpu, mesh_.cpu_latency));
    attach(wiring_.cube_cpus.back(), router_at(routers, mesh_.cpu_router), std::nullopt);
    attach(add_sram(sip, cube), router_at(routers, mesh_.sram_router), network_.sram.bandwidth);
    const std::size_t first = add_pes(sip, cube);
    for (std::size_t pe = first; pe < wiring_.pe_nodes.size(); ++pe) {
      const int router =
          router_at(routers, mesh_.pe_routers[(pe - first) % mesh_.pe_routers.size()]);
      attach(wiring_.pe_nodes[pe], router, mesh_.pe_bandwidth);
      attach(network_.sliced() ? wiring_.memory_nodes[pe] : kNoNode, router, std::nullopt);
    }
    return routers;
  }

  // A UCIe connection is a hop that passes a port at each end.
  void connect(int a, int b) {
    join(a, b, mesh_.connection_bandwidth, 2 * time(mesh_.port_latency) + time(mesh_.hop_latency),
         Tier::InSip);
  }

  // Connections attach to the middle routers of an edge.
  std::size_t first_connection(Count edge) const {
    return static_cast<std::size_t>((edge - mesh_.connections) / 2);
  }

  // Joins each row of a cube's routers, or each column, and runs it on into the next cube if any.
  void join_lines(const Routers& cube, const Routers* next, bool rows) {
    const auto side = static_cast<std::size_t>(mesh_.side);
    const Count lines = rows ? mesh_.row_count() : mesh_.side;
    const std::size_t length = cube.size() / static_cast<std::size_t>(lines);
    const std::size_t first = first_connection(lines);
    for (std::size_t line = 0; std::cmp_less(line, lines); ++line) {
      const auto at = [&](std::size_t step) {
        return rows ? line * side + step : step * side + line;
      };
      for (std::size_t step = 0; step + 1 < length; ++step) {
        join(cube[at(step)], cube[at(step + 1)], mesh_.router_bandwidth, time(mesh_.hop_latency));
      }
      if (next != nullptr && line >= first &&
          line < first + static_cast<std::size_t>(mesh_.connections)) {
        connect(cube[at(length - 1)], (*next)[at(0)]);
      }
    }
  }

  int add_mesh_sip(int sip) {
    const int io_chiplet = add_in_sip(sip, "io", NodeKind::Io);
    const int endpoint = add_endpoint(sip, io_chiplet);
    wiring_.io_cpus.push_back(add_in_sip(sip, "io_cpu", NodeKind::Cpu, mesh_.io_cpu_latency));
    join(wiring_.io_cpus.back(), io_chiplet, std::nullopt);
    const auto columns = static_cast<std::size_t>(mesh_.cube_columns);
    std::vector<Routers> cubes;
    cubes.reserve(static_cast<std::size_t>(machine_.cube.count));
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      cubes.push_back(add_mesh_cube(sip, cube));
    }
    const std::vector<int> controllers = add_shared_memories(sip);
    const std::vector<MeshSite> sites = controller_sites(machine_);
    for (std::size_t index = 0; index < controllers.size(); ++index) {
      const auto [cube, router] = sites[index];
      wiring_.nodes[static_cast<std::size_t>(controllers[index])].cube = static_cast<int>(cube);
      attach(controllers[index], router_at(cubes[static_cast<std::size_t>(cube)], router),
             std::nullopt);
    }
    // All links along rows come first, which makes the preferred route X, then Y.
    for (std::size_t cube = 0; cube < cubes.size(); ++cube) {
      const bool has_east = (cube + 1) % columns != 0 && cube + 1 < cubes.size();
      join_lines(cubes[cube], has_east ? &cubes[cube + 1] : nullptr, true);
    }
    for (std::size_t cube = 0; cube < cubes.size(); ++cube) {
      const bool has_south = cube + columns < cubes.size();
      join_lines(cubes[cube], has_south ? &cubes[cube + columns] : nullptr, false);
    }
    // One connection, so that the IO chiplet is no short cut between routers.
    connect(router_at(cubes.front(), static_cast<Count>(first_connection(mesh_.side))), io_chiplet);
    return endpoint;
  }

  void join_sips(const std::vector<int>& gateways) {
    const SipSpec& sip = machine_.sip;
    if (gateways.size() < 2 || sip.network == SipNetwork::Custom) {
      return;
    }
    const Bandwidth rate{sip.link_bandwidth.amount * sip.link_efficiency,
                         sip.link_bandwidth.by_cycle};
    if (sip.network == SipNetwork::Switch) {
      const int hub = wiring_.add_node({"switch"});
      for (const int gateway : gateways) {
        join(gateway, hub, rate, time(sip.switch_latency) / 2, Tier::BetweenSips);
      }
      return;
    }
    const auto join_line = [&](std::size_t first, std::size_t stride, std::size_t length) {
      const bool wraps = sip.network != SipNetwork::Mesh && length > 2;
      for (std::size_t step = 0; step < (wraps ? length : length - 1); ++step) {
        join(gateways[first + step * stride], gateways[first + (step + 1) % length * stride], rate,
             time(sip.switch_latency), Tier::BetweenSips);
      }
    };
    const std::size_t sips = gateways.size();
    const std::size_t columns = sip_columns(sip);
    for (std::size_t first = 0; first < sips; first += columns) {
      join_line(first, 1, std::min(columns, sips - first));
    }
    for (std::size_t first = 0; first < columns; ++first) {
      join_line(first, columns, (sips - first + columns - 1) / columns);
    }
  }

  const Machine& machine_;
  const NetworkSpec& network_;
  const MeshSpec& mesh_;
  const Floorplan& floorplan_;
  Wiring wiring_;
  std::vector<int> srams_;
};

}  // namespace

int Wiring::add_node(Node node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

void Wiring::join(Link link, Frequency clock) {
  if (link.from == kNoNode || link.to == kNoNode) {
    return;
  }
  link.peak = link.bandwidth;
  if (link.buffer && link.bandwidth && link.latency > Time::zero()) {
    const double by_credits = link.buffer->real() / seconds(2 * link.latency);
    if (by_credits < link.bandwidth->per_second(clock)) {
      link.bandwidth = Bandwidth{by_credits};
    }
  }
  links.push_back(link);
  std::swap(link.from, link.to);
  links.push_back(link);
}

int sram_of(const Machine& machine, const Floorplan& floorplan, int pe) {
  const PeSite& site = floorplan.pes[static_cast<std::size_t>(pe)];
  return floorplan.memories + site.sip * static_cast<int>(machine.cube.count) + site.cube;
}

int first_scratchpad(const Machine& machine, const Floorplan& floorplan) {
  return floorplan.memories + static_cast<int>(machine.sip.count * machine.cube.count);
}

int node_of_memory(const Machine& machine, const Floorplan& floorplan, const Wiring& wiring,
                   int memory) {
  const int pe = memory - first_scratchpad(machine, floorplan);
  return pe < 0 ? wiring.memory_nodes[static_cast<std::size_t>(memory)]
                : wiring.pe_nodes[static_cast<std::size_t>(pe)];
}

Wiring wire(const Machine& machine, const Floorplan& floorplan) {
  return WiringBuilder(machine, floorplan).build();
}

}  // namespace tilesim
