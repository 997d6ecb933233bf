format: 1
extends: generic_attention
description: cuDNN's fused attention on Hopper; persistent, with two warpgroups
validated_dtypes: [f16, bf16]
fallback: flash2

attention:
  ping_pong: true
  # On an H200, its tiles start one after another, head by head, whichever block is free.
  persistent: dynamic
  head_dims: [128, 256]

costs:
  setup: {value: 1680 cycles, source: fit}
  step: {value: 481 cycles, source: fit}
  softmax: {value: 3.75, source: fit}
  epilogue: {value: 1780 cycles, source: fit}

candidates:
  - {tile_m: 128, tile_n: 128, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 128, stages: 1, warps: 8}
