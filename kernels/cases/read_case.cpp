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
    const GemmKernel kernel = row.choice("kernel",
                                         {{"cuda_tma", GemmKernel::Tma},
                                          {"cuda_async", GemmKernel::Async},
                                          {"cublas", GemmKernel::Cublas}},
                                         GemmKernel::Tma);
    return {read_gemm_case(row, kernel, device), conditions};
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
