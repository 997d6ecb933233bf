#pragma once

#include <string>

#include "sim/model/model.hpp"
#include "tests/support/support.hpp"

// Language models for tests, as the members of their config.json.
namespace tilesim::test {

inline const std::string tiny_llama = R"("model_type": "llama", "hidden_size": 256,
  "intermediate_size": 640, "num_hidden_layers": 3, "num_attention_heads": 4,
  "num_key_value_heads": 2, "vocab_size": 1000)";

inline const std::string tiny_experts = R"("model_type": "qwen3_moe", "hidden_size": 256,
  "moe_intermediate_size": 128, "num_experts": 32, "num_experts_per_tok": 4,
  "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 1000)";

inline const std::string tiny_latent = R"("model_type": "deepseek_v3", "hidden_size": 256,
  "intermediate_size": 512, "moe_intermediate_size": 128, "n_routed_experts": 8,
  "n_shared_experts": 1, "num_experts_per_tok": 2, "first_k_dense_replace": 1,
  "num_hidden_layers": 3, "num_attention_heads": 4, "q_lora_rank": 96, "kv_lora_rank": 128,
  "qk_nope_head_dim": 32, "qk_rope_head_dim": 32, "v_head_dim": 32, "vocab_size": 1000)";

inline const std::string tiny_mamba = R"("model_type": "nemotron_h", "hidden_size": 256,
  "hybrid_override_pattern": "MEM*-", "intermediate_size": 512, "num_attention_heads": 4,
  "num_key_value_heads": 2, "head_dim": 64, "mamba_num_heads": 8, "mamba_head_dim": 32,
  "ssm_state_size": 16, "n_groups": 2, "moe_intermediate_size": 128, "moe_latent_size": 64,
  "moe_shared_expert_intermediate_size": 128, "vocab_size": 1000)";

inline const std::string tiny_delta = R"("model_type": "qwen3_5", "hidden_size": 256,
  "intermediate_size": 512, "num_hidden_layers": 2, "full_attention_interval": 2,
  "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64, "linear_num_key_heads": 2,
  "linear_num_value_heads": 4, "linear_key_head_dim": 32, "linear_value_head_dim": 64,
  "vocab_size": 1000)";

inline const std::string tiny_sparse = R"("model_type": "glm_moe_dsa", "hidden_size": 256,
  "intermediate_size": 512, "num_hidden_layers": 3, "num_attention_heads": 4, "q_lora_rank": 96,
  "kv_lora_rank": 128, "qk_nope_head_dim": 32, "qk_rope_head_dim": 32, "v_head_dim": 32,
  "index_n_heads": 4, "index_head_dim": 64, "index_topk": 32, "index_topk_pattern": "FSF",
  "vocab_size": 1000)";

inline const std::string tiny_compressed = R"("model_type": "deepseek_v4", "hidden_size": 256,
  "moe_intermediate_size": 128, "n_routed_experts": 8, "num_experts_per_tok": 2,
  "num_hidden_layers": 3, "compress_ratios": [0, 4, 128], "num_attention_heads": 4, "head_dim": 128,
  "q_lora_rank": 96, "o_groups": 2, "o_lora_rank": 64, "sliding_window": 16, "index_n_heads": 4,
  "index_head_dim": 64, "index_topk": 8, "vocab_size": 1000)";

inline const std::string llama_8b = R"("model_type": "llama", "hidden_size": 4096,
  "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
  "num_key_value_heads": 8, "vocab_size": 128256, "torch_dtype": "bfloat16")";

// `assignments` are as for `changes`.
inline Model language_model(const std::string& members, const std::string& assignments = "") {
  return make_model({"m", parse_config("{" + members + "}", "m.json")}, changes(assignments));
}

}  // namespace tilesim::test
