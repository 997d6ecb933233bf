format: 1
extends: generic_attention
description: FlashAttention-3; persistent, with warpgroups in ping-pong
validated_dtypes: [f16]
fallback: flash2

attention:
  ping_pong: true
  # The kernel has a counter, but its costs were fitted with this deal.
  persistent: balanced
  causal_section: 32 MiB
  head_dims: [64, 96, 128, 192, 256]
  causal_tile_n: [128, 144, 128, 112, 80]

costs:
  step: {value: 30 cycles, source: fit}
  softmax: {value: 4.4, source: fit}
  epilogue: {value: 1400 cycles, source: fit}

candidates:
  - {tile_m: 192, tile_n: 192, stages: 2, warps: 12}
  - {tile_m: 192, tile_n: 144, stages: 2, warps: 12}
  - {tile_m: 128, tile_n: 176, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 112, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 80, stages: 2, warps: 8}
