# The sizes of a model whose config.json leaves them out: the defaults of its `model_type` in
# transformers. A family that transformers lacks has none, and its config must give them all.

llama: &llama {vocab_size: 32000, hidden_size: 4096, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 32, max_position_embeddings: 2048}
mistral: &mistral {vocab_size: 32000, hidden_size: 4096, intermediate_size: 14336,
  num_hidden_layers: 32, num_attention_heads: 32, num_key_value_heads: 8,
  max_position_embeddings: 131072, sliding_window: 4096}
ministral: *mistral
ministral3: {vocab_size: 131072, hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 34,
  num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 262144}
mixtral: {vocab_size: 32000, hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 131072,
  num_local_experts: 8, num_experts_per_tok: 2}
minimax_m2: {vocab_size: 200064, hidden_size: 3072, intermediate_size: 1536, num_hidden_layers: 62,
  num_attention_heads: 48, num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 196608,
  num_local_experts: 256, num_experts_per_tok: 8}
llama4_text: &llama4_text {vocab_size: 202048, hidden_size: 5120, intermediate_size: 8192,
  intermediate_size_mlp: 16384, num_hidden_layers: 48, num_attention_heads: 40,
  num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 131072, num_local_experts: 16,
  num_experts_per_tok: 1}
llama4: *llama4_text
smollm3: {vocab_size: 128256, hidden_size: 2048, intermediate_size: 11008, num_hidden_layers: 36,
  num_attention_heads: 16, num_key_value_heads: 4, max_position_embeddings: 32768}
granite: *llama
granitemoe: &granitemoe {vocab_size: 32000, hidden_size: 4096, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 32, max_position_embeddings: 2048,
  num_local_experts: 8, num_experts_per_tok: 2}
granitemoeshared: *granitemoe
minicpm3: {vocab_size: 73448, hidden_size: 2560, intermediate_size: 6400, num_hidden_layers: 62,
  num_attention_heads: 40, num_key_value_heads: 40, max_position_embeddings: 32768,
  q_lora_rank: 768, kv_lora_rank: 256, qk_nope_head_dim: 64, qk_rope_head_dim: 32}
arcee: {vocab_size: 32000, hidden_size: 2560, intermediate_size: 18432, num_hidden_layers: 32,
  num_attention_heads: 32, max_position_embeddings: 4096}
nemotron: {vocab_size: 256000, hidden_size: 6144, intermediate_size: 24576, num_hidden_layers: 32,
  num_attention_heads: 48, max_position_embeddings: 4096}
seed_oss: {vocab_size: 155136, hidden_size: 4096, intermediate_size: 27648, num_hidden_layers: 64,
  num_attention_heads: 80, num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 524288}
ernie4_5: {vocab_size: 103424, hidden_size: 1024, intermediate_size: 3072, num_hidden_layers: 18,
  num_attention_heads: 16, num_key_value_heads: 2, head_dim: 128, max_position_embeddings: 131072}
ernie4_5_moe: {vocab_size: 103424, hidden_size: 2560, intermediate_size: 12288,
  num_hidden_layers: 28, num_attention_heads: 20, num_key_value_heads: 4,
  max_position_embeddings: 131072, moe_num_experts: 64, moe_k: 6, moe_intermediate_size: 1536,
  moe_num_shared_experts: 2, moe_layer_start_index: 1}
hunyuan_v1_dense: {vocab_size: 290943, hidden_size: 4096, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 32, max_position_embeddings: 2048}
qwen2: {vocab_size: 151936, hidden_size: 4096, intermediate_size: 22016, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 32, max_position_embeddings: 32768,
  sliding_window: 4096, max_window_layers: 28}
qwen2_moe: {vocab_size: 151936, hidden_size: 2048, intermediate_size: 5632, num_hidden_layers: 24,
  num_attention_heads: 16, num_key_value_heads: 16, max_position_embeddings: 32768,
  sliding_window: 4096, max_window_layers: 28, num_experts: 60, num_experts_per_tok: 4,
  moe_intermediate_size: 1408, shared_expert_intermediate_size: 5632}
