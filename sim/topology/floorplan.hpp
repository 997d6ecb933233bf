#pragma once

#include <string>
#include <vector>

#include "sim/topology/machine.hpp"

namespace tilesim {

struct PeSite {
  int sip = 0;
  // Within the SIP.
  int cube = 0;
  // Within the cube.
  int slot = 0;
  // The memory nearest to it.
  int memory = 0;

  std::string name() const;
};

// Where every PE and memory is. PEs are numbered SIP by SIP and cube by cube.
struct Floorplan {
  std::vector<PeSite> pes;
  int memories = 0;
};

// Throws InputError past the limit on PEs.
Floorplan lay_out(const Machine& machine);

}  // namespace tilesim
