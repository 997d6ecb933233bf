#pragma once

#include <string>
#include <vector>

#include "validation/simulated_probes.hpp"
#include "validation/transfer_bench.hpp"

namespace tilesim {

struct ProbeResults {
  std::vector<SimulatedProbe> probes{};
  std::vector<TimedTransfer> transfers{};
  std::vector<std::string> warnings{};
};

// The named cases, or with no names all that the machine has the parts and routes for. Throws
// InputError for an unknown name.
ProbeResults probe_cases(const Topology& topology, const std::vector<std::string>& names,
                         const Progress& progress = {});

ProbeResults probe_transfer(const Topology& topology, const TransferCase& transfer);

}  // namespace tilesim
