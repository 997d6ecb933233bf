#pragma once

#include "sim/ops/operation.hpp"
#include "sim/ops/shortlist.hpp"

namespace tilesim {

struct AttentionKeys;
struct FlashGrid;

Operation attention_operation();

void lower_attention(const KernelRequest& request, Program& program);
void lower_decode(const KernelRequest& request, Program& program);
// The same, with the tasks as `gather` leaves them.
void lower_gathered_decode(const KernelRequest& request, Program& program,
                           const std::function<void(FlashGrid&)>& gather);

// The likeliest placements and numbers of PEs, with the `listed` tilings; or if there are none,
// with tiles that suit the machine.
std::vector<Tiling> map_attention(const TilingRequest& request, Breadth breadth,
                                  std::vector<Tiling> listed);

Tolerance expect_attention(const Workload& workload, const Program& program,
                           const TensorValues& values, const Expect& expect);
// Its parts. The first is one query's softmax-weighted sum of the values from `first` to `last`.
std::vector<double> attend(const double* query, const ExactMatrix& keys, const ExactMatrix& values,
                           const AttentionKeys& shape, Count first, Count last);
Tolerance attention_tolerance(const AttentionKeys& shape, const Program& program);

}  // namespace tilesim
