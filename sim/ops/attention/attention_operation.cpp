#include "sim/ops/attention/attention_operation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/ops/attention/attention_problem.hpp"
#include "sim/ops/attention/split_keys.hpp"
#include "sim/ops/kernel_parts.hpp"

namespace tilesim {
namespace {

// With fewer new tokens than a prefill kernel's tile has rows, a decoding kernel may be faster.
constexpr Count kFewQueries = 128;

void check_attention(Workload& workload) {
  const AttentionKeys& keys = attention_keys(workload);
  if (keys.latent && keys.v_head_dim > keys.head_dim) {
    refuse_key("v_head_dim", "must be at most head_dim with latent: V is a part of K.");
  }
  if (*keys.q_heads % keys.kv_heads.value_or(1) != 0) {
    refuse_key("kv_heads", fmt::format("must divide q_heads, {}.", *keys.q_heads));
  }
  for (const auto& [key, lengths] :
       {std::pair{"seq_q", &keys.seq_q}, std::pair{"seq_kv", &keys.seq_kv}}) {
    if (lengths->size() != 1 && std::ssize(*lengths) != keys.batch_size()) {
      refuse_key(key, fmt::format("lists {} for a batch of {}. Give one length, or one a sequence.",
                                  counted(std::ssize(*lengths), "length"), keys.batch_size()));
    }
  }
  for (std::size_t index = 0; index < std::max(keys.seq_q.size(), keys.seq_kv.size()); ++index) {
    const Count queries = keys.seq_q[index % keys.seq_q.size()];
    if ((keys.causal || keys.window || keys.append) &&
        queries > keys.seq_kv[index % keys.seq_kv.size()]) {
      refuse_key("seq_q",
                 "must be at most seq_kv with causal, window or append: the queries are the last "
                 "tokens.");
    }
  }
}

Work attention_work(const Workload& workload) {
  Program program;
  const AttentionProblem problem(workload, program, false, 1, 1);
  return work_of(program);
}

std::string describe_attention(const Workload& workload) {
  const AttentionKeys& keys = attention_keys(workload);
  return fmt::format("{}attention, {}, {} on {} of {}, {} new of {} tokens, {}",
                     keys.causal ? "causal " : "", counted(keys.batch_size(), "sequence"),
                     counted(*keys.q_heads, "head"), keys.kv_heads.value_or(*keys.q_heads),
                     *keys.head_dim, describe_span(keys.seq_q), describe_span(keys.seq_kv),
                     name_of(workload.dtype));
}

std::string describe_attention_tiling(const Tiling& tiling) {
  std::vector<std::string> parts = describe_sizes(tiling);
  if (const std::optional<Count> partition = attention_tiling(tiling).partition) {
    parts.push_back("partition " + print(*partition));
  }
  if (attention_tiling(tiling).pre_load_v.value_or(false)) {
    parts.emplace_back("pre_load_v");
  }
  return joined(parts);
}

std::vector<std::string_view> prefill_or_decode(const Workload& workload) {
  const AttentionKeys& keys = attention_keys(workload);
  if (keys.is_decoding() || attention_tiling(workload.tiling).partition) {
    return {kDecodeLowering};
  }
  const Count queries = std::ranges::max(keys.seq_q);
  if (queries < kFewQueries && 2 * queries < std::ranges::max(keys.seq_kv) &&
      !workload.tiling.tile_m) {
    return {kPrefillLowering, kDecodeLowering};
  }
  return {kPrefillLowering};
}

// The generic styles have the overheads of a GPU's threads.
std::optional<std::string> style_without_threads(const Topology& topology,
                                                 const Workload& /*workload*/, const Style& style) {
  const Machine& machine = topology.machine;
  const std::string& lowering = style.lowering->name;
  if (machine.pe.registers || machine.settings.values.contains("styles." + lowering)) {
    return std::nullopt;
  }
  return "composite_" + lowering;
}

GpuStyles gpu_prefills(const Workload& workload) {
  return attention_keys(workload).latent ? GpuStyles{} : GpuStyles{"cudnn", {"cuda_attention"}};
}

GpuStyles gpu_decodes(const Workload& workload) {
  return {.tiled = {attention_keys(workload).latent ? "latent_decode" : "cuda_decode"}};
}

std::optional<std::string> attention_mismatch(const Machine& machine, const Workload& workload,
                                              const Style& style) {
  const AttentionKeys& keys = attention_keys(workload);
  const Dtype cache = workload.dtype_of_b();
  return tma_mismatch(machine, style,
                      {size_of(workload.dtype) * *keys.head_dim, size_of(cache, *keys.head_dim),
                       size_of(cache, keys.value_dim())});
}

std::optional<Setting> variant_in_fp8(const Machine& /*machine*/, const Workload& workload,
                                      const Style& style) {
  const std::string& name = attention_style(style).fp8_variant;
  if (name.empty() || workload.dtype != Dtype::Fp8 ||
      !chosen_keys(workload.tiling, kernel_parameters_of).empty()) {
    return std::nullopt;
  }
  return Setting{name, style.settings.origin_of("variants.fp8")};
}

// The candidate that a library's own table picks for the workload; all of them if it has no table.
std::vector<Tiling> dispatched(const TilingRequest& request) {
  const Style& style = request.style;
  const AttentionKeys& keys = attention_keys(request.workload);
  const AttentionStyle& table = attention_style(style);
  const std::size_t entries = std::min(table.head_dims.size(), style.candidates.size());
  for (std::size_t entry = 0; entry < entries; ++entry) {
    if (*keys.head_dim <= table.head_dims[entry]) {
      Tiling tiling = style.candidates[entry];
      const auto replace_if = [&](bool applies, const std::vector<Count>& tile_n) {
        applies = applies && entry < tile_n.size();
        tiling.tile_n = applies ? tile_n[entry] : tiling.tile_n;
        return applies;
      };
      replace_if(keys.causal, table.causal_tile_n);
      replace_if(keys.window.has_value(), table.window_tile_n);
      const Count band = kWarpsPerGroup * kRowsPerWarp;
      if (replace_if(!keys.window && keys.packed_rows() <= band, table.short_tile_n)) {
        tiling.tile_m = band;
        tiling.warps = kWarpsPerGroup;
      }
      return {split_if_few_blocks(request, entry, tiling)};
    }
  }
  return style.candidates;
}

std::vector<Tiling> listed_candidates(const TilingRequest& request) {
  const AttentionKeys& keys = attention_keys(request.workload);
  const Tiling& given = request.workload.tiling;
  return merged_tilings(request, given, dispatched(request), [&](Tiling& tiling) {
    auto& own = tiling.own<AttentionTiling>();
    // Once its tiles and stages are given, a workload names one kernel.
    if (given.tile_m && given.tile_n && given.stages) {
      own.pre_load_v = attention_tiling(given).pre_load_v;
    }
    if (request.style.lowering->name == kDecodeLowering && !attention_tiling(given).partition) {
      // Where warps take keys in turn, a partition is whole turns.
      const Count turn = attention_style(request.style).warps_split_keys
                             ? ceil_div(*tiling.tile_n, *tiling.warps)
                             : 1;
      const Count longest = round_up(std::ranges::max(keys.seq_kv), turn);
      if (!own.partition && attention_style(request.style).balances_keys) {
        own.partition = balanced_partition(request, tiling);
      }
      own.partition = std::min(own.partition.value_or(longest), longest);
    }
  });
}

std::vector<Tiling> mapped_candidates(const TilingRequest& request, Breadth breadth) {
  return map_attention(
      request, breadth,
      takes_tiles_from_machine(request) ? std::vector<Tiling>{} : listed_candidates(request));
}

std::vector<Tiling> listed_tune_space(const TilingRequest& request) {
  // A library picks one tile by its table, and a tuner would try the others too.
  Style wider = with_all_candidates(request.style);
  wider.parts.get<AttentionStyle>().head_dims.clear();
  std::vector<Tiling> listed = widened_tilings(request, wider);
  const auto says = [](const Tiling& one) { return attention_tiling(one).pre_load_v.has_value(); };
  if (std::ranges::none_of(listed, says)) {
    return listed;
  }
  // A tiling that leaves `pre_load_v` out is the same kernel as one that turns it off.
  std::vector<Tiling> tilings;
  for (Tiling& tiling : listed) {
    std::optional<bool>& pre_load_v = tiling.own<AttentionTiling>().pre_load_v;
    pre_load_v = pre_load_v.value_or(false);
    add_if_new(tilings, tiling);
  }
  return tilings;
}

KernelTraits attention_traits(const Workload& workload, const Style& /*style*/,
                              const Tiling& /*tiling*/) {
  const AttentionKeys& keys = attention_keys(workload);
  return {.independent_blocks = true,
          .reads_all_inputs = !keys.window,
          .depth = keys.head_dim,
          .reads = {"pe.scratchpad.with_cache"}};
}

std::optional<std::string> attention_verdict(const std::vector<TunedRow>& ranked) {
  const TunedRow& best = ranked.front();
  Count partition = 0;
  Count queries = 0;
  if (!parse(best.cell("partition"), partition) ||
      (parse(best.cell("seq_q"), queries) && queries >= kFewQueries)) {
    return fmt::format("Prefill blocks: {} queries by {} keys.", best.cell("tile_m"),
                       best.cell("tile_n"));
  }
  Count longest = 1;
  for (const std::string& item : split(best.cell("seq_kv"), "[],; ")) {
    Count length = 0;
    longest = std::max(longest, parse(item, length) ? length : 0);
  }
  if (best.cell("placement_kv").find(name_of(Sharding::RowWise)) != std::string_view::npos) {
    return "Decoding: the tokens are shared among PEs, whose results are then merged.";
  }
  if (partition >= longest) {
    return "Decoding: one pass over the tokens beats any partition.";
  }
  return fmt::format("Decoding: partitions of {} tokens, {} of them, then a merge.",
                     with_commas(partition), with_commas(ceil_div(longest, partition)));
}

}  // namespace

Operation attention_operation() {
  const Lowering prefill{.name = std::string(kPrefillLowering),
                         .lower = lower_attention,
                         .default_style = "generic_attention",
                         .gpu_styles = gpu_prefills,
                         .style = Parts::of<AttentionStyle>(),
                         .needs = {"tile_m", "tile_n", "stages", "warps"},
                         .mismatch = attention_mismatch,
                         .variant = variant_in_fp8,
                         .candidates = mapped_or<mapped_candidates, listed_candidates>,
                         .tune_space = both_breadths_or<mapped_candidates, listed_tune_space>,
                         .traits = attention_traits,
                         .describe = describe_attention_tiling};
  Lowering decode = prefill;
  decode.name = kDecodeLowering;
  decode.lower = lower_decode;
  decode.default_style = "generic_decode";
  decode.gpu_styles = gpu_decodes;
  return {.name = "attention",
          .keys = Parts::of<AttentionKeys>(),
          .lowerings = {prefill, decode},
          .work = attention_work,
          .describe = describe_attention,
          .reference = expect_attention,
          .tiling = Parts::of<AttentionTiling, AttentionPlacement>(),
          .shared_keys = {"b_dtype", "stages"},
          .check = check_attention,
          .default_lowerings = prefill_or_decode,
          .substitute = style_without_threads,
          .verdict = attention_verdict,
          .packed_keys = {"b_dtype"}};
}

}  // namespace tilesim
