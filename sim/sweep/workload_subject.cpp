#include "sim/sweep/workload_subject.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "sim/base/catalog.hpp"
#include "sim/explore/bottleneck.hpp"
#include "sim/explore/cases.hpp"
#include "sim/inert/inert_keys.hpp"
#include "sim/program/leading_launch.hpp"
#include "sim/program/occupancy.hpp"

namespace tilesim {
namespace {

bool has_key(const std::vector<std::string>& keys, const std::string& key) {
  return std::ranges::find(keys, key) != keys.end();
}

}  // namespace

std::string packed_settings(const Settings& settings) {
  std::string identity;
  for (const auto& [path, setting] : settings.values) {
    identity += packed_line({path, setting.text});
  }
  return identity;
}

std::string packed_settings(const std::vector<Settings>& files) {
  std::string identity;
  for (const Settings& file : files) {
    identity += packed_line({packed_settings(file)});
  }
  return identity;
}

WorkloadSubject::WorkloadSubject(const std::string& name_or_path,
                                 const std::vector<Override>& fixed) {
  Settings settings = load_settings(FileKind::Workload, name_or_path);
  try {
    base_ = make_workload(settings, fixed);
  } catch (const InputError&) {
    // Each key may be sound by itself, though together they make no workload yet.
    const std::exception_ptr first = std::current_exception();
    try {
      base_ = read_workload_keys(std::move(settings), fixed);
    } catch (const InputError&) {
      std::rethrow_exception(first);
    }
  }
}

std::string WorkloadSubject::name() const {
  return base_.name;
}

std::vector<std::string> WorkloadSubject::columns(const std::vector<std::string>& varied) const {
  Workload workload(*base_.op);
  const Parameters keys = parameters_of(workload);
  const std::vector<std::string> chosen = tiling_keys();
  std::vector<std::string> columns;
  for (const std::string& key : keys.paths()) {
    const bool given = base_.settings.values.contains(key) || has_key(varied, key);
    const bool filled_in =
        key == "kernel" ||
        (has_key(chosen, key) && (applies_to(*base_.op, key) || has_key(varied, "op")));
    if ((given || filled_in) && key != "name" && key != "description") {
      columns.push_back(key);
    }
  }
  for (const auto& column : result_columns({})) {
    columns.push_back(column.first);
  }
  columns.insert(columns.end(), {"bottleneck_kind", "blocks_per_pe", "occupancy_limit", "waves",
                                 "bottleneck_key"});
  return columns;
}

std::vector<std::string> WorkloadSubject::shown_columns() const {
  std::vector<std::string> columns{"predicted_us", "predicted_energy_j", "bottleneck_kind",
                                   "kernel"};
  std::ranges::copy(tiling_keys(*base_.op), std::back_inserter(columns));
  return columns;
}

std::string WorkloadSubject::identity() const {
  std::string identity =
      packed_settings(base_.settings) + packed_settings(named_styles(base_.settings));
  for (const auto& entry : base_.settings.values) {
    identity += entry.second.source;
  }
  if (const auto style = base_.settings.values.find("kernel");
      style != base_.settings.values.end()) {
    identity +=
        packed_settings(load_settings(FileKind::Style, style->second.text, style->second.origin));
  }
  return identity;
}

void WorkloadSubject::check(const Override& change) const {
  check_override(base_, change);
}

Workload WorkloadSubject::with(const std::vector<Override>& changes) const {
  return make_workload(base_.settings, changes);
}

Cells WorkloadSubject::describe(const std::vector<Override>& changes) const {
  Cells cells;
  try {
    add_case_cells(cells, with(changes).settings);
  } catch (const InputError&) {
    for (const Override& change : changes) {
      cells[change.path] = change.text;
    }
    add_case_cells(cells, base_.settings);
  }
  return cells;
}

Cells WorkloadSubject::foresee(const Topology& topology, const std::vector<Override>& changes) {
  const Workload workload = with(changes);
  Cells cells;
  add_case_cells(cells, workload.settings);
  if (const auto usable = usable_styles(topology, workload, styles_); usable.size() == 1) {
    cells.emplace("kernel", usable.front()->name);
  }
  return cells;
}

void WorkloadSubject::add_case(InertKeys& keys, const Topology& topology,
                               const std::vector<Override>& changes) const {
  keys.add(topology, with(changes));
}

Cells WorkloadSubject::evaluate(const Topology& topology, const std::vector<Override>& changes) {
  const Workload workload = with(changes);
  Cells cells;
  add_result_cells(cells, topology.machine, workload, simulate(topology, workload, styles_));
  return cells;
}

void add_case_cells(Cells& cells, const Settings& workload) {
  for (const auto& [key, setting] : workload.values) {
    cells.emplace(key, setting.text);
  }
}

void add_kernel_cells(Cells& cells, const Machine& machine, const Kernel& kernel) {
  const KeyValues choices = choices_of(*kernel.style, kernel.tiling);
  cells.insert(choices.begin(), choices.end());
  const Launch& launch = kernel.program.launches[leading_launch(kernel.program)];
  const Occupancy occupancy =
      occupancy_of(machine, kernel.program.pes, launch.footprint, launch.cluster_size);
  cells["predicted_smem_bytes"] = print(launch.footprint.scratchpad.count());
  cells["blocks_per_pe"] = print(occupancy.blocks_per_pe);
  cells["occupancy_limit"] = occupancy.limited_by;
  cells["waves"] = fmt::format("{:.2f}", static_cast<double>(launch.clusters) /
                                             static_cast<double>(occupancy.resident_clusters));
}

void add_result_cells(Cells& cells, const Machine& machine, const Workload& workload,
                      const Result& result) {
  add_case_cells(cells, workload.settings);
  add_kernel_cells(cells, machine, result.kernel);
  const KeyValues columns = result_columns(prediction_of(machine, workload, result));
  cells.insert(columns.begin(), columns.end());
  const Bottleneck bottleneck = find_bottleneck(machine, workload, result);
  cells["bottleneck_kind"] = bottleneck.kind;
  cells["bottleneck_key"] = bottleneck.key();
}

Cells failure_cells(const std::exception& error) {
  const bool refused = dynamic_cast<const InputError*>(&error) != nullptr;
  return {{"status", std::string(name_of(refused ? Status::Refused : Status::Error))},
          {"reason", joined(split(error.what(), "\n"), "; ")}};
}

}  // namespace tilesim
