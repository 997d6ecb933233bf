format: 1
extends: generic_attention
description: Decoding with one wide KV head for many query heads, as in FlashMLA and FlashAttention-3
lowering: decode
validated_dtypes: [bf16]
fallback: generic_decode

attention:
  persistent: dynamic
  balances_keys: true
  scans_lengths: true

costs:
  step: {value: 560 cycles, source: fit}
  epilogue: {value: 7500 cycles, source: fit}
  merge_end: {value: 1710 cycles, source: assumed from triton_decode}

candidates:
  - {tile_m: 64, tile_n: 64, stages: 2, warps: 8}
  - {tile_m: [64, 16], tile_n: 64, stages: 2, warps: 8, partition: [2048, 4096, 1024, 512, 256, 1073741824],
     tune_only: true}