qwen2_vl_text: &qwen2_vl_text {vocab_size: 152064, hidden_size: 8192, intermediate_size: 29568,
  num_hidden_layers: 80, num_attention_heads: 64, num_key_value_heads: 8,
  max_position_embeddings: 32768, sliding_window: 4096, max_window_layers: 80}
qwen2_vl: *qwen2_vl_text
qwen2_5_vl: *qwen2_vl_text
qwen2_5_vl_text: *qwen2_vl_text
qwen2_5_omni_text: {vocab_size: 152064, hidden_size: 3584, intermediate_size: 18944,
  num_hidden_layers: 28, num_attention_heads: 28, num_key_value_heads: 4,
  max_position_embeddings: 32768, sliding_window: 32768, max_window_layers: 28}
qwen3: {vocab_size: 151936, hidden_size: 4096, intermediate_size: 22016, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 32, head_dim: 128, max_position_embeddings: 32768,
  sliding_window: 4096, max_window_layers: 28}
qwen3_moe: {vocab_size: 151936, hidden_size: 2048, intermediate_size: 6144, num_hidden_layers: 24,
  num_attention_heads: 32, num_key_value_heads: 4, max_position_embeddings: 32768,
  sliding_window: 4096, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768}
qwen3_vl_text: &qwen3_vl_text {vocab_size: 151936, hidden_size: 4096, intermediate_size: 22016,
  num_hidden_layers: 32, num_attention_heads: 32, num_key_value_heads: 32, head_dim: 128,
  max_position_embeddings: 128000}
qwen3_vl: *qwen3_vl_text
qwen3_vl_moe_text: &qwen3_vl_moe_text {vocab_size: 151936, hidden_size: 2048,
  intermediate_size: 5632, num_hidden_layers: 24, num_attention_heads: 16, num_key_value_heads: 16,
  max_position_embeddings: 128000, num_experts: 60, num_experts_per_tok: 4,
  moe_intermediate_size: 1408}
qwen3_vl_moe: *qwen3_vl_moe_text
gemma: {vocab_size: 256000, hidden_size: 3072, intermediate_size: 24576, num_hidden_layers: 28,
  num_attention_heads: 16, num_key_value_heads: 16, head_dim: 256, max_position_embeddings: 8192}
gemma2: {vocab_size: 256000, hidden_size: 2304, intermediate_size: 9216, num_hidden_layers: 26,
  num_attention_heads: 8, num_key_value_heads: 4, head_dim: 256, max_position_embeddings: 8192,
  sliding_window: 4096}
gemma3_text: &gemma3_text {vocab_size: 262208, hidden_size: 2304, intermediate_size: 9216,
  num_hidden_layers: 26, num_attention_heads: 8, num_key_value_heads: 4, head_dim: 256,
  max_position_embeddings: 131072, sliding_window: 4096}
gemma3: *gemma3_text
gemma4_text: &gemma4_text {vocab_size: 262144, hidden_size: 2304, intermediate_size: 9216,
  num_hidden_layers: 30, num_attention_heads: 8, num_key_value_heads: 4, head_dim: 256,
  max_position_embeddings: 131072, sliding_window: 512, hidden_size_per_layer_input: 256,
  vocab_size_per_layer_input: 262144, global_head_dim: 512}
gemma4: *gemma4_text
phi: {vocab_size: 51200, hidden_size: 2048, intermediate_size: 8192, num_hidden_layers: 24,
  num_attention_heads: 32, max_position_embeddings: 2048}
phi3: {vocab_size: 32064, hidden_size: 3072, intermediate_size: 8192, num_hidden_layers: 32,
  num_attention_heads: 32, max_position_embeddings: 4096}
phimoe: {vocab_size: 32064, hidden_size: 4096, intermediate_size: 6400, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 131072,
  num_local_experts: 16, num_experts_per_tok: 2}
deepseek_v2: {vocab_size: 102400, hidden_size: 4096, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 32, max_position_embeddings: 2048, q_lora_rank: 1536,
  kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128,
  n_routed_experts: 64, moe_intermediate_size: 1407, n_shared_experts: 2}
