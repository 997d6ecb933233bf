#pragma once

#include "sim/base/catalog.hpp"
#include "sim/explore/kernels.hpp"
#include "sim/report/document.hpp"

// What `list` and `show` print.
namespace tilesim {

Document list_report();

Document topology_report(const Topology& topology);
Document style_report(const Style& style);
// With a topology, also the footprint of its kernel, or of its first legal candidate.
Document workload_report(const Workload& workload, const Topology* topology);

// Every key of one file format. The text is a section of docs/reference.md.
Document keys_report(FileKind kind);

// The fitted numbers of the bundled topologies and styles, inherited ones too. The text is
// Markdown.
Document fitted_report();

}  // namespace tilesim
