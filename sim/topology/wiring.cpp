#include "sim/topology/wiring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {
namespace {

constexpr int kNoNode = -1;
constexpr Count kMaxRouters = Count{1} << 19;

class WiringBuilder {
 public:
  WiringBuilder(const Machine& machine, const Floorplan& floorplan)
      : machine_(machine), mesh_(machine.network.mesh), floorplan_(floorplan) {}

  Wiring build() && {
    const bool is_mesh = machine_.network.kind == NetworkKind::Mesh;
    if (is_mesh) {
      check_mesh();
    }
    const int hub = machine_.sip.count > 1 ? add_node("switch") : kNoNode;
    for (int sip = 0; sip < machine_.sip.count; ++sip) {
      const int gateway = is_mesh ? add_mesh_sip(sip) : add_crossbar_sip(sip);
      if (hub != kNoNode) {
        join(gateway, hub, machine_.sip.link_bandwidth, time(machine_.sip.switch_latency) / 2);
      }
    }
    return std::move(wiring_);
  }

 private:
  struct Ports {
    int north;
    int south;
    int west;
    int east;
  };

  Time time(Delay delay) const { return delay.time(machine_.pe.clock); }

  int add_node(std::string name) {
    wiring_.node_names.push_back(std::move(name));
    return static_cast<int>(wiring_.node_names.size()) - 1;
  }

  void join(int a, int b, std::optional<Bandwidth> bandwidth, Time latency = {}) {
    if (a != kNoNode && b != kNoNode) {
      wiring_.links.push_back({a, b, bandwidth, latency});
      wiring_.links.push_back({b, a, bandwidth, latency});
    }
  }

  // The next PE without a node, if it is in this cube.
  const PeSite* next_pe_in(int sip, int cube) const {
    const std::size_t next = wiring_.pe_nodes.size();
    const PeSite* site = next < floorplan_.pes.size() ? &floorplan_.pes[next] : nullptr;
    return site != nullptr && site->sip == sip && site->cube == cube ? site : nullptr;
  }

  int add_crossbar_sip(int sip) {
    const int crossbar = add_node(fmt::format("sip{}.crossbar", sip));
    wiring_.memory_nodes.push_back(add_node(fmt::format("sip{}.memory", sip)));
    join(crossbar, wiring_.memory_nodes.back(), std::nullopt);
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      const int port = add_node(fmt::format("sip{}.cube{}", sip, cube));
      join(port, crossbar, machine_.cube.bandwidth);
      while (const PeSite* site = next_pe_in(sip, cube)) {
        wiring_.pe_nodes.push_back(add_node(site->name()));
        join(wiring_.pe_nodes.back(), port, std::nullopt);
      }
    }
    return crossbar;
  }

  [[noreturn]] void fail(std::string_view key, const std::string& problem) const {
    const std::string path = fmt::format("network.mesh.{}", key);
    throw InputError(fmt::format("{}: {} {}", machine_.settings.origin_of(path), path, problem));
  }

  bool is_hole(Count router) const {
    return std::ranges::find(mesh_.holes, router) != mesh_.holes.end();
  }

  void check_mesh() const {
    const Count routers = mesh_.side * mesh_.side;
    if (routers * machine_.cube.count * machine_.sip.count > kMaxRouters) {
      fail("side",
           fmt::format("gives more routers than the limit of {}. Use fewer or smaller cubes.",
                       with_commas(kMaxRouters)));
    }
    if (mesh_.connections > mesh_.side) {
      fail("connections", fmt::format("must be at most the side, {}.", mesh_.side));
    }
    const auto missing = [&](Count router) { return router >= routers || is_hole(router); };
    if (mesh_.pe_routers.empty() || std::ranges::any_of(mesh_.pe_routers, missing)) {
      fail("pe_routers", fmt::format("must list routers from 0 to {}, and no hole.", routers - 1));
    }
  }

  // Links along rows come first, which makes the preferred route X, then Y.
  std::vector<int> add_routers(const std::string& cube_name) {
    const auto side = static_cast<std::size_t>(mesh_.side);
    std::vector<int> routers;
    routers.reserve(side * side);
    for (Count index = 0; index < mesh_.side * mesh_.side; ++index) {
      routers.push_back(is_hole(index) ? kNoNode
                                       : add_node(fmt::format("{}.router{}", cube_name, index)));
    }
    for (std::size_t index = 0; index < routers.size(); ++index) {
      if ((index + 1) % side != 0) {
        join(routers[index], routers[index + 1], mesh_.router_bandwidth, time(mesh_.hop_latency));
      }
    }
    for (std::size_t index = 0; index + side < routers.size(); ++index) {
      join(routers[index], routers[index + side], mesh_.router_bandwidth, time(mesh_.hop_latency));
    }
    return routers;
  }

  // A port's connections attach to the middle routers of its edge.
  int add_port(std::string name, const std::vector<int>& routers, Count corner, Count stride) {
    const int port = add_node(std::move(name));
    const Count first = (mesh_.side - mesh_.connections) / 2;
    for (Count along = first; along < first + mesh_.connections; ++along) {
      join(routers[static_cast<std::size_t>(corner + along * stride)], port,
           mesh_.connection_bandwidth, time(mesh_.port_latency));
    }
    return port;
  }

  Ports add_mesh_cube(int sip, int cube) {
    const std::string name = fmt::format("sip{}.cube{}", sip, cube);
    const std::vector<int> routers = add_routers(name);
    while (const PeSite* site = next_pe_in(sip, cube)) {
      const auto position = static_cast<std::size_t>(site->slot) % mesh_.pe_routers.size();
      const int router = routers[static_cast<std::size_t>(mesh_.pe_routers[position])];
      wiring_.pe_nodes.push_back(add_node(site->name()));
      join(wiring_.pe_nodes.back(), router, mesh_.pe_bandwidth, time(mesh_.router_latency));
      wiring_.memory_nodes.push_back(add_node(fmt::format("{}.slice{}", name, site->slot)));
      join(router, wiring_.memory_nodes.back(), std::nullopt);
    }
    const Count side = mesh_.side;
    const int west = add_port(name + ".west", routers, 0, side);
    const int east = add_port(name + ".east", routers, side - 1, side);
    const int north = add_port(name + ".north", routers, 0, 1);
    const int south = add_port(name + ".south", routers, side * (side - 1), 1);
    return {north, south, west, east};
  }

  int add_mesh_sip(int sip) {
    const auto columns = static_cast<std::size_t>(mesh_.cube_columns);
    const Bandwidth port_bandwidth{
        mesh_.connection_bandwidth.amount * static_cast<double>(mesh_.connections),
        mesh_.connection_bandwidth.by_cycle};
    std::vector<Ports> cubes;
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      const std::size_t index = cubes.size();
      cubes.push_back(add_mesh_cube(sip, cube));
      if (index % columns != 0) {
        join(cubes[index - 1].east, cubes[index].west, port_bandwidth);
      }
      if (index >= columns) {
        join(cubes[index - columns].south, cubes[index].north, port_bandwidth);
      }
    }
    const int io_chiplet = add_node(fmt::format("sip{}.io", sip));
    join(cubes.front().north, io_chiplet, port_bandwidth, time(mesh_.port_latency));
    return io_chiplet;
  }

  const Machine& machine_;
  const MeshSpec& mesh_;
  const Floorplan& floorplan_;
  Wiring wiring_;
};

}  // namespace

Wiring wire(const Machine& machine, const Floorplan& floorplan) {
  return WiringBuilder(machine, floorplan).build();
}

}  // namespace tilesim
