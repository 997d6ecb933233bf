format: 1
extends: generic_attention_async
description: FlashAttention-2 as in PyTorch; cp.async and mma.sync
validated_dtypes: [f16]

matrix:
  method: warp
attention:
  longest_first: false
  alternate_loads: true
  head_dims: [64, 128, 256]
  split_tile_n: [256, 128, 64]
registers:
  base: {value: 0, source: compiler reports}
  per_copy: {value: 0, source: compiler reports}

costs:
  setup: {value: 1240 cycles, source: fit}
  step: {value: 0 cycles, source: fit}
  softmax: {value: 10.7, source: fit}
  convert: {value: 5, source: assumed from triton_attention}
  merge_end: {value: 1710 cycles, source: assumed from triton_decode}
  fragment_wait: {value: 3.25 cycles, source: fit}
  score_wait: {value: 1.12 cycles, source: fit}

candidates:
  - {tile_m: 128, tile_n: 128, stages: 1, warps: 4}
  - {tile_m: 128, tile_n: 64, stages: 1, warps: 4}
  - {tile_m: 64, tile_n: 64, stages: 1, warps: 4}
