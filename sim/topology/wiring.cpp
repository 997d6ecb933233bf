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

  // A cube's routers, row by row; holes have no node.
  using Routers = std::vector<int>;

  Routers add_mesh_cube(int sip, int cube) {
    const std::string name = fmt::format("sip{}.cube{}", sip, cube);
    Routers routers;
    for (Count index = 0; index < mesh_.side * mesh_.side; ++index) {
      const bool present = !is_hole(index);
      routers.push_back(present ? add_node(fmt::format("{}.router{}", name, index)) : kNoNode);
    }
    while (const PeSite* site = next_pe_in(sip, cube)) {
      const auto position = static_cast<std::size_t>(site->slot) % mesh_.pe_routers.size();
      const int router = routers[static_cast<std::size_t>(mesh_.pe_routers[position])];
      wiring_.pe_nodes.push_back(add_node(site->name()));
      join(wiring_.pe_nodes.back(), router, mesh_.pe_bandwidth, time(mesh_.router_latency));
      wiring_.memory_nodes.push_back(add_node(fmt::format("{}.slice{}", name, site->slot)));
      join(router, wiring_.memory_nodes.back(), std::nullopt);
    }
    return routers;
  }

  // A UCIe connection passes a port at each end.
  void connect(int a, int b) {
    join(a, b, mesh_.connection_bandwidth, 2 * time(mesh_.port_latency));
  }

  // Connections attach to the middle routers of an edge.
  bool has_connection(std::size_t line) const {
    const auto first = static_cast<std::size_t>((mesh_.side - mesh_.connections) / 2);
    return line >= first && line < first + static_cast<std::size_t>(mesh_.connections);
  }

  // Joins each row of a cube's routers, or each column, and runs it on into the next cube if any.
  void join_lines(const Routers& cube, const Routers* next, bool rows) {
    const auto side = static_cast<std::size_t>(mesh_.side);
    for (std::size_t line = 0; line < side; ++line) {
      const auto at = [&](std::size_t step) {
        return rows ? line * side + step : step * side + line;
      };
      for (std::size_t step = 0; step + 1 < side; ++step) {
        join(cube[at(step)], cube[at(step + 1)], mesh_.router_bandwidth, time(mesh_.hop_latency));
      }
      if (next != nullptr && has_connection(line)) {
        connect(cube[at(side - 1)], (*next)[at(0)]);
      }
    }
  }

  int add_mesh_sip(int sip) {
    const auto columns = static_cast<std::size_t>(mesh_.cube_columns);
    std::vector<Routers> cubes;
    cubes.reserve(static_cast<std::size_t>(machine_.cube.count));
    for (int cube = 0; cube < machine_.cube.count; ++cube) {
      cubes.push_back(add_mesh_cube(sip, cube));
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
    const int io_chiplet = add_node(fmt::format("sip{}.io", sip));
    connect(cubes.front()[static_cast<std::size_t>((mesh_.side - mesh_.connections) / 2)],
            io_chiplet);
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
