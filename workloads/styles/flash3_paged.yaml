format: 1
# The tiles are those of vLLM's fork of the library.
extends: flash3
description: FlashAttention-3 as vLLM and SGLang call it on a paged cache, for prefill and decoding
lowering: decode
validated_dtypes: [bf16]
fallback: generic_decode
variants:
  fp8: flash3_paged_fp8

loads:
  method: async
stores:
  method: plain
attention:
  persistent: dynamic
  causal_tile_n: [128, 128, 128, 96, 80]
  window_tile_n: [160, 128, 128, 96, 64]
  short_tile_n: [192, 128, 128]
  balances_keys: true
  scans_lengths: true
  gathers_pages: true

costs:
  first_fetch: {value: 66.2 cycles, source: fit}
  next_task: {value: 3930 cycles, source: fit}
  address: {value: 116 cycles, source: fit}
  convert: {value: 51.8, source: fit}
  merge_end: {value: 1710 cycles, source: assumed from triton_decode}
registers:
  base: {value: 33, source: assumed from cuda_attention}

candidates:
  - {tile_m: 192, tile_n: 160, stages: 2, warps: 12}
  - {tile_m: 192, tile_n: 128, stages: 2, warps: 12}
  - {tile_m: 128, tile_n: 128, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 96, stages: 2, warps: 8}
  - {tile_m: 128, tile_n: 80, stages: 2, warps: 8}
