#include "sim/ops/recurrence/recurrence_problem.hpp"

#include <fmt/core.h>

#include "sim/base/errors.hpp"

namespace tilesim {

Recurrence::Recurrence(const Workload& workload) {
  const auto& sequences = workload.own<SequenceKeys>();
  if (const auto* mamba = workload.parts.find<MambaKeys>()) {
    heads = *mamba->heads;
    key_heads = mamba->groups;
    key_dim = *mamba->state_dim;
    value_dim = *mamba->head_dim;
    is_mamba = true;
  } else {
    const auto& keys = workload.own<LinearAttentionKeys>();
    key_heads = *keys.q_heads;
    heads = keys.v_heads.value_or(key_heads);
    key_dim = *keys.head_dim;
    value_dim = keys.v_head_dim.value_or(key_dim);
    decay = keys.decay;
    delta = keys.delta;
  }
  heads *= sequences.batch;
  key_heads *= sequences.batch;
  tokens = *sequences.seq_q;
  resumes = sequences.reads_state();
  const Dtype dtype = workload.dtype;
  working = size_of(dtype) == Bytes(1) ? Dtype::Bf16 : is_integer(dtype) ? Dtype::F32 : dtype;
}

RecurrenceProblem::RecurrenceProblem(const Workload& workload, Program& program)
    : Recurrence(workload) {
  const auto input = [&](const char* name, Count matrices, Extent extent) {
    return program.tensors.add({name, workload.dtype, matrices, extent, Contents::Input});
  };
  q = input("Q", key_heads, {tokens, key_dim});
  k = input("K", key_heads, {tokens, key_dim});
  v = input("V", heads, {tokens, value_dim});
  if (decay != Decay::None) {
    gates = input("G", heads,
                  decay == Decay::Channel ? Extent{tokens, key_dim}
                                          : Extent{1, decay == Decay::Token ? tokens : 1});
  }
  if (delta) {
    betas = input("B", heads, {1, tokens});
  }
  state = program.tensors.add({"S",
                               workload.own<StateKeys>().dtype,
                               heads,
                               {key_dim, value_dim},
                               resumes ? Contents::Input : Contents::Undefined});
  o = program.tensors.add({"O", workload.dtype_of_output(), heads, {tokens, value_dim}});
  program.useful_flops =
      checked_product({delta ? 6 : 4, heads, tokens, key_dim, value_dim}, "the number of FLOPs");
  program.compute_dtype = working;
}

void RecurrenceProblem::place(const KernelRequest& request, Program& program) const {
  const auto& given = request.tiling.own<SequencePlacement>();
  for (const auto& [tensor, placement] :
       {std::pair{q, given.q},
        {k, given.q},
        {v, given.kv},
        {gates, decay == Decay::Channel ? given.kv : by_columns(given.kv)},
        {betas, by_columns(given.kv)},
        {state, by_columns(given.kv)},
        {o, given.o}}) {
    put(request, program, tensor, placement);
  }
  refuse_replicas(request, program.pes, "placement_o", program.tensors[o].placement);
}

void RecurrenceProblem::start_state(BlockWriter& block, TileBox kept) const {
  if (resumes && block.dtype_of(state) == Dtype::F32) {
    kept.name = "s";
    block.load({kept});
    return;
  }
  block.load(resumes ? std::vector{kept} : std::vector<TileBox>{});
  block.compute("s", Dtype::F32, kept.extent, {"start", resumes ? "s = " + kept.name : "s = 0"});
}

std::string RecurrenceProblem::finished(std::string_view read) const {
  return is_mamba ? fmt::format("{} + v", read) : fmt::format("{} / sqrt({})", read, key_dim);
}

std::string softplus_of(std::string_view x) {
  return fmt::format("log(1 + exp({}))", x);
}

std::string unit_length(std::string_view rows) {
  return fmt::format("{0} / sqrt(row_sum({0} * {0}) + {1})", rows, kLengthEpsilon);
}

std::optional<Placement> by_columns(const std::optional<Placement>& placement) {
  return placement ? std::optional(keeping(*placement, {Sharding::BatchWise}, Sharding::ColumnWise))
                   : std::nullopt;
}

}  // namespace tilesim
