#include "sim/ops/gemm/gemm_loads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_style.hpp"

namespace tilesim {
namespace {

constexpr Bytes kLine{128};

// With a swizzled layout, both operands are fetched in strips as wide as tile_k.
std::optional<Bytes> swizzle_of(const KernelRequest& request) {
  const GemmStyle::Limits& limits = gemm_style(request.style).limits;
  const Style& style = request.style;
  const Workload& workload = request.workload;
  const Count tile_k = *request.tiling.tile_k;
  if (limits.transpose_b_unless_16_bit && !gemm_keys(workload).transpose_b &&
      size_of(workload.dtype_of_b()) != size_of(Dtype::F16)) {
    throw Refusal("transpose_b", fmt::format("{} needs transpose_b: 1 for a B of {}.", style.name,
                                             name_of(workload.dtype_of_b())));
  }
  if (limits.swizzles.empty()) {
    return std::nullopt;
  }
  const Bytes width = size_of(workload.dtype, tile_k);
  if (std::ranges::count(limits.swizzles, width.count()) == 0) {
    throw Refusal("tile_k", fmt::format("tile_k spans {} B; {} needs one of {}.", width.count(),
                                        style.name, print_value(limits.swizzles)));
  }
  if (*request.tiling.tile_n % tile_k != 0) {
    throw Refusal("tile_n", fmt::format("{} needs tile_n to be a multiple of tile_k.", style.name));
  }
  return width;
}

bool is_awaited(const KernelRequest& request) {
  return std::ranges::count(gemm_style(request.style).loads.awaited_stages, request.tiling.stages) >
         0;
}

// A thread works out an address and a mask for each of its loads, except along a row of B, where
// it reuses them from one line to the next.
Cycles addressing(const KernelRequest& request, const CopySpec& load, Bytes row, Operand operand) {
  const Cycles each = request.cycles(request.style.costs.address);
  if (load.method == CopyMethod::Tma) {
    // Without a ring, each copy's barrier is set up and then taken down.
    return loads_in_turn(request) ? each + request.cycles(gemm_style(request.style).costs.stage) * 2
                                  : each;
  }
  const Bytes addressed = (operand == Operand::B ? std::min(row, kLine) : row) * load.box.rows;
  return each * (addressed.real() / (load.access * request.threads()).real());
}

// The loop's own instructions are counted with A's load.
double instructions(const KernelRequest& request, const CopySpec& load, Bytes row, Operand operand,
                    MmaMethod mmas) {
  const GemmStyle::Costs& costs = gemm_style(request.style).costs;
  const double descriptors = mmas == MmaMethod::Async ? costs.descriptor_instructions : 0;
  const double loop = operand == Operand::A ? costs.loop_instructions + descriptors : 0;
  const double accesses = (row * load.box.rows).real() / load.access.real();
  return loop * real(*request.tiling.warps) +
         costs.load_instructions * accesses / real(request.machine().pe.warp_size);
}

}  // namespace

CopySpec operand_load(const KernelRequest& request, const Program& program, Operand operand,
                      CopySpec plain, MmaMethod mmas) {
  const Style& style = request.style;
  const Tensor& tensor = program.tensors[plain.tensor];
  Bytes row = tensor.bytes_of(plain.box.columns);
  CopySpec load = plain;
  if (gemm_style(style).loads.word_an_element && is_packed(tensor.dtype)) {
    // The port and the scratchpad take each word once for every element in it.
    const PeSpec& pe = request.machine().pe;
    const Bytes packed = std::exchange(row, size_of(Dtype::I32, plain.box.columns));
    load.passes = static_cast<int>(ceil_div(row.count(), pe.dma.request.count()) /
                                   ceil_div(packed.count(), pe.dma.request.count()));
    load.holds_scratchpad =
        Cycles((row.real() / packed.real() - 1) * (load.access * pe.warp_size).real() *
               pe.scratchpad.async_fill_cost / pe.scratchpad.bandwidth.per_cycle(pe.clock));
  }
  if (loads_by_element(request, tensor)) {
    load.access = size_of(tensor.dtype);
  }
  load.segment = swizzle_of(request);
  load.wraps = gemm_style(style).loads.wrap_edges;
  load.addressing = addressing(request, load, row, operand);
  load.instructions = instructions(request, load, row, operand, mmas);
  if (load.method != CopyMethod::Async) {
    return load;
  }
  if (mmas == MmaMethod::Warp && gemm_style(style).loads.point == LoadPoint::WithinMma) {
    load.issue = Issue::Interleaved;
  } else if (is_awaited(request)) {
    load.issue = Issue::Awaited;
    if (operand == Operand::B && mmas == MmaMethod::Async) {
      load.holds_scratchpad += request.cycles(style.costs.awaited_load);
    }
  }
  return load;
}

bool loads_by_element(const KernelRequest& request, const Tensor& tensor) {
  return tensor.extent.columns % gemm_style(request.style).loads.row_multiple != 0;
}

bool loads_in_turn(const KernelRequest& request) {
  const Tiling& tiling = request.tiling;
  const LoadStyle& loads = request.style.loads;
  return tiling.stages == 1 && loads.producer_warps == 0 &&
         gemm_tiling(tiling).cluster().area() == 1 &&
         *tiling.tile_m * *tiling.tile_n <=
             gemm_style(request.style).loads.in_turn_up_to * request.threads();
}

double warpgroups(const KernelRequest& request) {
  return real(ceil_div(*request.tiling.warps, kWarpsPerGroup));
}

}  // namespace tilesim
