format: 1
description: The fused experts of vLLM and SGLang; Triton GEMMs that gather their rows by sorted ids
extends: triton_pointer
lowering: experts
validated_dtypes: [bf16, fp8]

experts:
  all_slots: true
  sort: [one_block, parallel]
  copies: {value: 2, source: fit; by hand}
  scaled_tile_m: {value: 64, source: vLLM's default configs}
  setup: {value: 2500 cycles, source: fit; by hand}
loads:
  row_multiple: {value: 16, source: what Triton specialises integer arguments on}
schedule:
  allowed: [data_parallel, persistent]

costs:
  # Before its first load, a block reads the padded length, its rows' ids and its expert.
  setup: {value: 2500 cycles, source: fit; by hand}
  step: {value: 120 cycles, source: fit; by hand}

candidates:
  - {tile_m: 128, tile_n: 128, tile_k: 64, stages: 3, warps: 8}
  - {tile_m: 64, tile_n: 128, tile_k: 64, stages: 3, warps: 4}
  - {tile_m: 32, tile_n: 128, tile_k: 64, stages: 3, warps: 4}
  - {tile_m: 16, tile_n: 64, tile_k: 128, stages: 4, warps: 4}
  - {tile_m: 16, tile_n: 64, tile_k: 32, stages: 2, warps: 4}
  - {tile_m: 128, tile_n: 256, tile_k: 64, stages: [4, 3], warps: 8, tune_only: true}
  - {tile_m: [64, 32, 16], tile_n: [256, 128, 64], tile_k: [128, 64], stages: 4, warps: 4,
     tune_only: true}
