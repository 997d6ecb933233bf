#include "sim/ops/style.hpp"

#include <fmt/core.h>

#include <map>

#include "sim/base/catalog.hpp"
#include "sim/base/errors.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kCandidates = "candidates.";
constexpr std::size_t kMaxCandidates = 4096;

void declare_structure(Parameters& keys, Style& style) {
  keys.optional("loads.method", style.loads.method,
                "`tma`: an engine copies boxes. `async`: each thread copies (`cp.async`). `plain`: "
                "through registers, which `async` becomes with one stage or unaligned rows");
  keys.optional("loads.producer_warps", style.loads.producer_warps,
                "Extra warps that only load. 0: the computing warps issue the loads", {0, 16});
  keys.optional(
      "loads.fill_every_stage", style.loads.fill_every_stage,
      "Without a producer: all stages are fetched before the loop, rather than all but one");
  keys.optional("loads.stage_in_registers", style.loads.stage_in_registers,
                "With warp-level MMAs the registers count as a stage, so one buffer fewer");
  keys.optional(
      "matrix.method", style.matrix.method,
      "`async` (WGMMA) or `warp` (`mma.sync`), which `async` becomes where it cannot run");
  keys.optional("matrix.overlap", style.matrix.overlap,
                "One asynchronous MMA runs on while the next step starts");
  keys.optional("stores.method", style.stores.method, "`tma` or `plain`");
  keys.optional("stores.staging", style.stores.staging,
                "Results leave from registers, through the pipeline's shared memory, or through "
                "their own. A producer that runs on into the next tile needs `own`, and gets it");
  keys.optional("stores.staging_per_warp", style.stores.staging_per_warp,
                "Shared memory of each warp for `own`; a larger tile leaves in slices",
                {256, 0x1p24});
  keys.optional("bookkeeping", style.bookkeeping,
                "Shared memory besides the tiles. Absent: with TMA, 8 B for each stage's barriers",
                {0, 0x1p24});
  keys.optional("scratchpad.results_over_barriers", style.scratchpad.results_over_barriers,
                "A result that is staged in the pipeline's space takes that of its barriers too");
  keys.optional("scratchpad.padding", style.scratchpad.padding,
                "Added to every block's shared memory", {0, 0x1p24});
}

void declare_limits(Parameters& keys, StyleLimits& limits) {
  keys.optional("limits.powers_of_two", limits.powers_of_two,
                "Tile sizes and warps must be powers of two");
  keys.optional("limits.tile_m_multiple", limits.tile_m_multiple, "`tile_m` is a multiple of this",
                {1, 4096});
  keys.optional("limits.rows_per_warp", limits.rows_per_warp,
                "An open `warps` leaves each warp at least this much of `tile_m`, or is the "
                "fewest allowed",
                {0, 4096});
  keys.optional("limits.min_mma_k", limits.min_mma_k,
                "The least `tile_k`, or attention's `tile_n`; twice that for 8-bit operands",
                {0, 4096});
  keys.optional("limits.min_stages", limits.min_stages, "The fewest stages", {1, 64});
  keys.optional("limits.warps", limits.warps, "The allowed numbers of warps", {1, 64});
}

void declare_costs(Parameters& keys, Style& style) {
  StyleCosts& costs = style.costs;
  keys.optional("costs.setup", costs.setup, "A block's instructions before its first load")
      .fit_within("0 cycles", "10000 cycles");
  keys.optional("costs.step", costs.step,
                "The loop's own instructions and barriers, each step; in a GEMM, of each warpgroup")
      .fit_within("0 cycles", "2000 cycles");
  keys.optional("costs.address", costs.address,
                "The address and mask of a row that a thread loads, or the coordinates and barrier "
                "of a TMA load")
      .fit_within("0 cycles", "200 cycles");
  keys.optional("costs.awaited_load", costs.awaited_load,
                "How much longer an awaited load instruction holds the scratchpad")
      .fit_within("0 cycles", "8 cycles");
  keys.optional("costs.epilogue", costs.epilogue, "Addresses and barriers before a tile is stored")
      .fit_within("0 cycles", "10000 cycles");
  keys.optional("costs.convert", costs.convert, "Vector operations to convert and lay out a result",
                {0, 100})
      .fit_within("0.5", "64");
}

void declare_registers(Parameters& keys, RegisterStyle& registers) {
  keys.optional("registers.base", registers.base,
                "Registers a thread needs besides its tiles, for the estimate", {0, 255});
  keys.optional("registers.per_copy", registers.per_copy,
                "And for the addresses of each of its copies in a step", {0, 16});
  keys.optional("registers.per_sum", registers.per_sum,
                "And for the addresses that store its results, for each of its accumulators",
                {0, 4});
  keys.optional("registers.loaded_at_once", registers.loaded_at_once,
                "With plain loads and one stage, the part of a step's data that it holds", {0, 1});
  keys.optional("registers.fragments", registers.fragments,
                "With warp-level MMAs, the part that it holds of a step's operands, or of "
                "twice its accumulators if those are fewer",
                {0, 1});
  keys.optional("registers.squeeze", registers.squeeze,
                "The part of its registers that the compiler gives up to fit one more block",
                {0, 0.5});
  keys.optional("registers.launch_bound", registers.launch_bound,
                "The most registers of a thread whose accumulators take up to half as many",
                {16, 255});
  keys.optional("registers.producer_yields", registers.producer_yields,
                "Producer warps hand all but 32 registers to the others");
  keys.optional("registers.cold_spills", registers.cold_spills,
                "Words that the loop does not touch, which the compiler spills first", {0, 255})
      .fit_within("0", "64");
  keys.optional("registers.hot_spills", registers.hot_spills,
                "The part of the other spilled words that make a round trip each step. Attention "
                "reads all of them back, and writes this part of its data",
                {0, 1})
      .fit_within("0", "1");
}