deepseek_v3: &deepseek_v3 {vocab_size: 129280, hidden_size: 7168, intermediate_size: 18432,
  num_hidden_layers: 61, num_attention_heads: 128, num_key_value_heads: 128,
  max_position_embeddings: 4096, q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128,
  qk_rope_head_dim: 64, v_head_dim: 128, n_routed_experts: 256, num_experts_per_tok: 8,
  moe_intermediate_size: 2048, n_shared_experts: 1, first_k_dense_replace: 3}
kimi_k2: *deepseek_v3
kimi_k25: *deepseek_v3
gpt_oss: {vocab_size: 201088, hidden_size: 2880, intermediate_size: 2880, num_hidden_layers: 36,
  num_attention_heads: 64, num_key_value_heads: 8, head_dim: 64, max_position_embeddings: 131072,
  sliding_window: 128, num_local_experts: 128, num_experts_per_tok: 4}
glm: &glm {vocab_size: 151552, hidden_size: 4096, intermediate_size: 13696, num_hidden_layers: 40,
  num_attention_heads: 32, num_key_value_heads: 2, head_dim: 128, max_position_embeddings: 131072}
glm4: *glm
glm4v_text: &glm4v_text {vocab_size: 151552, hidden_size: 4096, intermediate_size: 13696,
  num_hidden_layers: 40, num_attention_heads: 32, num_key_value_heads: 2,
  max_position_embeddings: 32768}
glm4v: *glm4v_text
glm4_moe: {vocab_size: 151552, hidden_size: 4096, intermediate_size: 10944, num_hidden_layers: 46,
  num_attention_heads: 96, num_key_value_heads: 8, max_position_embeddings: 131072,
  n_routed_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 1408, n_shared_experts: 1,
  first_k_dense_replace: 1}
glm4v_moe_text: &glm4v_moe_text {vocab_size: 151424, hidden_size: 4096, intermediate_size: 10944,
  num_hidden_layers: 46, num_attention_heads: 96, num_key_value_heads: 8,
  max_position_embeddings: 65536, n_routed_experts: 128, num_experts_per_tok: 8,
  moe_intermediate_size: 1408, n_shared_experts: 1, first_k_dense_replace: 1}
glm4v_moe: *glm4v_moe_text
glm4_moe_lite: {vocab_size: 154880, hidden_size: 2048, intermediate_size: 10240,
  num_hidden_layers: 47, num_attention_heads: 20, num_key_value_heads: 20,
  max_position_embeddings: 202752, q_lora_rank: 768, kv_lora_rank: 512, qk_nope_head_dim: 192,
  qk_rope_head_dim: 64, v_head_dim: 256, n_routed_experts: 64, num_experts_per_tok: 4,
  moe_intermediate_size: 1536, n_shared_experts: 1}
olmo: &olmo {vocab_size: 50304, hidden_size: 4096, intermediate_size: 11008, num_hidden_layers: 32,
  num_attention_heads: 32, max_position_embeddings: 2048}
olmoe: {vocab_size: 50304, hidden_size: 2048, intermediate_size: 2048, num_hidden_layers: 16,
  num_attention_heads: 16, max_position_embeddings: 4096, num_experts: 64, num_experts_per_tok: 8}
olmo2: *olmo
olmo3: {vocab_size: 50304, hidden_size: 4096, intermediate_size: 11008, num_hidden_layers: 32,
  num_attention_heads: 32, max_position_embeddings: 2048, sliding_window: 4096}
exaone4: {vocab_size: 102400, hidden_size: 4096, intermediate_size: 16384, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 32, max_position_embeddings: 2048,
  sliding_window: 4096}
cohere: {vocab_size: 256000, hidden_size: 8192, intermediate_size: 22528, num_hidden_layers: 40,
  num_attention_heads: 64, max_position_embeddings: 8192}
cohere2: {vocab_size: 256000, hidden_size: 8192, intermediate_size: 22528, num_hidden_layers: 40,
  num_attention_heads: 64, max_position_embeddings: 8192, sliding_window: 4096}
