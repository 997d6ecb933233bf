#include "validation/probe_results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/base/text.hpp"

namespace tilesim {

ProbeResults probe_cases(const Topology& topology, const std::vector<std::string>& names,
                         const Progress& progress) {
  constexpr double kTransfersPart = 0.1;
  const auto is_wanted = [&](const std::string& name) {
    return names.empty() || std::ranges::count(names, name) > 0;
  };
  const TransferBench bench(topology);
  ProbeResults results;
  std::vector<std::string> known;
  std::vector<std::string> cut_off;
  const std::vector<TransferCase> transfers = standard_transfers(topology);
  for (const TransferCase& transfer : transfers) {
    if (progress) {
      progress(kTransfersPart * real(std::ssize(known)) / real(std::ssize(transfers)));
    }
    known.push_back(transfer.name);
    if (names.empty() && !bench.has_routes(transfer)) {
      cut_off.push_back(transfer.name);
    } else if (is_wanted(transfer.name)) {
      results.transfers.push_back(bench.time(transfer));
    }
  }
  if (!cut_off.empty()) {
    results.warnings.push_back(fmt::format("left out for want of a route: {}.", joined(cut_off)));
  }
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(known, name) > 0;
  };
  if (!names.empty() && std::ranges::all_of(names, is_known)) {
    return results;
  }
  for (SimulatedProbe& probe : simulate_probes(topology, part_of(progress, kTransfersPart, 1))) {
    known.push_back(probe.name);
    if (is_wanted(probe.name)) {
      results.probes.push_back(std::move(probe));
    }
  }
  if (const auto unknown = std::ranges::find_if_not(names, is_known); unknown != names.end()) {
    throw InputError(fmt::format("--case: {} has no case '{}'. One is {}; without --case, all run.",
                                 topology.machine.name, printable(*unknown),
                                 closest(*unknown, known).value_or(known.front())));
  }
  return results;
}

ProbeResults probe_transfer(const Topology& topology, const TransferCase& transfer) {
  return {.transfers = {TransferBench(topology).time(transfer)}};
}

}  // namespace tilesim
