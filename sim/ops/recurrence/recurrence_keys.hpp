#pragma once

#include <array>
#include <optional>

#include "sim/ops/workload.hpp"

namespace tilesim {

// What a state's decay differs by.
enum class Decay { None, Head, Token, Channel };
constexpr auto names_of(Decay) {
  return std::array{"none", "head", "token", "channel"};
}

// Of an operation that goes through sequences, and leaves a state for their next tokens.
struct SequenceKeys {
  Count batch = 1;
  std::optional<Count> seq_q;
  std::optional<bool> resumes;

  void declare(Parameters& keys) {
    keys.optional("batch", batch, "Sequences", kBatchSize);
    keys.required("seq_q", seq_q, "New tokens of each; 1 is decoding", kDimension);
    keys.optional("resumes", resumes,
                  "Whether it starts from the state that earlier tokens left. Absent: in decoding");
  }

  bool reads_state() const { return resumes.value_or(seq_q == 1); }
};

struct StateKeys {
  Dtype dtype = Dtype::F32;

  void declare(Parameters& keys) {
    keys.optional("state_dtype", dtype, "The type that the state is kept in: f32, f16 or bf16");
  }
};

struct LinearAttentionKeys {
  std::optional<Count> q_heads;
  std::optional<Count> v_heads;
  std::optional<Count> head_dim;
  std::optional<Count> v_head_dim;
  Decay decay = Decay::Token;
  bool delta = false;

  void declare(Parameters& keys) {
    keys.required("q_heads", q_heads, "Heads of Q and of K", {1, 4096});
    keys.optional("v_heads", v_heads, "Heads of V, each with a state. Absent: `q_heads`",
                  {1, 4096});
    keys.required("head_dim", head_dim, "Width of a head", kHeadWidth);
    keys.optional("v_head_dim", v_head_dim, "Width of a head of V. Absent: `head_dim`", kHeadWidth);
    keys.optional("decay", decay,
                  "The state has no gate; or one for each head, each token of a head, or each of "
                  "that token's key channels");
    keys.optional("delta", delta,
                  "The delta rule: a token replaces what the state holds for its key");
  }
};

struct MambaKeys {
  std::optional<Count> heads;
  std::optional<Count> head_dim;
  std::optional<Count> state_dim;
  Count groups = 1;

  void declare(Parameters& keys) {
    keys.required("q_heads", heads, "Heads of x, each with a state; also spelt `heads`", {1, 4096});
    keys.required("head_dim", head_dim, "Width of a head", kHeadWidth);
    keys.required("state_dim", state_dim, "Width of B and of C", kHeadWidth);
    keys.optional("groups", groups, "Groups of heads that share B and C", {1, 4096});
  }
};

struct Conv1dKeys {
  std::optional<Count> channels;
  Count window = 4;

  void declare(Parameters& keys) {
    keys.required("channels", channels, "Channels of a token, each with its own filter",
                  kDimension);
    keys.optional("window", window, "The tokens that a filter spans", {2, 64});
  }
};

}  // namespace tilesim
