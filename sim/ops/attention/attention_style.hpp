#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sim/ops/style.hpp"

namespace tilesim {

inline constexpr std::string_view kPrefillLowering = "attention";
inline constexpr std::string_view kDecodeLowering = "decode";

enum class Persistence { None, Static, Balanced, Dynamic };
constexpr auto names_of(Persistence) {
  return std::array{"none", "static", "balanced", "dynamic"};
}

// How an attention or decoding kernel is built.
struct AttentionStyle {
  bool separate_diagonal = false;
  bool longest_first = false;
  bool warps_split_rows = false;
  bool warps_split_keys = false;
  bool heads_fastest = false;
  std::optional<Bytes> causal_section;
  bool queries_first = false;
  bool sums_each_step = false;
  bool alternate_loads = false;
  bool ping_pong = false;
  bool promotes_fp8 = false;
  bool scans_lengths = false;
  bool gathers_pages = false;
  Persistence persistent = Persistence::None;
  Count merge_rows = 16;
  std::optional<Count> merge_columns;
  bool always_merge = false;
  std::vector<Count> head_dims;
  std::vector<Count> causal_tile_n;
  std::vector<Count> window_tile_n;
  std::vector<Count> short_tile_n;
  bool balances_keys = false;
  std::string fp8_variant;
  std::vector<Count> split_tile_n;
  Count split_tile_m = 64;
  Delay first_fetch;
  Delay next_task;
  Delay merge_step;
  Delay merge_end;
  double softmax = 3.5;
  Delay exchange;
  Delay score_wait;
  Delay fragment_wait;
  Delay reload;
  Delay combine;
  double step_instructions = 0;
  double finish_parts = 2;
  Count row_words = 5;
  Count masked_row_words = 4;
  Count fragment_words = 24;

  void declare(Parameters& keys) {
    keys.optional("attention.separate_diagonal", separate_diagonal,
                  "Masked steps run in a second loop, which fills and drains on its own");
    keys.optional("attention.longest_first", longest_first,
                  "Each head's last query tiles, which have the most causal work, start first");
    keys.optional("attention.warps_split_rows", warps_split_rows,
                  "With warp-level MMAs and `tile_m` below `head_dim`, all warps share each row");
    keys.optional(
        "attention.warps_split_keys", warps_split_keys,
        "With warp-level MMAs, each warp keeps Q and its own sums, and takes its own keys");
    keys.optional("attention.heads_fastest", heads_fastest,
                  "Blocks go through the heads that share a KV head before the next query tile");
    keys.optional("attention.causal_section", causal_section,
                  "Under a causal mask, as many heads as have this much K and V go through their "
                  "query tiles together",
                  {1, 0x1p40});
    keys.optional("attention.queries_first", queries_first,
                  "Without a producer: Q arrives before the first K and V are asked for");
    keys.optional("attention.sums_each_step", sums_each_step,
                  "A row's lanes add up their sums in every step, rather than once at the end");
    keys.optional("attention.alternate_loads", alternate_loads,
                  "With one stage: V loads during QK, and the next K during softmax and PV");
    keys.optional("attention.ping_pong", ping_pong,
                  "With a producer: warpgroups take turns to issue a QK and the PV of the step "
                  "before, and run softmax in between");
    keys.optional("attention.promotes_fp8", promotes_fp8,
                  "In fp8, each PV has accumulators of its own, which threads add to the sums");
    keys.optional("attention.persistent", persistent,
                  "With a producer, blocks may stay. `static`: they take query tiles in turn. "
                  "`balanced`: the tiles are dealt out beforehand, by their steps. `dynamic`: each "
                  "takes the next that is left");
    keys.optional("attention.scans_lengths", scans_lengths,
                  "A producer finds each task's sequence by adding up the lengths, a warp's worth "
                  "at a time, from where it found the last");
    keys.optional("attention.gathers_pages", gathers_pages,
                  "Threads look up where each row lies, at `costs.address` each, so a tile is one "
                  "copy whatever the `page_size`");
    keys.optional("attention.merge_rows", merge_rows, "Partitions that the merge fetches at once",
                  {1, 1024});
    keys.optional("attention.merge_columns", merge_columns,
                  "The columns of a head that one block of the merge takes. Absent: all",
                  {1, 4096});
    keys.optional("attention.always_merge", always_merge,
                  "Decoding launches the merge even for one partition");
    declare_table(keys);
    declare_costs(keys);
    declare_registers(keys);
  }

