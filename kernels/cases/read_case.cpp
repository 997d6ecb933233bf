#include "kernels/cases/read_case.hpp"

#include "kernels/cases/limits.hpp"

namespace tilesim::gpu {
namespace {

enum class Op { Gemm, Attention, AtomicReduce };

Op read_op(const Row& row) {
  return row.choice(
      "op", {{"gemm", Op::Gemm}, {"attention", Op::Attention}, {"atomic_reduce", Op::AtomicReduce}},
      Op::Gemm);
}

std::string default_kernel(const Row& row, Op op, const DeviceFacts& device) {
  switch (op) {
    case Op::Gemm:
      return device.is_hopper() ? "cuda_tma" : "cuda_async";
    case Op::Attention:
      return row.integer("seq_q", 1, kLargestDimension) == 1 ? "cuda_decode" : "cuda_attention";
    case Op::AtomicReduce:
      break;
  }
  return "cuda_atomic";
}

// The simulator has a style of its own for these, and writes that name into its predictions.
std::string variant_name(const GemmCase& gemm) {
  if (gemm.kernel == GemmKernel::Cublas) {
    return is_half(gemm.shape.dtype) ? "cublas" : "cublas_" + name_of(gemm.shape.dtype);
  }
  if (gemm.shape.scaling == Scaling::None) {
    return "cuda_tma";
  }
  return gemm.shape.scaling == Scaling::Blocks ? "cuda_tma_scaled" : "cuda_tma_i4";
}

GemmCase read_gemm_or_variant(Row& row, const DeviceFacts& device) {
  const std::string name = row.text("kernel");
  for (const auto& [family, kernel] :
       {std::pair<std::string, GemmKernel>{"cuda_tma", GemmKernel::Tma},
        {"cuda_async", GemmKernel::Async},
        {"cublas", GemmKernel::Cublas}}) {
    if (name.starts_with(family)) {
      const GemmCase gemm = read_gemm_case(row, kernel, device);
      if (name == family || name == variant_name(gemm)) {
        return gemm;
      }
    }
  }
  row.refuse("kernel", "Use cuda_tma, cuda_async or cublas.");
}

Conditions read_conditions(const Row& row) {
  row.forbid({"clock_mhz"}, "tilesim-gpu never pins the clock.");
  return {.cold = row.choice("cache", {{"cold", true}, {"warm", false}}, true),
          .sustained = row.choice("duty", {{"burst", false}, {"sustained", true}}, false)};
}

}  // namespace

Case read_case(Row& row, const DeviceFacts& device) {
  const Op op = read_op(row);
  const Conditions conditions = read_conditions(row);
  if (row.text("kernel").empty()) {
    row.set("kernel", default_kernel(row, op, device));
  }
  if (op == Op::Gemm) {
    return {read_gemm_or_variant(row, device), conditions};
  }
  if (op == Op::AtomicReduce) {
    if (row.text("kernel") != "cuda_atomic") {
      row.refuse("kernel", "Use cuda_atomic.");
    }
    return {read_atomic_case(row, device), conditions};
  }
  if (row.choice("kernel", {{"cuda_attention", false}, {"cuda_decode", true}}, false)) {
    return {read_decode_case(row, device), conditions};
  }
  return {read_attention_case(row, device), conditions};
}

}  // namespace tilesim::gpu
