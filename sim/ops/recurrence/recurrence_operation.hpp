#pragma once

#include "sim/ops/operation.hpp"

namespace tilesim {

Operation linear_attention_operation();
Operation mamba2_operation();
Operation conv1d_operation();

// Prefill: products within chunks of `tile_m` tokens, and a state between one chunk and the next.
void lower_chunked_scan(const KernelRequest& request, Program& program);
// Decoding: a block holds `tile_n` columns of a state, and takes them through each token.
void lower_state_update(const KernelRequest& request, Program& program);

Tolerance expect_recurrence(const Workload& workload, const Program& program,
                            const TensorValues& values, const Expect& expect);

}  // namespace tilesim
