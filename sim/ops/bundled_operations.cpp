#include "sim/ops/atomic/atomic_operation.hpp"
#include "sim/ops/attention/attention_operation.hpp"
#include "sim/ops/collective/collective_operation.hpp"
#include "sim/ops/conv/conv_operation.hpp"
#include "sim/ops/experts/experts_operation.hpp"
#include "sim/ops/gemm/gemm_operation.hpp"
#include "sim/ops/recurrence/recurrence_operation.hpp"
#include "sim/ops/reshard/reshard_operation.hpp"
#include "sim/ops/rowwise/rowwise_operation.hpp"
#include "sim/ops/sparse/sparse_operations.hpp"
#include "sim/ops/steps/program_operation.hpp"
#include "sim/ops/tiles/tiles_operation.hpp"

namespace tilesim {

std::vector<Operation> bundled_operations() {
  return {
      gemm_operation(),
      attention_operation(),
      atomic_operation(),
      rowwise_operation(),
      collective_operation(CollectiveOp::AllReduce),
      collective_operation(CollectiveOp::AllGather),
      collective_operation(CollectiveOp::ReduceScatter),
      collective_operation(CollectiveOp::AllToAll),
      program_operation(),
      tiles_operation(),
      conv2d_operation(),
      reshard_operation(),
      linear_attention_operation(),
      mamba2_operation(),
      conv1d_operation(),
      indexer_operation(),
      sparse_attention_operation(),
      experts_operation(),
  };
}

}  // namespace tilesim
