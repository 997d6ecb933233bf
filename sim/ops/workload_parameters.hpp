#pragma once

#include "sim/base/parameters.hpp"
#include "sim/ops/workload.hpp"

namespace tilesim {

// Every key of a workload file or a case table, bound to the fields of `workload`.
Parameters parameters_of(Workload& workload);
// Those among them that a style's candidates can set.
Parameters parameters_of(Tiling& tiling);

}  // namespace tilesim
