#pragma once

#include "sim/base/parameters.hpp"
#include "sim/topology/machine.hpp"

namespace tilesim {

// Every key of a topology file, bound to the fields of `machine`.
Parameters parameters_of(Machine& machine);

}  // namespace tilesim
