#include "sim/ops/attention/cache_append.hpp"

#include <algorithm>

#include "sim/ops/kernel_parts.hpp"
#include "sim/program/role_builder.hpp"

namespace tilesim {
namespace {

constexpr Count kMostAppendWarps = 16;
constexpr Count kAppendRegisters = 32;
// Assumed: a reciprocal, and the dependent instructions that refine and check it.
constexpr Cycles kDivision{60};

}  // namespace

// As in vLLM, a block takes one token and has a thread for each element of its keys. It fetches the
// token's slot, then its keys and then its values. K and V already hold what it writes, so the
// slots are a tensor of their own.
void add_cache_append(const KernelRequest& request, const AttentionProblem& problem,
                      Program& program) {
  const AttentionKeys& keys = attention_keys(request.workload);
  if (!keys.append) {
    return;
  }
  Count tokens = 0;
  for (Count sequence = 0; sequence < problem.batch; ++sequence) {
    tokens += problem.queries_of(sequence);
  }
  Launch launch{.name = "append"};
  launch.share_out(GroupShares::even(program.pes.sips(), tokens));
  const Count warps = ceil_div(problem.kv_heads * problem.head_dim, request.machine().pe.warp_size);
  launch.footprint =
      small_footprint(request.machine(), std::min(warps, kMostAppendWarps), kAppendRegisters);
  RoleBuilder role("writer", launch.footprint.warps);
  const auto token_copy = [&](CopyKind kind, const std::string& name, Dtype dtype, Count width) {
    const Extent row{1, width};
    const TensorId tensor =
        program.tensors.add({name, dtype, 1, {tokens, width}, Contents::Zeros, row});
    const BufferId buffer = launch.buffers.add({name, Space::Registers, dtype, row});
    CopySpec copy = make_copy(program, kind, CopyMethod::Plain, tensor, buffer, row);
    copy.timing_only = true;
    return CopyCall{.spec = launch.copies.add(copy), .in_tensor = {cluster_index(), 0}};
  };
  const auto fetch = [&](const std::string& name, Dtype dtype, Count width) {
    auto load = token_copy(CopyKind::Load, name, dtype, width);
    load.barrier = launch.barriers.add({name + " loaded"});
    role.copy(load);
    role.wait(load.barrier);
  };
  // A thread divides the values of one access by the cache's scale, one after another.
  const Dtype given = request.workload.dtype_of_output();
  const double divisions = bits_of(request.workload.dtype_of_b()) < bits_of(given)
                               ? kWidestAccess.real() / size_of(given).real()
                               : 0;
  const VectorId narrow = add_stall(launch, "narrow", kDivision * divisions);
  const auto append = [&](const std::string& name, Count head_width) {
    const Count width = problem.kv_heads * head_width;
    fetch("new " + name, given, width);
    role.vector(narrow);
    role.copy(
        token_copy(CopyKind::Store, "slots of " + name, request.workload.dtype_of_b(), width));
  };
  fetch("slot numbers", Dtype::I32, 1);
  append("K", problem.head_dim);
  if (!keys.latent) {
    append("V", problem.value_dim);
  }
  launch.roles.push_back(std::move(role).finish());
  program.launches.push_back(std::move(launch));
}

}  // namespace tilesim
