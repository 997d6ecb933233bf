#include "sim/ops/gemm/dequantisation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/gemm/gemm_style.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {
namespace {

// The microscaling formats have a scale of one byte for at most this many elements.
constexpr Count kLargestMicroBlock = 32;

bool is_micro(const Scales& scales, Dtype element) {
  return scales.depth <= kLargestMicroBlock && scales.width == 1 && !is_integer(element) &&
         size_of(element) == Bytes(1);
}

}  // namespace

Extent Scales::box(Count tile_k, Count side, Count unit) const {
  return {ceil_div(tile_k + depth - std::gcd(unit, depth), depth),
          ceil_div(side + width - 1, width)};
}

std::array<Scales, 2> scales_of(const Workload& workload) {
  const GemmKeys& gemm = gemm_keys(workload);
  const auto typed = [&](Scales scales, Dtype element) {
    if (is_micro(scales, element)) {
      scales.dtype = Dtype::Fp8;
    } else if (size_of(workload.dtype) == size_of(Dtype::F16)) {
      scales.dtype = workload.dtype;
    }
    return scales;
  };
  const Dtype b = workload.dtype_of_b();
  return {typed({.depth = gemm.a_scale_k.value_or(scale_block_of(workload.dtype))}, workload.dtype),
          typed({.depth = gemm.b_scale_k.value_or(scale_block_of(b)),
                 .width = gemm.b_scale_n.value_or(1),
                 .zero_points = gemm.zero_points},
                b)};
}

bool has_scales(const Workload& workload) {
  const auto [a, b] = scales_of(workload);
  return a || b;
}

void check_scales(const Workload& workload) {
  const auto [a, b] = scales_of(workload);
  for (const auto& [key, scales, dtype] : {std::tuple{"a_scale_k", a, workload.dtype},
                                           std::tuple{"b_scale_k", b, workload.dtype_of_b()}}) {
    if (const Count block = scale_block_of(dtype); block > 0 && scales.depth != block) {
      refuse_key(key, fmt::format("is {}, but {} has a scale for every {} elements. Remove it, or "
                                  "use fp4.",
                                  scales.depth, name_of(dtype), block));
    }
  }
  if (!b && (b.width > 1 || b.zero_points)) {
    refuse_key(b.zero_points ? "zero_points" : "b_scale_n", "needs scales of B. Set b_scale_k.");
  }
  if (b.zero_points && !is_integer(workload.dtype_of_b())) {
    refuse_key("zero_points", fmt::format("needs an integer B, not {}. Remove it, or set b_dtype.",
                                          name_of(workload.dtype_of_b())));
  }
}

Dequantisation::Dequantisation(const Workload& workload, const Machine& machine, const Style& style)
    : dtype(machine.pe.matrix.native(common_dtype(workload.dtype, workload.dtype_of_b()))) {
  const std::array types{element_of(workload.dtype), element_of(workload.dtype_of_b())};
  is_needed = has_scales(workload) || std::ranges::any_of(types, is_packed);
  if (!is_needed) {
    return;
  }
  const std::array<Scales, 2> scales = scales_of(workload);
  const GemmStyle::Costs& costs = gemm_style(style).costs;
  // Such a unit also takes fp4 beside fp8.
  const bool by_unit = machine.pe.matrix.native(Dtype::Fp4) == Dtype::Fp4 &&
                       is_micro(scales[0], types[0]) && is_micro(scales[1], types[1]);
  int varying = 0;
  for (std::size_t side = 0; side < factors.size(); ++side) {
    Factor& factor = factors[side];
    factor.scales = scales[side];
    factor.unpacks = !by_unit && (types[side] != dtype || factor.scales.zero_points);
    factor.operations = factor.unpacks ? costs.unpack : 0;
    if (!factor.scales) {
      continue;
    }
    if (by_unit) {
      factor.point = ScalePoint::MatrixUnit;
    } else if (factor.unpacks && !is_integer(dtype)) {
      factor.point = ScalePoint::Unpacking;
      factor.operations += costs.scale + costs.group / real(factor.scales.depth);
    } else {
      factor.point = ScalePoint::Product;
      product_depth = std::gcd(product_depth, factor.scales.depth);
      varying += factor.scales.width == 1 ? 1 : 0;
    }
  }
  if (scales_products()) {
    // A scale that many columns share is folded into the rows' scales. An integer is converted.
    operations_a_sum = std::max<double>(costs.promote, varying) + (is_integer(dtype) ? 1 : 0);
  }
}

Count Dequantisation::mma_depth(Count tile_k, Count unit) const {
  return scales_products() ? std::gcd(unit, product_depth) : tile_k;
}

double Dequantisation::unpacking(Extent tile, Count tile_k) const {
  return (factors[0].operations * real(tile.rows) + factors[1].operations * real(tile.columns)) *
         real(tile_k);
}

double Dequantisation::scaling(Extent tile, Count tile_k, Count unit) const {
  return operations_a_sum * real(tile.area()) * real(tile_k / mma_depth(tile_k, unit));
}

}  // namespace tilesim
