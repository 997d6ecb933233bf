#pragma once

#include "kernels/cases/case.hpp"
#include "kernels/cases/row.hpp"
#include "kernels/runtime/device_facts.hpp"

namespace tilesim::gpu {

// The case that a row describes. A kernel or a tiling that the row leaves open is chosen and
// written into it. Throws Refusal for a case that is malformed, not compiled, or too large.
Case read_case(Row& row, const DeviceFacts& device);

GemmCase read_gemm_case(Row& row, GemmKernel kernel, const DeviceFacts& device);
AttentionCase read_attention_case(Row& row, const DeviceFacts& device);
DecodeCase read_decode_case(Row& row, const DeviceFacts& device);
AtomicCase read_atomic_case(Row& row, const DeviceFacts& device);

}  // namespace tilesim::gpu