stablelm: {vocab_size: 50304, hidden_size: 2560, intermediate_size: 6912, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 32, max_position_embeddings: 4096}
starcoder2: {vocab_size: 49152, hidden_size: 3072, intermediate_size: 12288, num_hidden_layers: 30,
  num_attention_heads: 24, num_key_value_heads: 2, max_position_embeddings: 4096}
dbrx: {vocab_size: 32000, d_model: 2048, n_layers: 24, n_heads: 16, max_seq_len: 2048,
  attn_config: {kv_n_heads: 1},
  ffn_config: {ffn_hidden_size: 3584, moe_num_experts: 4, moe_top_k: 1}}
gpt2: &gpt2 {vocab_size: 50257, n_embd: 768, n_layer: 12, n_head: 12, n_positions: 1024}
gpt_bigcode: *gpt2
gpt_neo: {vocab_size: 50257, hidden_size: 2048, num_layers: 24, num_heads: 16,
  max_position_embeddings: 2048, window_size: 256}
opt: {vocab_size: 50272, hidden_size: 768, ffn_dim: 3072, num_hidden_layers: 12,
  num_attention_heads: 12, max_position_embeddings: 2048}
bloom: {vocab_size: 250880, hidden_size: 64, n_layer: 2, n_head: 8}
mpt: {vocab_size: 50368, d_model: 2048, n_layers: 24, n_heads: 16, max_seq_len: 2048}
gptj: &gptj {vocab_size: 50400, n_embd: 4096, n_layer: 28, n_head: 16, rotary_dim: 64,
  n_positions: 2048}
codegen: *gptj
gpt_neox: {vocab_size: 50432, hidden_size: 6144, intermediate_size: 24576, num_hidden_layers: 44,
  num_attention_heads: 64, max_position_embeddings: 2048}
falcon: {vocab_size: 65024, hidden_size: 4544, num_hidden_layers: 32, num_attention_heads: 71,
  max_position_embeddings: 2048}
mimo_v2_flash: {vocab_size: 152576, hidden_size: 4096, intermediate_size: 16384,
  num_hidden_layers: 48, num_attention_heads: 64, num_key_value_heads: 4, head_dim: 192,
  max_position_embeddings: 131072, v_head_dim: 128, sliding_window: 129, n_routed_experts: 256,
  num_experts_per_tok: 8, moe_intermediate_size: 2048}
step3p5: &step3p5 {vocab_size: 128815, hidden_size: 4096, intermediate_size: 11264,
  num_hidden_layers: 45, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128,
  max_position_embeddings: 128000, n_routed_experts: 288, num_experts_per_tok: 8,
  moe_intermediate_size: 1280, share_expert_dim: 1280}
step3p7: *step3p5
deepseek_v32: {vocab_size: 129280, hidden_size: 7168, intermediate_size: 18432,
  num_hidden_layers: 61, num_attention_heads: 128, max_position_embeddings: 163840,
  q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
  v_head_dim: 128, n_routed_experts: 256, num_experts_per_tok: 8, moe_intermediate_size: 2048,
  n_shared_experts: 1, first_k_dense_replace: 3, index_n_heads: 64, index_head_dim: 128,
  index_topk: 2048}
glm_moe_dsa: {vocab_size: 154880, hidden_size: 6144, intermediate_size: 12288,
  num_hidden_layers: 78, num_attention_heads: 64, max_position_embeddings: 202752,
  q_lora_rank: 2048, kv_lora_rank: 512, qk_nope_head_dim: 192, qk_rope_head_dim: 64,
  v_head_dim: 256, n_routed_experts: 256, num_experts_per_tok: 8, moe_intermediate_size: 2048,
  n_shared_experts: 1, first_k_dense_replace: 3, index_n_heads: 32, index_head_dim: 128,
  index_topk: 2048}