void declare_lowering(Parameters& keys, const Lowering*& lowering) {
  keys.add(choice_key("lowering", lowering, "The kind of kernel", lowerings())).required = true;
}

// Another operation's key is no error here, but a warning when the style is used.
void read_choice(Tiling& tiling, const std::string& key, const Setting& value) {
  Parameters keys = kernel_parameters_of(tiling);
  if (keys.find(key) == nullptr) {
    for (const Operation& operation : operations()) {
      declare_foreign(keys, operation.tiling);
    }
  }
  keys.read_one(key, value);
}

// Every combination of one candidate entry's lists; its last key varies fastest.
std::vector<Tiling> expand(const Settings& entry, const Tiling& open) {
  std::vector<Tiling> tilings{open};
  for (const auto& [key, setting] : entry.values) {
    std::vector<Tiling> longer;
    for (const Tiling& partial : tilings) {
      for (const std::string& item : list_items(setting.text).value_or(std::vector{setting.text})) {
        read_choice(longer.emplace_back(partial), key, {item, setting.origin});
      }
      if (longer.empty() || longer.size() > kMaxCandidates) {
        throw InputError(fmt::format("{}: an entry of candidates must give from 1 to {} tilings.",
                                     setting.origin, kMaxCandidates));
      }
    }
    tilings = std::move(longer);
  }
  return tilings;
}

bool take_mark(Settings& entry, const std::string& key) {
  bool is_marked = false;
  if (const auto given = entry.values.extract(key)) {
    Parameters keys;
    keys.optional(key, is_marked, "");
    keys.read_one(given.key(), given.mapped());
  }
  return is_marked;
}

// Moves the `candidates.N.KEY` values out of `settings`.
void take_candidates(Settings& settings, Style& style) {
  std::map<Count, Settings> entries;
  std::erase_if(settings.values, [&](const auto& value) {
    const std::string_view path = value.first;
    const std::size_t dot = path.find('.', kCandidates.size());
    Count index = 0;
    if (!path.starts_with(kCandidates) || dot == std::string_view::npos ||
        !parse(path.substr(kCandidates.size(), dot - kCandidates.size()), index)) {
      return false;
    }
    entries[index].values.emplace(path.substr(dot + 1), value.second);
    return true;
  });
  std::vector<Tiling>& candidates = style.candidates;
  for (auto& [index, entry] : entries) {
    const bool tune_only = take_mark(entry, "tune_only");
    style.from_machine = take_mark(entry, "from_machine") || style.from_machine;
    if (entry.values.empty()) {
      continue;
    }
    const std::vector<Tiling> tilings = expand(entry, style.open_tiling());
    if (tune_only) {
      continue;
    }
    candidates.insert(candidates.end(), tilings.begin(), tilings.end());
    if (candidates.size() > kMaxCandidates) {
      throw InputError(fmt::format("{}: candidates are over the limit of {} tilings. List fewer.",
                                   settings.origin, kMaxCandidates));
    }
  }
}

void check(const Style& style) {
  const auto fail = [&](std::string_view key, std::string_view problem) {
    throw InputError(fmt::format("{}: {} {}", style.settings.origin_of(key), key, problem));
  };
  if (style.stores.method == CopyMethod::Async) {
    fail("stores.method", "must be tma or plain.");
  }
  if (style.stores.method == CopyMethod::Tma && style.stores.staging == Staging::None) {
    fail("stores.staging", "must be pipeline or own, since TMA stores from shared memory.");
  }
  if (style.lowering->check_style != nullptr) {
    try {
      style.lowering->check_style(style);
    } catch (const Refusal& refusal) {
      throw InputError(
          fmt::format("{}: {}", style.settings.origin_of(refusal.key()), refusal.what()));
    }
  }
}

}  // namespace

Style::Style() : Style(*lowerings().front()) {}

Style::Style(const Lowering& kind) : lowering(&kind), parts(kind.style) {}

Tiling Style::open_tiling() const {
  return {.parts = operation_of(*lowering).tiling};
}

Parameters own_parameters_of(Style& style) {
  Parameters keys;
  keys.optional("name", style.name, "Shown in results. Absent: the file's name");
  keys.optional("description", style.description, "One line for `tilesim list`");
  declare_lowering(keys, style.lowering);
  keys.optional("validated_dtypes", style.validated_dtypes,
                "Types for which this very file has been checked against hardware. Not inherited");
  keys.optional("fallback", style.fallback,
                "The style to use when the machine lacks TMA, rows are not aligned for it, or the "
                "schedule is not allowed");
  declare_structure(keys, style);
  declare_limits(keys, style.limits);
  declare_costs(keys, style);
  declare_registers(keys, style.registers);
  style.parts.declare(keys);
  return keys;
}

Parameters parameters_of(Style& style) {
  Parameters keys = own_parameters_of(style);
  for (const Lowering* other : lowerings()) {
    declare_foreign(keys, other->style);
  }
  return keys;
}

Style make_style(Settings settings) {
  const Lowering* lowering = lowerings().front();
  if (const auto given = settings.values.find("lowering"); given != settings.values.end()) {
    Parameters keys;
    declare_lowering(keys, lowering);
    keys.read_one(given->first, given->second);
  }
  Style style(*lowering);
  style.settings = settings;
  take_candidates(settings, style);
  parameters_of(style).read(settings);
  check(style);
  return style;
}

Style load_style(const std::string& name_or_path, const std::string& named_in) {
  return make_style(load_settings(FileKind::Style, name_or_path, named_in));
}

}  // namespace tilesim
