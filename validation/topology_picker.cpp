#include "validation/topology_picker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/catalog.hpp"
#include "sim/base/text.hpp"

namespace tilesim {
namespace {

bool describes(const Machine& machine, const std::string& gpu) {
  const auto is_it = [&](const std::string& name) { return lower_case(name) == lower_case(gpu); };
  return is_it(machine.name) || std::ranges::any_of(machine.gpu_names, is_it);
}

// An exact name wins; failing that, "NVIDIA H100 PCIe" at least contains the word "h100".
std::optional<std::string> bundled_for(const std::string& gpu) {
  const std::vector<std::string> words = split(lower_case(gpu), " -");
  std::optional<std::string> similar;
  for (const std::string& name : bundled_names(FileKind::Topology)) {
    if (describes(load_topology(name).machine, gpu)) {
      return name;
    }
    if (std::ranges::find(words, name) != words.end()) {
      similar = name;
    }
  }
  return similar;
}

}  // namespace

TopologyPicker::TopologyPicker(const std::optional<std::string>& forced,
                               std::vector<Override> overrides)
    : overrides_(std::move(overrides)) {
  if (forced) {
    forced_ = &load(*forced);
  }
}

const Topology& TopologyPicker::load(const std::string& name) {
  auto found = loaded_.find(name);
  if (found == loaded_.end()) {
    found = loaded_.emplace(name, load_topology(name, overrides_)).first;
  }
  return found->second;
}

const Topology* TopologyPicker::pick(const std::string& gpu, std::vector<std::string>& warnings) {
  const auto [entry, is_new] = picked_.try_emplace(gpu, nullptr);
  if (!is_new) {
    return entry->second;
  }
  if (forced_ != nullptr) {
    entry->second = forced_;
  } else if (const std::optional<std::string> name = bundled_for(gpu)) {
    entry->second = &load(*name);
  }
  if (entry->second != nullptr) {
    const Machine& machine = entry->second->machine;
    if (!gpu.empty() && !describes(machine, gpu)) {
      warnings.push_back(fmt::format(
          "the timings are from '{}', but the topology is {}{}.", printable(gpu), machine.name,
          machine.gpu_names.empty() ? "" : " (" + machine.gpu_names.front() + ")"));
    }
  }
  return entry->second;
}

}  // namespace tilesim
