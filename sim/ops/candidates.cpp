#include "sim/ops/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/base/errors.hpp"
#include "sim/ops/homes.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

// A candidate's tile_k is for 16-bit operands; for others it spans the same bytes.
void fit_to_dtype(Tiling& candidate, const Workload& workload) {
  if (candidate.tile_k) {
    const Count element = bits_of(common_dtype(workload.dtype, workload.dtype_of_b())).count();
    candidate.tile_k = ceil_div(*candidate.tile_k * bits_of(Dtype::F16).count(), element);
  }
  // A step of 4-bit weights goes deeper, in the room that they leave.
  if (candidate.tile_k && candidate.tile_m && candidate.tile_n &&
      is_packed(workload.dtype_of_b())) {
    const Bits wide = bits_of(common_dtype(workload.dtype, workload.dtype_of_b()));
    const Bits room = wide * (*candidate.tile_m + *candidate.tile_n);
    const Bits taken = bits_of(workload.dtype) * *candidate.tile_m +
                       bits_of(workload.dtype_of_b()) * *candidate.tile_n;
    *candidate.tile_k *= taken * 2 <= room ? 2 : 1;
  }
}

void check_complete(const Parameters& keys, const Style& style) {
  for (const std::string_view key : style.lowering->needs) {
    if (keys.find(key)->write().empty()) {
      throw Refusal(key, fmt::format("{0} is missing, and {1} has no candidate that gives it. "
                                     "Set {0}.",
                                     key, style.name));
    }
  }
}

// What `offer` gives for the part of the scratchpad that the tensors leave.
std::vector<Tiling> beside_tensors(const TilingRequest& request,
                                   std::vector<Tiling> (*offer)(const TilingRequest&)) {
  const auto& [topology, workload, style, schedules] = request;
  if (workload.in_scratchpad.empty() && workload.scratchpad_in_use == Bytes(0)) {
    return offer(request);
  }
  const Bytes held =
      workload.in_scratchpad.empty()
          ? workload.scratchpad_in_use
          : least_set_aside(topology, workload, style, style.lowering->candidates(request));
  const bool leaves_any = held < topology.machine.pe.scratchpad.capacity;
  return offer(
      {with_less_scratchpad(topology, leaves_any ? held : Bytes(0)), workload, style, schedules});
}

// Whatever a lowering offers runs where the workload says.
std::vector<Tiling> mapped_as_given(std::vector<Tiling> tilings, const Workload& workload) {
  for (Tiling& tiling : tilings) {
    tiling = mapped_like(std::move(tiling), workload.tiling);
  }
  return tilings;
}

}  // namespace

Tiling mapped_like(Tiling tiling, const Tiling& layout) {
  const Parameters keys = mapping_parameters_of(tiling);
  for (const auto& [path, value] : chosen_keys(layout, mapping_parameters_of)) {
    keys.find(path)->read(value);
  }
  return tiling;
}

std::vector<Tiling> candidate_tilings(const Workload& workload, const Style& style,
                                      const Topology& topology) {
  return mapped_as_given(beside_tensors({topology, workload, style}, style.lowering->candidates),
                         workload);
}

std::vector<Tiling> tune_space(const TilingRequest& request) {
  return mapped_as_given(beside_tensors(request, request.style.lowering->tune_space),
                         request.workload);
}

std::vector<Tiling> merged_tilings(const TilingRequest& request, const Tiling& given,
                                   std::vector<Tiling> offers,
                                   const std::function<void(Tiling&)>& finish) {
  if (offers.empty()) {
    offers.push_back(request.style.open_tiling());
  }
  const auto chosen = chosen_keys(given);
  // Declaring the keys is most of the work, and those of the mapping are seldom given.
  Parameters (*const of_all)(Tiling&) = parameters_of;
  const auto keys_of =
      chosen_keys(given, mapping_parameters_of).empty() ? kernel_parameters_of : of_all;
  std::vector<Tiling> agreeing;
  for (Tiling& offer : offers) {
    fit_to_dtype(offer, request.workload);
    const Parameters offered = keys_of(offer);
    bool agrees = true;
    for (const auto& [path, value] : chosen) {
      const Parameter& key = *offered.find(path);
      const std::string before = key.write();
      agrees = agrees && (before.empty() || before == value);
      key.read(value);
    }
    if (agrees) {
      check_complete(offered, request.style);
      agreeing.push_back(offer);
    }
  }
  std::vector<Tiling> tilings;
  for (Tiling& tiling : agreeing.empty() ? offers : agreeing) {
    if (agreeing.empty()) {
      check_complete(keys_of(tiling), request.style);
    }
    if (finish) {
      finish(tiling);
    }
    add_if_new(tilings, tiling);
  }
  return tilings;
}

std::vector<Tiling> listed_tilings(const TilingRequest& request) {
  return merged_tilings(request, request.workload.tiling, request.style.candidates);
}

Style with_all_candidates(const Style& style) {
  Settings unmarked = style.settings;
  std::erase_if(unmarked.values, [](const auto& key) { return key.first.ends_with(".tune_only"); });
  return make_style(unmarked);
}

std::vector<Tiling> widened_tilings(const TilingRequest& request, const Style& wider) {
  std::vector<Tiling> tilings = request.style.lowering->candidates(request);
  for (const Tiling& tiling :
       wider.lowering->candidates({request.topology, request.workload, wider})) {
    add_if_new(tilings, tiling);
  }
  return tilings;
}

std::vector<Tiling> all_listed_tilings(const TilingRequest& request) {
  return widened_tilings(request, with_all_candidates(request.style));
}

void add_if_new(std::vector<Tiling>& tilings, const Tiling& tiling) {
  if (std::ranges::find(tilings, tiling) == tilings.end()) {
    tilings.push_back(tiling);
  }
}

std::string describe_choices(const Tiling& tiling) {
  std::vector<std::string> words = describe_sizes(tiling);
  for (const auto& [key, value] : chosen_keys({.parts = tiling.parts}, kernel_parameters_of)) {
    words.push_back(fmt::format("{} {}", key, value));
  }
  return joined(words);
}

}  // namespace tilesim
