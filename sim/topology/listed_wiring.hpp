#pragma once

#include <string>
#include <vector>

#include "sim/topology/wiring.hpp"

namespace tilesim {

// Adds the nodes and links that the file lists. `gateways` are where SIPs attach to each other; a
// link to any other part of a SIP puts all links in one tier. Throws InputError.
void add_listed(const Machine& machine, const std::vector<int>& gateways, Wiring& wiring);

// The nodes that the names at `path` stand for, in order. In a name, `2..5` is each of those
// numbers, and `*` is any number. Throws InputError if one matches nothing.
std::vector<int> nodes_named(const Machine& machine, const Wiring& wiring, const std::string& path,
                             const std::vector<std::string>& names);

// Whether all SIPs are wired alike, and so are their cubes, and routes within a SIP stay there.
bool is_regular(const Machine& machine, const Wiring& wiring);

}  // namespace tilesim