hy_v4: {vocab_size: 120832, hidden_size: 2816, intermediate_size: 6912, num_hidden_layers: 34,
  num_attention_heads: 32, max_position_embeddings: 262144, q_lora_rank: 1536, kv_lora_rank: 512,
  qk_nope_head_dim: 192, qk_rope_head_dim: 64, v_head_dim: 256, n_routed_experts: 256,
  num_experts_per_tok: 8, moe_intermediate_size: 768, n_shared_experts: 1, index_n_heads: 16,
  index_head_dim: 128, index_topk: 2048, hc_mult: 4}
hy_v4_vl_text: {vocab_size: 120832, hidden_size: 6144, intermediate_size: 18432,
  num_hidden_layers: 78, num_attention_heads: 64, max_position_embeddings: 262144,
  q_lora_rank: 2048, kv_lora_rank: 512, qk_nope_head_dim: 192, qk_rope_head_dim: 64,
  v_head_dim: 256, n_routed_experts: 256, num_experts_per_tok: 8, moe_intermediate_size: 2048,
  n_shared_experts: 1, index_n_heads: 32, index_head_dim: 128, index_topk: 2048, hc_mult: 4}
deepseek_v4: &deepseek_v4 {vocab_size: 129280, hidden_size: 4096, num_hidden_layers: 43,
  num_attention_heads: 64, head_dim: 512, max_position_embeddings: 1048576, sliding_window: 128,
  q_lora_rank: 1024, qk_rope_head_dim: 64, o_groups: 8, o_lora_rank: 1024, n_routed_experts: 256,
  num_experts_per_tok: 6, moe_intermediate_size: 2048, n_shared_experts: 1, index_n_heads: 64,
  index_head_dim: 128, index_topk: 512, hc_mult: 4}
deepseek_ref: *deepseek_v4
minimax_m3_vl_text: &minimax_m3_vl_text {vocab_size: 200064, hidden_size: 6144,
  intermediate_size: 3072, num_hidden_layers: 60, num_attention_heads: 64, num_key_value_heads: 4,
  head_dim: 128, max_position_embeddings: 524288, rotary_dim: 64, dense_intermediate_size: 12288,
  shared_intermediate_size: 3072, num_local_experts: 128, num_experts_per_tok: 4, index_n_heads: 4,
  index_head_dim: 128, index_topk_blocks: 16, index_block_size: 128}
minimax_m3_vl: *minimax_m3_vl_text
minimax_m3: *minimax_m3_vl_text
qwen3_next: {vocab_size: 151936, hidden_size: 2048, intermediate_size: 5632, num_hidden_layers: 48,
  num_attention_heads: 16, num_key_value_heads: 2, head_dim: 256, max_position_embeddings: 32768,
  linear_num_key_heads: 16, linear_num_value_heads: 32, linear_key_head_dim: 128,
  linear_value_head_dim: 128, linear_conv_kernel_dim: 4, num_experts: 512, num_experts_per_tok: 10,
  moe_intermediate_size: 512, shared_expert_intermediate_size: 512}
qwen3_5_moe_text: &qwen3_5_moe_text {vocab_size: 248320, hidden_size: 2048, num_hidden_layers: 40,
  num_attention_heads: 16, num_key_value_heads: 2, head_dim: 256, max_position_embeddings: 32768,
  linear_num_key_heads: 16, linear_num_value_heads: 32, linear_key_head_dim: 128,
  linear_value_head_dim: 128, linear_conv_kernel_dim: 4, num_experts: 256, num_experts_per_tok: 8,
  moe_intermediate_size: 512, shared_expert_intermediate_size: 512}
qwen3_5_moe: *qwen3_5_moe_text
qwen3_5_text: &qwen3_5_text {vocab_size: 248320, hidden_size: 4096, intermediate_size: 12288,
  num_hidden_layers: 32, num_attention_heads: 16, num_key_value_heads: 4, head_dim: 256,
  max_position_embeddings: 32768, linear_num_key_heads: 16, linear_num_value_heads: 32,
  linear_key_head_dim: 128, linear_value_head_dim: 128, linear_conv_kernel_dim: 4}
