#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/ops/gemm/tile_family.hpp"
#include "sim/ops/style.hpp"
#include "sim/schedule/tile_order.hpp"

namespace tilesim {

inline constexpr std::string_view kCompositeLowering = "composite_gemm";

constexpr auto names_of(GroupAxis) {
  return std::array{"m", "n"};
}

enum class LoadPoint { AfterMma, BeforeMma, WithinMma };
constexpr auto names_of(LoadPoint) {
  return std::array{"after_product", "before_product", "within_product"};
}

enum class ResultRoom { Any, Bands, Whole };
constexpr auto names_of(ResultRoom) {
  return std::array{"any", "bands", "whole"};
}

struct ScheduleStyle {
  std::vector<Schedule> allowed{Schedule::DataParallel, Schedule::Persistent, Schedule::SplitK,
                                Schedule::StreamK};
  std::vector<Dtype> atomic_fixup_dtypes;
  bool separate_launch = false;
  bool downwards = false;
  GroupAxis group_axis = GroupAxis::M;
  Count group = 8;

  void declare(Parameters& keys) {
    keys.optional("schedule.allowed", allowed, "The first is the default");
    keys.optional("schedule.atomic_fixup_dtypes", atomic_fixup_dtypes,
                  "Output types whose default fix-up is `atomic`; the others' is `workspace`");
    keys.optional("schedule.separate_launch", separate_launch,
                  "Stream-K leaves the tiles that it does not split to a second launch");
    keys.optional(
        "schedule.downwards", downwards,
        "Stream-K walks each part's k-steps from its end, which keeps blocks near the same k");
    keys.optional("schedule.group_axis", group_axis, "The axis of the default tile order");
    keys.optional("schedule.group", group, "Its group", {1, 0x1p30});
  }
};

// What only a GEMM's style says. Most of these keys stand in sections that all styles have.
struct GemmStyle {
  struct Loads {
    bool wrap_edges = false;
    bool peel_last_step = false;
    bool past_the_end = false;
    bool word_an_element = false;
    Count in_turn_up_to = 0;
    Count row_multiple = 1;
    LoadPoint point = LoadPoint::AfterMma;
    std::vector<Count> awaited_stages;
  } loads;

  struct Matrix {
    bool swap_short_m = false;
    Count accumulator_stages = 0;
    bool pairs = false;
    std::optional<Count> slice_k;
    bool transposes_by_element = false;
    std::vector<Count> serialised_stages;
    bool serialised_in_clusters = false;
    std::optional<Count> serialised_tile_n;
  } matrix;

  struct Limits {
    bool whole_tiles = false;
    std::vector<Count> swizzles;
    bool transpose_b_unless_16_bit = false;
  } limits;

  struct Costs {
    Delay stage;
    Delay cluster_sync;
    Delay fixup;
    Delay slice;
    Delay refill_fence;
    double loop_instructions = 0;
    double descriptor_instructions = 0;
    double load_instructions = 0;
    double unpack = 1.125;
    double scale = 0.5;
    double promote = 1;
    double group = 0;
    double around_product = 0;
  } costs;

  ScheduleStyle schedule;
  TileFamily family;
  std::map<Dtype, std::string> variants;
  std::string scaled_variant;
  std::string unpacking_variant;
  ResultRoom result_room = ResultRoom::Any;

