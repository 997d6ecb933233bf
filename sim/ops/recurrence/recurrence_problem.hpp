#pragma once

#include "sim/ops/block/block_mapping.hpp"
#include "sim/ops/block/block_writer.hpp"
#include "sim/ops/recurrence/recurrence_keys.hpp"

namespace tilesim {

// A gate x stands for the decay exp2(-kDecayRate * softplus(x)). Only --verify can tell the rate.
inline constexpr double kDecayRate = 1.0 / 16;
// What is added to the square of a key's length, before it is divided by that length.
inline constexpr double kLengthEpsilon = 1e-6;

// Each head has a state S[key_dim, value_dim]. For each token, S decays and gains k^T u, and the
// output is q S. In plain linear attention u is v. The delta rule has sigmoid(b) (v - k S), with q
// and k of length 1. Mamba-2, whose C, B and x are q, k and v, has softplus(g) v, and adds v to the
// output in place of scaling that by 1 / sqrt(key_dim).
struct Recurrence {
  explicit Recurrence(const Workload& workload);

  Count group() const { return heads / key_heads; }
  // For factors that hold a channel's decay, or its inverse, which f16 cannot.
  Dtype widest_ranged() const {
    return decay == Decay::Channel && working == Dtype::F16 ? Dtype::Bf16 : working;
  }

  // Both of all sequences together.
  Count heads = 1;
  Count key_heads = 1;
  Count key_dim = 1;
  Count value_dim = 1;
  Count tokens = 1;
  Decay decay = Decay::Token;
  bool delta = false;
  bool is_mamba = false;
  bool resumes = false;
  // Of the products' factors, and of what one launch leaves for the next.
  Dtype working = Dtype::F16;
};

// A matrix is one head of one sequence. A number for each token makes one row.
struct RecurrenceProblem : Recurrence {
  RecurrenceProblem(const Workload& workload, Program& program);

  // Puts the tensors where the tiling says. Throws Refusal if O is replicated.
  void place(const KernelRequest& request, Program& program) const;

  // Makes the f32 tile `s` of the box `kept` of the state.
  void start_state(BlockWriter& block, TileBox kept) const;
  // The formula of the output, from that of q S and the tile `v`.
  std::string finished(std::string_view read) const;

  TensorId q;
  TensorId k;
  TensorId v;
  // Absent without a decay, and without the delta rule.
  TensorId gates;
  TensorId betas;
  TensorId state;
  TensorId o;
};

// The formula of softplus(`x`), and its instructions besides the exponential.
inline constexpr double kSoftplusOperations = 30;
std::string softplus_of(std::string_view x);
// That of `rows`, each divided by its length.
std::string unit_length(std::string_view rows);

// For a tensor whose columns are tokens, or which has none: cut so where `placement` cuts tokens.
std::optional<Placement> by_columns(const std::optional<Placement>& placement);

}  // namespace tilesim