qwen3_5: *qwen3_5_text
lara_mini: {vocab_size: 151936, hidden_size: 1024, num_hidden_layers: 34, num_attention_heads: 16,
  num_key_value_heads: 4, head_dim: 128, max_position_embeddings: 131072, sliding_window: 512,
  linear_num_key_heads: 8, linear_num_value_heads: 16, linear_key_head_dim: 128,
  linear_value_head_dim: 128, linear_conv_kernel_dim: 4, num_experts: 128, num_experts_per_tok: 4,
  moe_intermediate_size: 512, shared_expert_intermediate_size: 512}
olmo_hybrid: {vocab_size: 100352, hidden_size: 3840, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 30, max_position_embeddings: 65536,
  linear_conv_kernel_dim: 4}
kimi_linear: {vocab_size: 163840, hidden_size: 2304, intermediate_size: 9216, num_hidden_layers: 27,
  num_attention_heads: 32, max_position_embeddings: 1048576, kv_lora_rank: 512,
  qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128, num_local_experts: 256,
  num_experts_per_tok: 8, moe_intermediate_size: 1024, n_shared_experts: 1, linear_num_heads: 32,
  linear_head_dim: 128, linear_conv_kernel_dim: 4, first_k_dense_replace: 1}
bailing_hybrid: {vocab_size: 157184, hidden_size: 2560, intermediate_size: 6144,
  num_hidden_layers: 42, num_attention_heads: 32, head_dim: 128, max_position_embeddings: 262144,
  kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128,
  num_local_experts: 512, num_experts_per_tok: 8, moe_intermediate_size: 768, n_shared_experts: 1,
  first_k_dense_replace: 2, layer_group_size: 6, short_conv_kernel_size: 4}
minimax: {vocab_size: 32000, hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 131072,
  num_local_experts: 8, num_experts_per_tok: 2}
mamba2: {vocab_size: 32768, hidden_size: 4096, num_hidden_layers: 64, head_dim: 64, num_heads: 128,
  state_size: 128, n_groups: 8, conv_kernel: 4}
nemotron_h: {vocab_size: 131072, hidden_size: 4096, intermediate_size: 21504,
  num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 4096,
  mamba_num_heads: 128, mamba_head_dim: 64, ssm_state_size: 128, n_groups: 8, conv_kernel: 4,
  n_routed_experts: 8, num_experts_per_tok: 2, moe_intermediate_size: 7688,
  moe_shared_expert_intermediate_size: 7688}
bamba: {vocab_size: 128000, hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 262144,
  mamba_n_heads: 128, mamba_n_groups: 1, mamba_d_state: 256, mamba_expand: 2, mamba_d_conv: 4}
falcon_h1: {vocab_size: 128000, hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 8192,
  mamba_n_heads: 128, mamba_n_groups: 1, mamba_d_state: 256, mamba_expand: 2, mamba_d_conv: 4,
  mamba_d_ssm: 1024}
granitemoehybrid: {vocab_size: 32000, hidden_size: 4096, intermediate_size: 11008,
  num_hidden_layers: 32, num_attention_heads: 32, max_position_embeddings: 2048, mamba_n_heads: 128,
  mamba_n_groups: 1, mamba_d_state: 256, mamba_expand: 2, mamba_d_conv: 4, num_local_experts: 8,
  num_experts_per_tok: 2, shared_intermediate_size: 1024}
lfm2_moe: {vocab_size: 65536, hidden_size: 2048, intermediate_size: 7168, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 128000, conv_L_cache: 3,
  num_dense_layers: 2, num_experts: 32, num_experts_per_tok: 4, moe_intermediate_size: 1792}
lfm2: {vocab_size: 65536, hidden_size: 2560, intermediate_size: 12288, num_hidden_layers: 32,
  num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 128000, conv_L_cache: 3}
lfm3: {vocab_size: 128000, hidden_size: 2048, intermediate_size: 7680, num_hidden_layers: 24,
  num_attention_heads: 16, num_key_value_heads: 4, head_dim: 128, max_position_embeddings: 128000,
  conv_L_cache: 7, sliding_window: 256}
