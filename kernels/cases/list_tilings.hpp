#pragma once

#include "kernels/cases/output_table.hpp"

namespace tilesim::gpu {

// A row for each compiled tiling, under the keys of a case table.
void list_tilings(OutputTable& output);

}  // namespace tilesim::gpu
