#pragma once

#include "sim/ops/experts/experts_keys.hpp"
#include "sim/ops/operation.hpp"

// Slots are sorted by expert, and slot s is that of token s % m. So an expert takes a run of tokens
// that may wrap round, and no token twice.
namespace tilesim {

Operation experts_operation();

// The grouped GEMMs before and after the activation.
Workload up_projection(const Workload& experts);
Workload down_projection(const Workload& experts);

// Whether a launch converts each GEMM's input to a narrower type, or scales it.
bool quantises(const Workload& experts);
// What the activation first multiplies by, as trained weights keep sums small. Only --verify can
// tell.
double activation_gain(const Workload& experts);

void lower_experts(const KernelRequest& request, Program& program);
Tolerance expect_experts(const Workload& workload, const Program& program,
                         const TensorValues& values, const Expect& expect);

}  // namespace tilesim