  void declare(Parameters& keys) {
    keys.optional("loads.wrap_edges", loads.wrap_edges,
                  "Rows and columns past the edge wrap around and load, rather than being masked");
    keys.optional("loads.peel_last_step", loads.peel_last_step,
                  "In a launch of whole tiles, the last step loads after the pipeline has drained");
    keys.optional("loads.past_the_end", loads.past_the_end,
                  "The loop issues its loads beyond the last step too, masked");
    keys.optional("loads.word_an_element", loads.word_an_element,
                  "Threads load the whole word that holds each 4-bit element, and what they unpack "
                  "goes back through the scratchpad");
    keys.optional(
        "loads.in_turn_up_to", loads.in_turn_up_to,
        "With one stage and at most this many accumulators a thread, B is asked for only once A "
        "has come",
        {0, 65536});
    keys.optional("loads.row_multiple", loads.row_multiple,
                  "Rows of any other length than a multiple of this load an element at a time, "
                  "since the compiler cannot tell how they are aligned",
                  {1, 4096});
    keys.optional("loads.point", loads.point,
                  "Where in a step of warp-level MMAs the loads are issued. Only "
                  "`within_product` hides their instructions");
    keys.optional("loads.awaited_stages", loads.awaited_stages,
                  "Stage counts at which the compiler reuses the loads' address registers, so that "
                  "a warp waits until the port has taken each load",
                  {1, 64});
    keys.optional("matrix.swap_short_m", matrix.swap_short_m,
                  "A tile whose rows do not fill whole asynchronous MMAs is computed transposed");
    keys.optional("matrix.accumulator_stages", matrix.accumulator_stages,
                  "With a producer and tensor memory: one more warp issues the MMAs, into up to "
                  "this many accumulators in turn, and `warps` only write tiles out. 0: they do "
                  "both",
                  {0, 16});
    keys.optional("matrix.pairs", matrix.pairs,
                  "With `pe.matrix.pairs`: two blocks of a cluster that share B, or A in a "
                  "transposed product, each keep half of it");
    keys.optional("matrix.slice_k", matrix.slice_k,
                  "A factor is unpacked into registers this much of k at a time, while the "
                  "asynchronous MMAs of the slice before run. Absent: a step at a time",
                  kTileSide);
    keys.optional("matrix.transposes_by_element", matrix.transposes_by_element,
                  "A tile that is not K-major is transposed by storing each element on its own");
    keys.optional(
        "matrix.serialised_stages", matrix.serialised_stages,
        "Stage counts at which the compiler waits after every asynchronous instruction, if "
        "tile_m is at least twice tile_k",
        {1, 64});
    keys.optional("matrix.serialised_in_clusters", matrix.serialised_in_clusters,
                  "Whether it always does so in a cluster");
    keys.optional("matrix.serialised_tile_n", matrix.serialised_tile_n,
                  "With several warpgroups, the `tile_n` from which it always does so", kTileSide);
    schedule.declare(keys);
    keys.optional("limits.whole_tiles", limits.whole_tiles,
                  "Tiles, clusters and groups must divide the shape");
    keys.optional("limits.swizzles", limits.swizzles,
                  "The bytes that `tile_k` may span; `tile_n` is then a multiple of `tile_k`",
                  {1, 4096});
    keys.optional("limits.transpose_b_unless_16_bit", limits.transpose_b_unless_16_bit,
                  "A B that is not 16-bit must be transposed");
    keys.optional("costs.stage", costs.stage, "A warpgroup's set-up of one stage and its barrier")
        .fit_within("0 cycles", "500 cycles");
    keys.optional("costs.cluster_sync", costs.cluster_sync,
                  "Without a producer: the fence before each cluster barrier")
        .fit_within("0 cycles", "1000 cycles");
    keys.optional("costs.fixup", costs.fixup, "Rearranging one partial tile for a fix-up")
        .fit_within("0 cycles", "6000 cycles");
    keys.optional("costs.slice", costs.slice,
                  "A warp's waits for its own loads and instructions as it unpacks one slice. "
                  "Other warpgroups work meanwhile")
        .fit_within("0 cycles", "500 cycles");
    keys.optional("costs.refill_fence", costs.refill_fence,
                  "The fence between the warps' own reads of a stage and the TMA that refills it")
        .fit_within("0 cycles", "500 cycles");
    keys.optional("costs.loop_instructions", costs.loop_instructions,
                  "A GEMM thread's instructions each step, besides its loads and MMAs", {0, 10000})
        .fit_within("0", "400");
    keys.optional("costs.descriptor_instructions", costs.descriptor_instructions,
                  "Those that it adds to describe the operands of asynchronous MMAs", {0, 1000});
    keys.optional("costs.load_instructions", costs.load_instructions,
                  "Its instructions for the address and mask of each load", {0, 1000});
    keys.optional("costs.unpack", costs.unpack,
                  "Operations that widen one element of a 4-bit or scaled factor. The default is a "
                  "shift, four masks and four paired subtractions for a word of eight",
                  {0, 100});
    keys.optional("costs.scale", costs.scale,
                  "Those that then apply its scale. The default is a paired multiplication",
                  {0, 100});
    keys.optional("costs.group", costs.group,
                  "Those that fetch the scale and zero point of a group that is unpacked",
                  {0, 1000});
    keys.optional("costs.promote", costs.promote,
                  "Those that scale one element of a product and add it to the accumulator",
                  {0, 100});
    keys.optional("costs.around_product", costs.around_product,
                  "A thread's other instructions for each product that it scales", {0, 1000});
    family.declare(keys);
    for (const Dtype dtype : {Dtype::Fp8, Dtype::I8, Dtype::Tf32}) {
      keys.optional("variants." + std::string(name_of(dtype)), variants[dtype],
                    "The style of a library's other kernels for this type, where the tiling is "
                    "open, nothing is scaled and there is no tensor memory. Not inherited");
    }
    keys.optional("variants.scaled", scaled_variant,
                  "The style of this kernel's loop for products that are scaled, with any tiling. "
                  "Not inherited");
    keys.optional("variants.unpacking", unpacking_variant,
                  "The same for a B that is unpacked, beside an A that is not");
    keys.optional("scratchpad.results", result_room,
                  "The room that threads need to pass a result through the pipeline's space: `any` "
                  "will do; a band of rows from each warp; or the `whole` tile");
  }
};

inline const GemmStyle& gemm_style(const Style& style) {
  return style.own<GemmStyle>();
}

}  // namespace tilesim
