#pragma once

#include "sim/ops/gemm/gemm_keys.hpp"
#include "sim/ops/operation.hpp"

namespace tilesim {

Operation gemm_operation();

// `lowering: gemm`, in gemm.cpp, and `lowering: composite_gemm`, in composite/.
Lowering gemm_lowering();
Lowering composite_lowering();
void lower_gemm(const KernelRequest& request, Program& program);
void lower_composite_gemm(const KernelRequest& request, Program& program);

// `lower_gemm`, for an operation that is a GEMM but for its tensors, which `adapt` changes.
struct GemmProblem;
void lower_tiled_gemm(const KernelRequest& request, Program& program,
                      const std::function<void(GemmProblem&)>& adapt);

// i32 for integer operands.
Dtype gemm_output_dtype(const Workload& workload);

// "fp8 in groups of 128".
std::string describe_gemm_types(const Workload& workload);

// A window of A[m,k], or of a B[k,n] of any other name, less its zero points and times its scales.
ExactMatrix real_values(const Workload& workload, const Program& program,
                        const TensorValues& values, const std::string& name, Count matrix,
                        Offset origin, Extent extent);
// The right value of one element after the fused steps.
double after_epilogue(const std::vector<EpilogueStep>& steps, const Program& program,
                      const TensorValues& values, Count matrix, Offset at, double sum);
Tolerance expect_gemm(const Workload& workload, const Program& program, const TensorValues& values,
                      const Expect& expect);

}  // namespace tilesim
