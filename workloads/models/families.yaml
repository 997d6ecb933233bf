# What a model's `model_type` implies and its config.json does not say. An entry holds defaults for
# the config's own keys, and takes the rest from the family that it is `like`. Sizes are not
# inherited, and stand in default_sizes.yaml. docs/architecture.md explains the other keys.

llama:
  hidden_act: silu
  use_sliding_window: true
  layer: {norm: rms, block: pre_norm, positions: rotary, gated: true, has_experts: true,
          slides: use_sliding_window}
  bias: {qkv: attention_bias, output: attention_bias, mlp: mlp_bias}
  modules:
    embedding: model.embed_tokens
    layers: model.layers
    head: lm_head
    q: self_attn.q_proj
    k: self_attn.k_proj
    v: self_attn.v_proj
    o: self_attn.o_proj
    q_down: self_attn.q_a_proj
    q_up: self_attn.q_b_proj
    kv_down: self_attn.kv_a_proj_with_mqa
    kv_up: self_attn.kv_b_proj
    mlp: &mlp {gate: mlp.gate_proj, up: mlp.up_proj, down: mlp.down_proj}
    shared: {gate: mlp.shared_experts.gate_proj, up: mlp.shared_experts.up_proj,
             down: mlp.shared_experts.down_proj}
    expert: {gate: mlp.experts.#.gate_proj, up: mlp.experts.#.up_proj,
             down: mlp.experts.#.down_proj}
mistral:
  like: llama
  layer: {slides: true, rounds_head_dim: true}
  bias: &no_bias {qkv: false, output: false, mlp: false}
ministral: {like: mistral}
ministral3: {like: mistral}
mixtral:
  like: mistral
  layer: {ignores: &finer_experts [moe_intermediate_size, shared_expert_intermediate_size,
                                   n_shared_experts, first_k_dense_replace, decoder_sparse_step,
                                   mlp_only_layers]}
  modules:
    expert: {gate: block_sparse_moe.experts.#.w1, up: block_sparse_moe.experts.#.w3,
             down: block_sparse_moe.experts.#.w2}
minimax_m2: {like: mixtral, layer: {qk_norm: all_heads, has_qk_norm: true}}
llama4_text:
  like: llama
  attention_chunk_size: 8192
  no_rope_layer_interval: 4
  n_shared_experts: 1
  use_qk_norm: true
  layer: {qk_norm: unweighted, has_qk_norm: use_qk_norm, ignores: *finer_experts}
  bias: {mlp: false}
  modules:
    mlp: {gate: feed_forward.gate_proj, up: feed_forward.up_proj, down: feed_forward.down_proj}
    shared: {gate: feed_forward.shared_expert.gate_proj, up: feed_forward.shared_expert.up_proj,
             down: feed_forward.shared_expert.down_proj}
    expert:
      gate: [feed_forward.experts.#.gate_proj, feed_forward.experts.gate_up_proj]
      up: [feed_forward.experts.#.up_proj, feed_forward.experts.gate_up_proj]
      down: [feed_forward.experts.#.down_proj, feed_forward.experts.down_proj]
llama4: {like: llama4_text}
smollm3:
  like: llama
  tie_word_embeddings: true
  no_rope_layer_interval: 4
  use_sliding_window: false
  layer: {slides: use_sliding_window and not rotary}
granite: {like: llama}
granitemoe:
  like: llama
  layer: {ignores: *finer_experts}
  bias: {mlp: false}
  modules:
    shared: {gate: shared_mlp.input_linear, up: shared_mlp.input_linear,
             down: shared_mlp.output_linear}
    expert: {gate: block_sparse_moe.input_linear, up: block_sparse_moe.input_linear,
             down: block_sparse_moe.output_linear}
granitemoeshared: {like: granitemoe}
internlm2:
  like: llama
  bias: {qkv: bias, output: bias}
  modules: {embedding: model.tok_embeddings, head: output, q: attention.wqkv, k: attention.wqkv,
            v: attention.wqkv, o: attention.wo,
            mlp: {gate: feed_forward.w1, up: feed_forward.w3, down: feed_forward.w2}}
minicpm: {like: llama, tie_word_embeddings: true}
minicpm3: {like: minicpm}
arcee: {like: llama, hidden_act: relu2, layer: {gated: false}}
nemotron: {like: arcee, partial_rotary_factor: 0.5, layer: {norm: layer, rounds_head_dim: true}}
nemotron-nas:
  like: llama
  layer:
    kinds: [full_attention, mlp]
    kind: item.block_configs.attention.no_op
    kv_heads: num_attention_heads // max(item.block_configs.attention.n_heads_in_group, 1)
    mlp_width: if(not has.block_configs, intermediate_size, if(item.block_configs.ffn.no_op, 0,
                  256 * cdiv(floor(2 * item.block_configs.ffn.ffn_mult * hidden_size / 3), 256)))
mimo_v2_flash:
  like: llama
  first_k_dense_replace: 1
  partial_rotary_factor: 0.334
  layer:
    slides: if(has.hybrid_layer_pattern, item.hybrid_layer_pattern, layer > 0 and layer % 6 < 5)
    kv_heads: if(sliding and swa_num_key_value_heads, swa_num_key_value_heads,
                 (1 + sliding) * num_key_value_heads)
    value_dim: [v_head_dim]
    sinks: sliding
    ignores: [attention_chunk_size, n_shared_experts]
  bias: {output: false, mlp: false}
step3p5:
  like: llama
  first_k_dense_replace: 3
  layer:
    slides: false
    has_qk_norm: true
    has_gate: true
    gate: head
    q_heads: if(sliding and num_sliding_attention_heads, num_sliding_attention_heads,
                if(sliding and attention_other_setting.num_attention_heads,
                   attention_other_setting.num_attention_heads, num_attention_heads))
    rotary_dim: head_dim * if(has.partial_rotary_factors, item.partial_rotary_factors, 1)
  modules:
    o_gate: self_attn.g_proj
    shared: {gate: share_expert.gate_proj, up: share_expert.up_proj, down: share_expert.down_proj}
    expert: {gate: moe.gate_proj, up: moe.up_proj, down: moe.down_proj}
step3p7: {like: step3p5}
seed_oss: {like: llama, attention_bias: true, bias: {output: attention_out_bias}}
ernie4_5:
  like: llama
  tie_word_embeddings: true
  bias: {qkv: use_bias, output: use_bias, mlp: use_bias}
ernie4_5_moe:
  like: ernie4_5
  layer:
    rounds_head_dim: true
    ignores: [shared_expert_intermediate_size, n_shared_experts, first_k_dense_replace,
              decoder_sparse_step, mlp_only_layers]
  bias: {router: true, head: use_bias}
hunyuan_v1_dense: {like: llama, layer: {has_qk_norm: true}, bias: {mlp: false}}

qwen2:
  like: llama
  use_sliding_window: false
  layer: {slides: use_sliding_window and layer >= max_window_layers, rounds_head_dim: true}
  bias: {qkv: true, output: false, mlp: false}
qwen2_moe:
  like: qwen2
  qkv_bias: true
  layer:
    slides: use_sliding_window and layer % 2 == 0 and layer < max_window_layers
    shared_gate: true
    ignores: [first_k_dense_replace]
  bias: {qkv: qkv_bias}
  modules:
    shared: {gate: mlp.shared_expert.gate_proj, up: mlp.shared_expert.up_proj,
             down: mlp.shared_expert.down_proj}
qwen2_vl_text: {like: qwen2, layer: {ignores: [head_dim]}}
qwen2_vl: {like: qwen2_vl_text}
qwen2_5_vl: {like: qwen2_vl_text}
qwen2_5_vl_text: {like: qwen2_vl_text}
qwen2_5_omni_text: {like: qwen2}
mimo: {like: qwen2}
qwen3:
  like: qwen2
  layer: {has_qk_norm: true}
  bias: {qkv: attention_bias, output: attention_bias}
qwen3_moe:
  like: qwen3
  layer:
    slides: use_sliding_window
    ignores: [shared_expert_intermediate_size, n_shared_experts, first_k_dense_replace]
qwen3_vl_text: {like: qwen3, layer: {slides: false, outer_unties: true}}
qwen3_vl: {like: qwen3_vl_text}
qwen3_vl_moe_text:
  like: qwen3_moe
  layer: {slides: false, outer_unties: true}
  modules:
    expert: &stacked_expert
      gate: [mlp.experts.#.gate_proj, mlp.experts.gate_up_proj]
      up: [mlp.experts.#.up_proj, mlp.experts.gate_up_proj]
      down: [mlp.experts.#.down_proj, mlp.experts.down_proj]
qwen3_vl_moe: {like: qwen3_vl_moe_text}

gemma: {like: llama, hidden_act: gelu, tie_word_embeddings: true, bias: {mlp: false}}
gemma2:
  like: gemma
  attn_logit_softcapping: 50
  layer: {block: sandwich, slides: layer % 2 == 0}
gemma3_text:
  like: gemma2
  attn_logit_softcapping: 0
  sliding_window_pattern: 6
  layer:
    has_qk_norm: true
    outer_unties: true
    slides: &all_but_last_of_pattern (layer + 1) % sliding_window_pattern > 0
gemma3: {like: gemma3_text}
gemma4_text:
  like: gemma3_text
  layer:
    qk_norm: head_and_values
    slides: layer % 6 < 5
    last_is_full: true
    has_experts: enable_moe_block
    experts_beside_mlp: true
    ignores: [first_k_dense_replace, decoder_sparse_step, mlp_only_layers]
  modules:
    input_gate: per_layer_input_gate
    input_up: per_layer_projection
    shared: *mlp
    expert:
      gate: [experts.#.gate_proj, experts.gate_up_proj]
      up: [experts.#.up_proj, experts.gate_up_proj]
      down: [experts.#.down_proj, experts.down_proj]
gemma4: {like: gemma4_text}

phi:
  like: llama
  hidden_act: gelu
  partial_rotary_factor: 0.5
  layer: {norm: layer, gated: false, parallel: true, has_qk_norm: qk_layernorm}
  bias: {qkv: true, output: true, mlp: true, head: true}
  modules: {o: self_attn.dense, mlp: {up: mlp.fc1, down: mlp.fc2}}
phi3:
  like: mistral
  modules: {q: self_attn.qkv_proj, k: self_attn.qkv_proj, v: self_attn.qkv_proj,
            mlp: &fused_mlp {gate: mlp.gate_up_proj, up: mlp.gate_up_proj}}
phi3_v: {like: phi3}
phimoe:
  like: mixtral
  layer: {norm: layer}
  bias: {qkv: attention_bias, output: attention_bias, head: lm_head_bias}

deepseek: {like: llama}
deepseek_v2:
  like: llama
  layer: {ignores: &qwen_experts [shared_expert_intermediate_size, decoder_sparse_step,
                                  mlp_only_layers]}
deepseek_v3: {like: deepseek_v2, bias: {mlp: false}}
kimi_k2: {like: deepseek_v3}
kimi_k25: {like: deepseek_v3}

gpt_oss:
  like: llama
  torch_dtype: bfloat16
  attention_bias: true
  layer: {sinks: true, slides: layer % 2 == 0, ignores: *finer_experts}
  bias: {experts: true, router: true}
  modules: {expert: *stacked_expert}

glm:
  like: llama
  partial_rotary_factor: 0.5
  attention_bias: true
  bias: {output: false, mlp: false}
  modules: {mlp: *fused_mlp}
glm4: {like: glm, layer: {block: sandwich}}
glm4v_text: {like: glm4, layer: {ignores: [head_dim]}, bias: {qkv: true}}
glm4v: {like: glm4v_text}
glm4_moe:
  like: glm
  attention_bias: false
  layer: {has_qk_norm: use_qk_norm, rounds_head_dim: true, ignores: *qwen_experts}
  modules: {mlp: *mlp}
glm4v_moe_text: {like: glm4_moe, attention_bias: true, layer: {has_qk_norm: false}}
glm4v_moe: {like: glm4v_moe_text}
glm4_moe_lite:
  like: deepseek_v3
  first_k_dense_replace: 1
  layer: {ignores: [shared_expert_intermediate_size, first_k_dense_replace, decoder_sparse_step,
                    mlp_only_layers]}
chatglm:
  like: glm
  bias: {qkv: add_qkv_bias, output: add_bias_linear, mlp: add_bias_linear}
  modules:
    embedding: transformer.embedding.word_embeddings
    layers: transformer.encoder.layers
    head: transformer.output_layer
    q: self_attention.query_key_value
    k: self_attention.query_key_value
    v: self_attention.query_key_value
    o: self_attention.dense
    mlp: &megatron_mlp {gate: mlp.dense_h_to_4h, up: mlp.dense_h_to_4h, down: mlp.dense_4h_to_h}

olmo: {like: llama, layer: {norm: unweighted_layer}, bias: {mlp: false}}
olmoe:
  like: olmo
  layer: {norm: rms, qk_norm: all_heads, has_qk_norm: true, ignores: *finer_experts}
olmo2: {like: olmoe, layer: {block: output_norm}}
olmo3: {like: olmo2, layer: {slides: layer % 4 < 3}}
exaone4:
  like: llama
  sliding_window_pattern: 4
  layer: {block: output_norm, has_qk_norm: true, rotary_only_in_windows: true,
          slides: *all_but_last_of_pattern}
  bias: *no_bias
cohere:
  like: llama
  tie_word_embeddings: true
  layer: {norm: unbiased_layer, parallel: true, qk_norm: each_head, has_qk_norm: use_qk_norm}
  bias: {mlp: false}
cohere2:
  like: cohere
  sliding_window_pattern: 4
  layer: {has_qk_norm: false, rotary_only_in_windows: true, slides: *all_but_last_of_pattern}
stablelm:
  like: llama
  partial_rotary_factor: 0.25
  layer: {norm: layer, parallel: use_parallel_residual, qk_norm: each_head,
          has_qk_norm: qk_layernorm, ignores: [head_dim]}
  bias: {qkv: use_qkv_bias, output: false, mlp: false}
starcoder2:
  like: mistral
  hidden_act: gelu
  tie_word_embeddings: true
  use_bias: true
  layer: {norm: layer, gated: false}
  bias: {qkv: use_bias, output: use_bias, mlp: use_bias}
  modules: {mlp: {up: mlp.c_fc, down: mlp.c_proj}}
dbrx:
  like: llama
  layer: {norm: unbiased_layer, ignores: [head_dim, num_key_value_heads, intermediate_size]}
  bias: *no_bias
  modules:
    embedding: transformer.wte
    layers: transformer.blocks
    q: norm_attn_norm.attn.Wqkv
    k: norm_attn_norm.attn.Wqkv
    v: norm_attn_norm.attn.Wqkv
    o: norm_attn_norm.attn.out_proj
    expert: {gate: ffn.experts.mlp.w1, up: ffn.experts.mlp.v1, down: ffn.experts.mlp.w2}

gpt2:
  hidden_act: gelu
  expansion_ratio: 4
  tie_word_embeddings: true
  layer: {norm: layer, block: pre_norm, positions: learned, gated: false, has_experts: true,
          ignores: [head_dim, num_key_value_heads, intermediate_size]}
  bias: {qkv: true, output: true, mlp: true, experts: true}
  modules: {embedding: transformer.wte, layers: transformer.h, head: lm_head, q: attn.c_attn,
            k: attn.c_attn, v: attn.c_attn, o: attn.c_proj, mlp: {up: mlp.c_fc, down: mlp.c_proj}}
gpt_bigcode: {like: gpt2, multi_query: true}
gpt_neo:
  like: gpt2
  layer: {slides: layer % 2 == 1, ignores: [head_dim, num_key_value_heads, sliding_window]}
  bias: {qkv: false}
  modules: {q: attn.attention.q_proj, k: attn.attention.k_proj, v: attn.attention.v_proj,
            o: attn.attention.out_proj}
opt:
  like: gpt2
  hidden_act: relu
  enable_bias: true
  layer: {extra_positions: 2}
  bias: {qkv: enable_bias, output: enable_bias, mlp: enable_bias}
  modules: {embedding: model.decoder.embed_tokens, layers: model.decoder.layers,
            q: self_attn.q_proj, k: self_attn.k_proj, v: self_attn.v_proj, o: self_attn.out_proj,
            mlp: {up: fc1, down: fc2}}
bloom:
  like: gpt2
  layer: {positions: alibi, embedding_norm: true}
  modules: &megatron_modules
    embedding: transformer.word_embeddings
    q: self_attention.query_key_value
    k: self_attention.query_key_value
    v: self_attention.query_key_value
    o: self_attention.dense
    mlp: *megatron_mlp
mpt:
  like: gpt2
  layer: {norm: unbiased_layer, positions: alibi}
  bias: *no_bias
  modules: {layers: transformer.blocks, q: attn.Wqkv, k: attn.Wqkv, v: attn.Wqkv, o: attn.out_proj,
            mlp: {up: ffn.up_proj, down: ffn.down_proj}}
gptj:
  like: gpt2
  tie_word_embeddings: false
  layer: {positions: rotary, parallel: true}
  bias: {qkv: false, output: false, head: true}
  modules: {q: attn.q_proj, k: attn.k_proj, v: attn.v_proj, o: attn.out_proj,
            mlp: {up: mlp.fc_in, down: mlp.fc_out}}
codegen: {like: gptj, modules: {q: attn.qkv_proj, k: attn.qkv_proj, v: attn.qkv_proj}}
gpt_neox:
  like: gpt2
  tie_word_embeddings: false
  partial_rotary_factor: 0.25
  attention_bias: true
  use_parallel_residual: true
  num_ln_in_parallel_attn: 2
  layer: {positions: rotary, parallel: use_parallel_residual,
          ignores: [head_dim, num_key_value_heads]}
  bias: {qkv: attention_bias, output: attention_bias}
  modules: {embedding: gpt_neox.embed_in, layers: gpt_neox.layers, head: [embed_out, lm_head],
            q: attention.query_key_value, k: attention.query_key_value,
            v: attention.query_key_value, o: attention.dense, mlp: *megatron_mlp}
falcon:
  like: gpt2
  multi_query: true
  parallel_attn: true
  layer: {positions: rotary, parallel: parallel_attn}
  bias: {qkv: bias, output: bias, mlp: bias}
  modules: *megatron_modules
refinedwebmodel: {like: falcon}
refinedweb: {like: falcon, new_decoder_architecture: true}

# Sparse attention.

deepseek_v32:
  like: deepseek_v3
  layer: {kinds: [indexed_attention]}
  indexer: &weighted_indexer
    {heads: [index_n_heads], head_dim: [index_head_dim], top_k: [index_topk], dtype: fp8}
  modules: {index_q: self_attn.indexer.wq_b, index_k: self_attn.indexer.wk}
glm_moe_dsa:
  like: deepseek_v32
  index_topk_freq: 1
  index_skip_topk_offset: 2
  layer: {own_indexer: "max(layer + 1 - index_skip_topk_offset, 0) % max(index_topk_freq, 1) == 0"}
hy_v4:
  like: deepseek_v32
  first_k_dense_replace: 1
  layer: {own_indexer: layer == 0 or layer % 4 == 1, sinks: true, has_gate: true}
  streams: {count: [hc_mult], weights: 2 * hc_mult, scales: 2}
  modules: {o_gate: self_attn.gate_proj}
hy_v4_vl_text: {like: hy_v4}
deepseek_v4:
  like: deepseek_v3
  compress_rate_csa: 4
  compress_rate_hca: 128
  layer:
    kinds: [sliding_attention, compressed_sparse_attention, heavily_compressed_attention]
    kind: if(not has.compress_ratios, if(layer < 2 or layer % 2 == 0, 2, 1),
             if(item.compress_ratios == 0, 0,
                if(item.compress_ratios == 4, 1, if(item.compress_ratios == 128, 2, -1))))
    keys_are_values: true
    kv_heads: 1
    rotary_dim: if(partial_rotary_factor, partial_rotary_factor * head_dim, qk_rope_head_dim)
    has_qk_norm: true
    qk_norm: weighted_keys
    ignores: [n_shared_experts, shared_expert_intermediate_size, first_k_dense_replace]
    sinks: true
  indexer: *weighted_indexer
  streams: {count: [hc_mult], weights: (2 + hc_mult) * hc_mult, scales: 3}
  bias: *no_bias
  modules:
    head: [head, lm_head]
    q_down: [attn.wq_a, self_attn.q_a_proj]
    q_up: [attn.wq_b, self_attn.q_b_proj]
    k: [attn.wkv, self_attn.kv_proj]
    o_down: [attn.wo_a, self_attn.o_a_proj]
    o: [attn.wo_b, self_attn.o_b_proj]
    index_q: [attn.indexer.wq_b, self_attn.compressor.indexer.q_b_proj]
    shared:
      gate: [ffn.shared_experts.w1, mlp.shared_experts.gate_proj]
      up: [ffn.shared_experts.w3, mlp.shared_experts.up_proj]
      down: [ffn.shared_experts.w2, mlp.shared_experts.down_proj]
    expert:
      gate: [ffn.experts.#.w1, mlp.experts.#.gate_proj]
      up: [ffn.experts.#.w3, mlp.experts.#.up_proj]
      down: [ffn.experts.#.w2, mlp.experts.#.down_proj]
deepseek_ref: {like: deepseek_v4}
minimax_m3_vl_text:
  like: minimax_m2
  layer:
    kinds: [full_attention, indexed_attention]
    kind: item.sparse_attention_config.sparse_attention_freq
    qk_norm: head
    mlp_width: [dense_intermediate_size]
    ignores: []
  indexer:
    heads: [sparse_attention_config.sparse_num_index_heads, index_n_heads]
    head_dim: [sparse_attention_config.sparse_index_dim, index_head_dim]
    top_k: [sparse_attention_config.sparse_topk_blocks, index_topk_blocks]
    block_size: [sparse_attention_config.sparse_block_size, index_block_size]
    heads_choose: true
  modules:
    index_q: self_attn.index_q_proj
    index_k: self_attn.index_k_proj
    shared: &sparse_moe_shared
      gate: block_sparse_moe.shared_experts.gate_proj
      up: block_sparse_moe.shared_experts.up_proj
      down: block_sparse_moe.shared_experts.down_proj
minimax_m3_vl: {like: minimax_m3_vl_text}
minimax_m3: {like: minimax_m3_vl_text}

# Linear attention and gated delta rules.

qwen3_next:
  like: qwen2_moe
  partial_rotary_factor: 0.25
  full_attention_interval: 4
  layer:
    kinds: &linear_or_full [linear_attention, full_attention]
    kind: (layer + 1) % full_attention_interval == 0
    has_qk_norm: true
    has_gate: true
  recurrence:
    kind: linear_attention
    delta_rule: true
    heads: [linear_num_value_heads]
    key_heads: [linear_num_key_heads]
    key_dim: [linear_key_head_dim]
    value_dim: [linear_value_head_dim]
    taps: [linear_conv_kernel_dim]
    has_norm: true
  bias: {qkv: attention_bias, output: attention_bias}
  modules:
    o_gate: self_attn.q_proj
    mixer_in: linear_attn.in_proj_qkvz
    mixer_gate: linear_attn.in_proj_qkvz
    mixer_decay: linear_attn.in_proj_ba
    mixer_beta: linear_attn.in_proj_ba
    mixer_out: linear_attn.out_proj
qwen3_5_moe_text:
  like: qwen3_next
  layer: {outer_unties: true, ignores: [first_k_dense_replace, decoder_sparse_step]}
  modules:
    mixer_in: linear_attn.in_proj_qkv
    mixer_gate: linear_attn.in_proj_z
    mixer_decay: linear_attn.in_proj_a
    mixer_beta: linear_attn.in_proj_b
    expert: *stacked_expert
qwen3_5_moe: {like: qwen3_5_moe_text}
qwen3_5_text: {like: qwen3_5_moe_text, layer: {has_experts: false}}
qwen3_5: {like: qwen3_5_text}
lara_mini:
  like: qwen3_5_moe_text
  tie_word_embeddings: true
  partial_rotary_factor: 1
  layer:
    kinds: [linear_attention, sliding_attention, linear_attention, full_attention,
            sliding_attention]
    kind: layer % 5
    rotary_only_in_windows: true
    has_gate: false
    shared_gate: false
olmo_hybrid:
  like: olmoe
  layer:
    kinds: *linear_or_full
    kind: layer % 4 == 3 or layer + 1 == num_hidden_layers and layer < 3
    attention_block: output_norm
  recurrence:
    kind: linear_attention
    delta_rule: true
    heads: if(linear_num_value_heads, linear_num_value_heads, num_attention_heads)
    key_heads: if(linear_num_key_heads, linear_num_key_heads, num_attention_heads)
    key_dim: if(linear_key_head_dim, linear_key_head_dim, 0.75 * hidden_size /
                if(linear_num_key_heads, linear_num_key_heads, num_attention_heads))
    value_dim: if(linear_value_head_dim, linear_value_head_dim,
                  2 * if(linear_key_head_dim, linear_key_head_dim, floor(0.75 * hidden_size /
                         if(linear_num_key_heads, linear_num_key_heads, num_attention_heads))))
    taps: [linear_conv_kernel_dim]
    has_norm: true
  modules:
    mixer_in: [linear_attn.q_proj, linear_attn.k_proj, linear_attn.v_proj]
    mixer_gate: linear_attn.g_proj
    mixer_decay: linear_attn.a_proj
    mixer_beta: linear_attn.b_proj
    mixer_out: linear_attn.o_proj
kimi_linear:
  like: deepseek_v3
  tie_word_embeddings: false
  layer:
    kinds: *linear_or_full
    kind: if(has.linear_attn_config.kda_layers, not lists_from_one.linear_attn_config.kda_layers,
             layer > 0 and layer % 4 == 0)
    rotary_dim: 0
    has_gate: mla_use_output_gate
    ignores: [tie_word_embeddings]
  recurrence:
    kind: linear_attention
    delta_rule: true
    decay: channel
    heads: [linear_attn_config.num_heads, linear_num_heads]
    key_dim: [linear_attn_config.head_dim, linear_head_dim]
    taps: [linear_attn_config.short_conv_kernel_size, linear_conv_kernel_dim]
    narrow_decay: true
    narrow_gate: not linear_attn_config.use_full_rank_gate
    has_norm: true
  # A layer weighs the embedding, each finished block and its own block. This is the mean number.
  streams:
    count: if(attn_res_block_size, num_hidden_layers // (2 * attn_res_block_size) + 2, 0)
  modules:
    o_gate: self_attn.g_proj
    mixer_in: [self_attn.q_proj, self_attn.k_proj, self_attn.v_proj]
    mixer_gate: [self_attn.g_proj, self_attn.g_a_proj, self_attn.g_b_proj]
    mixer_decay: [self_attn.f_proj, self_attn.f_a_proj, self_attn.f_b_proj]
    mixer_beta: self_attn.b_proj
    mixer_out: self_attn.o_proj
    experts_in: block_sparse_moe.routed_expert_down_proj
    experts_out: block_sparse_moe.routed_expert_up_proj
    shared: *sparse_moe_shared
    expert: {gate: block_sparse_moe.experts.#.w1, up: block_sparse_moe.experts.#.w3,
             down: block_sparse_moe.experts.#.w2}
bailing_hybrid:
  like: kimi_linear
  layer: {kind: (layer + 1) % layer_group_size == 0, rotary_dim: [qk_rope_head_dim],
          has_gate: true, gate: head}
  recurrence: {heads: [num_attention_heads], key_dim: [linear_head_dim, head_dim],
               taps: [short_conv_kernel_size], narrow_decay: false, narrow_gate: false}
  modules:
    shared: {gate: mlp.shared_experts.gate_proj, up: mlp.shared_experts.up_proj,
             down: mlp.shared_experts.down_proj}
    expert: *stacked_expert
minimax:
  like: mixtral
  layer:
    kinds: *linear_or_full
    kind: if(has.attn_type_list, item.attn_type_list, layer % 2 == 0)
  recurrence:
    kind: linear_attention
    decay: head
    heads: [num_attention_heads]
    key_dim: if(head_dim, head_dim, hidden_size // num_attention_heads)
    has_norm: true
    norm: all_heads
  modules: {mixer_in: self_attn.qkv_proj, mixer_gate: self_attn.output_gate,
            mixer_out: self_attn.out_proj}
minimax_text_01: {like: minimax}
minimax_m1: {like: minimax}

# Mamba-2.

mamba2:
  like: llama
  use_conv_bias: true
  layer: {kinds: [mamba], has_attention: false, one_half: true}
  recurrence:
    kind: mamba2
    heads: [num_heads]
    key_heads: [n_groups]
    key_dim: [state_size]
    value_dim: [head_dim]
    taps: [conv_kernel]
    has_norm: true
    norm: group
  bias: {recurrence_in: use_bias, recurrence_out: use_bias, convolution: use_conv_bias}
  modules:
    embedding: backbone.embeddings
    layers: backbone.layers
    mixer_in: mixer.in_proj
    mixer_gate: mixer.in_proj
    mixer_decay: mixer.in_proj
    mixer_out: mixer.out_proj
nemotron_h:
  like: mamba2
  mlp_hidden_act: relu2
  hybrid_override_pattern: ME*-
  tie_word_embeddings: false
  layer: {has_attention: true, counts_its_list: true, gated: false, rotary_dim: 0,
          ignores: [tie_word_embeddings]}
  recurrence:
    heads: [mamba_num_heads]
    key_heads: [mamba_n_groups, n_groups]
    key_dim: [ssm_state_size]
    value_dim: [mamba_head_dim]
    taps: [mamba_d_conv, conv_kernel]
  bias: {qkv: false, output: false}
  modules:
    q: mixer.q_proj
    k: mixer.k_proj
    v: mixer.v_proj
    o: mixer.o_proj
    experts_in: mixer.fc1_latent_proj
    experts_out: mixer.fc2_latent_proj
    mlp: {up: mixer.up_proj, down: mixer.down_proj}
    shared: {up: mixer.shared_experts.up_proj, down: mixer.shared_experts.down_proj}
    expert: {up: mixer.experts.#.up_proj, down: mixer.experts.#.down_proj}
bamba:
  like: llama
  partial_rotary_factor: 0.5
  mamba_conv_bias: true
  layer: {kinds: *linear_or_full, kind: lists.attn_layer_indices}
  recurrence:
    kind: mamba2
    heads: [mamba_n_heads]
    key_heads: [mamba_n_groups]
    key_dim: [mamba_d_state]
    value_dim: mamba_expand * hidden_size // mamba_n_heads
    taps: [mamba_d_conv]
    has_norm: true
    norm: group
  bias: {recurrence_in: mamba_proj_bias, recurrence_out: mamba_proj_bias,
         convolution: mamba_conv_bias}
  modules:
    mixer_in: mamba.in_proj
    mixer_gate: mamba.in_proj
    mixer_decay: mamba.in_proj
    mixer_out: mamba.out_proj
    mlp: {gate: feed_forward.gate_proj, up: feed_forward.up_proj, down: feed_forward.down_proj}
falcon_h1:
  like: bamba
  partial_rotary_factor: 1
  layer: {kinds: [hybrid], kind: 0}
  recurrence:
    value_dim: if(mamba_d_ssm, mamba_d_ssm, mamba_expand * hidden_size) // mamba_n_heads
    has_norm: mamba_rms_norm
  bias: {recurrence_out: projectors_bias}
granitemoehybrid:
  like: bamba
  partial_rotary_factor: 1
  layer:
    kind: 0
    rotary_dim: if(is.position_embedding_type.rope, hidden_size // num_attention_heads, 0)
    mlp_width: [shared_intermediate_size]
    ignores: *finer_experts
  bias: {mlp: false}
  modules:
    mlp: &granite_mlp {gate: shared_mlp.input_linear, up: shared_mlp.input_linear,
                       down: shared_mlp.output_linear}
    shared: *granite_mlp
    expert: {gate: block_sparse_moe.input_linear, up: block_sparse_moe.input_linear,
             down: block_sparse_moe.output_linear}

# Gated short convolutions.

lfm2_moe:
  like: llama
  tie_word_embeddings: true
  layer:
    kinds: *linear_or_full
    kind: not has.full_attn_idxs or lists.full_attn_idxs
    has_qk_norm: true
  recurrence: {kind: convolution, taps: [conv_L_cache]}
  bias: {qkv: false, output: false, mlp: false, recurrence_in: conv_bias, recurrence_out: conv_bias,
         convolution: conv_bias}
  modules:
    o: self_attn.out_proj
    mixer_in: conv.in_proj
    mixer_out: conv.out_proj
    mlp: {gate: feed_forward.w1, up: feed_forward.w3, down: feed_forward.w2}
    expert: {gate: feed_forward.experts.#.w1, up: feed_forward.experts.#.w3,
             down: feed_forward.experts.#.w2}
lfm2:
  like: lfm2_moe
  block_auto_adjust_ff_dim: true
  block_ffn_dim_multiplier: 1
  block_multiple_of: 256
  layer:
    has_experts: false
    mlp_width: if(not block_auto_adjust_ff_dim, if(block_ff_dim, block_ff_dim, intermediate_size),
                  if(not block_ffn_dim_multiplier,
                     2 * if(block_ff_dim, block_ff_dim, intermediate_size) // 3,
                     block_multiple_of * cdiv(floor(block_ffn_dim_multiplier *
                       (2 * if(block_ff_dim, block_ff_dim, intermediate_size) // 3)),
                       block_multiple_of)))
lfm3:
  like: lfm2_moe
  use_sandwich_norm: true
  use_attention_gate: true
  layer:
    kinds: [sliding_attention, conv, full_attention, conv]
    kind: if(layer == 0, 1, layer % 4)
    rotary_dim: head_dim // (2 - sliding)
    is_sandwich: use_sandwich_norm
    has_gate: use_attention_gate
    gate: head
    has_experts: false
  bias: {qkv: attention_bias, output: attention_bias}
  modules: {o: self_attn.o_proj, o_gate: self_attn.g_proj}

# What is known not to run, and why.

mamba: &mamba1 {refused: "Mamba-1 layers, in which each element of the state has its own decay"}
falcon_mamba: *mamba1
jamba: *mamba1
zamba: *mamba1
zamba2: {refused: one block of attention and MLP that several layers share}
recurrent_gemma: {refused: recurrent (RG-LRU) layers}
rwkv: {refused: RWKV's time and channel mixing}
xlstm: {refused: mLSTM layers}
axk2: {refused: norms with gates of low rank}
qwen4: &qwen4 {refused: residual streams with gates of low rank for each column}
qwen4_text: *qwen4
qwen4_moe: *qwen4
qwen4_moe_text: *qwen4
qwen4_exp: *qwen4
qwen4_exp_text: *qwen4
dots3_note: &dots3 {refused: latent attention whose ranks differ among layers}
dots3_note_text: *dots3
glm5_next: &glm5_next {refused: an indexer that pools its keys for attention over single tokens}
glm5_next_text: *glm5_next
kolibri1_1: {refused: an indexer that chooses in two rounds}
mistral_large4: &mistral_large4
  {refused: "scores that each head scales by position, and latent caches that layers may share"}
mistral_large4_text: *mistral_large4