  void declare_table(Parameters& keys) {
    keys.optional(
        "attention.head_dims", head_dims,
        "A library's table: the first candidate is the only one up to the first `head_dim` "
        "here, and so on. Past the last, all compete",
        {1, 4096});
    keys.optional("attention.causal_tile_n", causal_tile_n,
                  "What replaces the `tile_n` of each of those candidates under a causal mask",
                  {1, 4096});
    keys.optional("attention.window_tile_n", window_tile_n, "What replaces it under a window",
                  {1, 4096});
    keys.optional("variants.fp8", fp8_variant,
                  "The style of a library's other kernels for this type, where the tiling is open. "
                  "Not inherited");
    keys.optional("attention.short_tile_n", short_tile_n,
                  "In decoding without a window, one warpgroup takes all the rows of a KV head if "
                  "it can. This is then the `tile_n` of each of those candidates",
                  {1, 4096});
    keys.optional("attention.balances_keys", balances_keys,
                  "In decoding, an open `partition` gives every PE about as many tiles of keys, by "
                  "FlashAttention-3's rule. Otherwise it is all the keys");
    keys.optional("attention.split_tile_n", split_tile_n,
                  "With too few blocks, the library splits the keys among more, and merges the "
                  "results. This is then the `tile_n` of each of those candidates",
                  {1, 4096});
    keys.optional("attention.split_tile_m", split_tile_m, "And this their `tile_m`", {1, 4096});
  }

  void declare_costs(Parameters& keys) {
    keys.optional("costs.first_fetch", first_fetch,
                  "For each accumulator of a thread, a block's first fetch of the unrolled code")
        .fit_within("0 cycles", "200 cycles");
    keys.optional("costs.next_task", next_task,
                  "A persistent block's producer takes its next task, and tells the others")
        .fit_within("0 cycles", "10000 cycles");
    keys.optional("costs.merge_step", merge_step,
                  "The reductions of a step of the merge of partitions")
        .fit_within("0 cycles", "4000 cycles");
    keys.optional("costs.merge_end", merge_end,
                  "What a block of that merge spends outside its loop")
        .fit_within("0 cycles", "4000 cycles");
    keys.optional("costs.fragment_wait", fragment_wait,
                  "With warp-level MMAs and no registers to spare: a warp's wait for a fragment "
                  "of each operand")
        .fit_within("0 cycles", "40 cycles");
    keys.optional("costs.reload", reload,
                  "A thread's wait for each word of a spilled address that a step reads back")
        .fit_within("0 cycles", "80 cycles");
    keys.optional(
            "costs.combine", combine,
            "Where warps split the keys: folding in one warp's part of a thread's pair of results")
        .fit_within("20 cycles", "400 cycles");
    keys.optional("costs.step_instructions", step_instructions,
                  "Where warps split the keys: the issue slots that a warp takes from others "
                  "during `costs.step`",
                  {0, 10000});
    keys.optional(
            "costs.score_wait", score_wait,
            "For each of its scores, how long a thread waits for its own earlier instructions")
        .fit_within("0 cycles", "8 cycles");
    keys.optional("costs.softmax", softmax, "Vector operations a score, besides its exp2", {0, 100})
        .fit_within("3", "12");
    keys.optional("costs.exchange", exchange,
                  "Shared-memory time for each row of each warp, when warps split a softmax row")
        .fit_within("0 cycles", "4 cycles");
    keys.optional("costs.finish_parts", finish_parts,
                  "Where warps split the keys: dividing and storing a pair of results takes as "
                  "long as folding in this many parts",
                  {0, 100})
        .fit_within("0", "8");
  }

  void declare_registers(Parameters& keys) {
    keys.optional("registers.per_row", row_words,
                  "Without TMA: an attention thread's registers for the statistics of each row",
                  {0, 64});
    keys.optional("registers.per_masked_row", masked_row_words,
                  "And for its bounds, under a causal mask", {0, 64});
    keys.optional("registers.for_fragments", fragment_words,
                  "And for the fragments of warp-level MMAs, with their addresses", {0, 255});
  }
};

inline const AttentionStyle& attention_style(const Style& style) {
  return style.own<AttentionStyle>();
}

}  // namespace tilesim
