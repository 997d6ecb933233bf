#pragma once

#include <optional>
#include <vector>

#include "sim/ops/experts/routing.hpp"
#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/rowwise/row_function.hpp"
#include "sim/ops/style.hpp"

namespace tilesim {

// One device's part of a layer of experts. Each token has a slot for each of its `top_k` choices.
struct ExpertsKeys {
  // As the user gives them: m tokens of width k, and experts of width n.
  GemmKeys gemm;
  std::optional<Count> experts;
  Count top_k = 1;
  Count ep = 1;
  Routing routing;
  RowFunction function = RowFunction::GatedSilu;

  void declare(Parameters& keys) {
    constexpr Range kExperts{1, 65536};
    keys.required("m", gemm.m, "Tokens", kDimension);
    keys.required("n", gemm.n, "The inner width of an expert", {1, kDimension.high / 2});
    keys.required("k", gemm.k, "The width of a token", kDimension);
    keys.required("experts", experts, "The experts that tokens choose among", kExperts);
    keys.required("top_k", top_k, "How many each token chooses", kExperts);
    routing.declare(keys);
    keys.optional("ep", ep, "Devices that share the experts. The fullest one is timed", kExperts);
    keys.optional("groups", gemm.groups,
                  "The tokens of each of the device's experts, in place of `routing` and `ep`. "
                  "Without `experts`, tokens have chosen already",
                  {0, kDimension.high});
    keys.optional("function", function, "The activation");
    keys.optional("epilogue", gemm.epilogue, "`bias` and `dequantize`, for both GEMMs");
    keys.optional("a_scale_k", gemm.a_scale_k, "As in a GEMM", kDimension);
    keys.optional("b_scale_k", gemm.b_scale_k, "As in a GEMM", kDimension);
    keys.optional("b_scale_n", gemm.b_scale_n, "As in a GEMM", kDimension);
    keys.optional("zero_points", gemm.zero_points, "As in a GEMM");
  }
};

enum class SortPass { OneBlock, Parallel };
constexpr auto names_of(SortPass) {
  return std::array{"one_block", "parallel"};
}

// How a library arranges the launches round its two GEMMs.
struct ExpertsStyle {
  bool gathers = true;
  bool all_slots = false;
  std::vector<SortPass> sort{SortPass::Parallel};
  Count copies = 0;
  std::optional<Count> scaled_tile_m;
  Delay setup;
  double scaling = 3;

  void declare(Parameters& keys) {
    keys.optional("experts.gathers", gathers,
                  "The first GEMM gathers its tokens; otherwise a launch copies them into order");
    keys.optional("experts.all_slots", all_slots,
                  "Launches also pass over the slots of other devices' experts, which hold zeros");
    keys.optional("experts.sort", sort, "The launches that sort the slots by expert");
    keys.optional("experts.copies", copies, "Launches that only copy the layer's result", {0, 8})
        .fit_within("0", "8");
    keys.optional("experts.scaled_tile_m", scaled_tile_m,
                  "The tallest tile that `run` takes where the tokens have scales. Absent: any",
                  kTileSide);
    keys.optional("experts.setup", setup,
                  "What a block of a launch beside the GEMMs takes to start")
        .fit_within("0 cycles", "10000 cycles");
    keys.optional("experts.scaling", scaling,
                  "Operations for each element that find its group's scale and apply it", {0, 1000})
        .fit_within("1", "1000");
  }
};

inline const ExpertsKeys& experts_keys(const Workload& workload) {
  return workload.own<ExpertsKeys>();
}

}  // namespace tilesim
